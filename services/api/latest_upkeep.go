package api

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/latest"
)

const (
	// eventLife is how long an Event stays after its last write, as in Kubernetes.
	eventLife      = time.Hour
	expiryInterval = time.Minute
	// movedAtOnce is how many objects leave the log in one commit.
	movedAtOnce = 1000
	inFlight    = 16
)

// watchFold must see each commit before the log's backend does, so that a watch
// of a latest kind expires at the new level and never takes the move for deletions.
func (l *latestBackend) watchFold(s *state.State, change *state.Change) {
	if keptOutOfLog(s, leaseKind) && !l.raised.Swap(true) {
		l.backend.History().Wake()
		l.sweep.Send()
	}
	if change != nil && l.raised.Load() && slices.ContainsFunc(change.Objects, func(c state.ObjectChange) bool {
		return (c.New == nil || c.New.Deleting) && refOf(c.Key).Kind == kubeapi.NamespaceKind
	}) {
		l.sweep.Send()
	}
}

// run waits for level 2. It then moves the latest kinds out of the log, and
// removes what has expired or lost its namespace, until ctx ends.
func (l *latestBackend) run(ctx context.Context) error {
	select {
	case <-l.sweep:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := insist(ctx, "open the store of Leases and Events", l.open); err != nil {
		return err
	}
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return l.mirror.Run(ctx) })
	tasks.Go(func() error {
		for _, kind := range latestKinds {
			if err := insist(ctx, "move Leases and Events out of the log", func(ctx context.Context) error { return l.move(ctx, kind) }); err != nil {
				return err
			}
			close(l.moved[kind])
		}
		for {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-l.sweep:
			case <-time.After(expiryInterval):
			}
			if err := l.expire(ctx, time.Now()); err != nil && ctx.Err() == nil {
				slog.Warn("cannot remove old Leases and Events; will try again", "err", err)
			}
		}
	})
	return tasks.Wait()
}

// insist tries until it succeeds or ctx ends.
func insist(ctx context.Context, what string, try func(context.Context) error) error {
	for {
		err := try(ctx)
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		slog.Warn("cannot "+what+"; will try again", "err", err)
		select {
		case <-ctx.Done():
		case <-time.After(2 * time.Second):
		}
	}
}

func (l *latestBackend) open(ctx context.Context) error {
	options := latest.Options{Name: "objects", Replicas: l.bus.Replicas, Guard: l.bus.Reserve, ConfirmLeader: l.bus.ConfirmLeader}
	// A client that knows a version from the log must find it too old.
	l.runner.Read(func(s *state.State) { options.After = versionOf(s) })
	store, err := latest.Open[latestObject](ctx, l.bus.Log, options)
	if err == nil {
		l.mirror = store.Mirror(l)
	}
	return err
}

// move copies a kind's objects from the log to the store, and then deletes them
// from the log. No replica serves the kind before that is done.
func (l *latestBackend) move(ctx context.Context, kind schema.GroupKind) error {
	var keys []events.Key
	if err := l.runner.View(ctx, func(s *state.State) { keys = s.OfKind(kind.String()) }); err != nil {
		return err
	}
	for keys := range slices.Chunk(keys, movedAtOnce) {
		err := inParallel(ctx, keys, func(ctx context.Context, key events.Key) error {
			var value *latestObject
			l.runner.Read(func(s *state.State) {
				if o := s.Objects[key]; o != nil {
					value = &latestObject{Namespace: namespaceUID(s, key), Labels: o.Labels, Object: o.JSON}
				}
			})
			if value == nil {
				return nil
			}
			return l.mirror.Seed(ctx, string(key), value)
		})
		if err != nil {
			return err
		}
		if _, err := l.runner.Submit(ctx, func(s *state.State) (commit []*events.Event, _ error) {
			for _, key := range keys {
				if s.Objects[key] != nil {
					commit = append(commit, &events.Event{Subject: string(key), Data: &events.ObjectDeleted{Key: key}})
				}
			}
			return commit, nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// expire removes the Events that are too old, and all that has lost its namespace.
func (l *latestBackend) expire(ctx context.Context, now time.Time) error {
	if err := l.mirror.Sync(ctx); err != nil {
		return err
	}
	var all []*latestEntry
	l.mirror.Read(func(entries map[string]*latestEntry, _ uint64) { all = slices.Collect(maps.Values(entries)) })
	if _, err := l.removeOrphans(ctx, all); err != nil {
		return err
	}
	return l.remove(ctx, slices.DeleteFunc(all, func(e *latestEntry) bool {
		return refOf(events.Key(e.Key)).Kind == leaseKind || now.Sub(e.Time) < eventLife
	}))
}

// removeOrphans removes the entries whose namespace has been deleted, and reports whether there were any.
func (l *latestBackend) removeOrphans(ctx context.Context, entries []*latestEntry) (bool, error) {
	var orphans []*latestEntry
	find := func(s *state.State) {
		orphans = nil
		for _, e := range entries {
			if uid := namespaceUID(s, events.Key(e.Key)); uid == "" || uid != e.Value.Namespace {
				orphans = append(orphans, e)
			}
		}
	}
	l.runner.Read(find)
	if len(orphans) == 0 {
		return false, nil
	}
	// The namespace may be newer than this replica's fold.
	if err := l.runner.View(ctx, find); err != nil {
		return false, err
	}
	return len(orphans) > 0, l.remove(ctx, orphans)
}

// remove deletes entries, except those that have been written again.
func (l *latestBackend) remove(ctx context.Context, entries []*latestEntry) error {
	return inParallel(ctx, entries, func(ctx context.Context, e *latestEntry) error {
		if _, err := l.mirror.Swap(ctx, e.Key, e.Version, nil); !errors.Is(err, latest.ErrConflict) {
			return err
		}
		return nil
	})
}

func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for _, item := range items {
		group.Go(func() error { return do(ctx, item) })
	}
	return group.Wait()
}
