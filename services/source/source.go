// Package source keeps each bundle's objects up with its spec and its source,
// and renders charts for the clusters that get them. Neither is repeatable, so
// it is no decider: it records what it found, and the deciders read that.
package source

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/wake"
	"github.com/pennant-fleet/pennant/services/source/contents"
	"github.com/pennant-fleet/pennant/services/source/facts"
	"github.com/pennant-fleet/pennant/services/source/fetch"
	"github.com/pennant-fleet/pennant/services/source/worker"
)

// Name is the service's name, and the source of its events.
const Name = "source"

const (
	// maxWorkers bounds the processes that fetch and render at one time.
	maxWorkers = 4
	// retryPause follows a failure of the hub's own, such as a log without quorum.
	retryPause = 2 * time.Second
)

// Service is the source service. Several replicas can run at once: the first to record a result wins.
type Service struct {
	runner  *runner.Runner
	vault   *vault.Vault
	hub     contents.Hub
	allowed fetch.Allowed
	// Limits may be changed before Run.
	Limits worker.Limits

	turns chan struct{}
	mu    sync.Mutex
	// followers holds the channel that wakes each bundle's goroutine.
	followers map[events.Key]wake.Signal
}

// New returns the service. A process that only plans need not run it.
func New(r *runner.Runner, v *vault.Vault, hub contents.Hub, allowed fetch.Allowed) *Service {
	return &Service{
		runner: r, vault: v, hub: hub, allowed: allowed, Limits: worker.DefaultLimits,
		turns: make(chan struct{}, maxWorkers), followers: map[events.Key]wake.Signal{},
	}
}

// Run follows every bundle until the context ends. Each has a goroutine, so that a slow one holds up no other.
func (s *Service) Run(ctx context.Context) error {
	var running sync.WaitGroup
	stop := s.runner.Observe(func(st *state.State, change *state.Change) {
		for _, key := range affected(st, change) {
			s.mu.Lock()
			woken, exists := s.followers[key]
			if !exists {
				woken = wake.New()
				s.followers[key] = woken
				running.Go(func() { s.follow(ctx, key, woken) })
			}
			woken.Send()
			s.mu.Unlock()
		}
	})
	<-ctx.Done()
	stop()
	running.Wait()
	return ctx.Err()
}

// affected lists the bundles that a commit may have given work, or all for no commit.
func affected(s *state.State, change *state.Change) (keys []events.Key) {
	all := facts.Of(s)
	if change == nil || bringsDefinitions(change) {
		for _, content := range all.Contents {
			keys = append(keys, content.Bundle)
		}
		return append(keys, state.SortedKeys(all.Bundles)...)
	}
	for _, object := range change.Objects {
		if object.Key.IsBundle() {
			keys = append(keys, object.Key)
		}
	}
	for id, aspect := range change.Placements {
		if aspect.Has(state.RenderAsked | state.ScheduleChanged) {
			for _, content := range all.Held[id] {
				keys = append(keys, all.Contents[content].Bundle)
			}
		}
	}
	// A chart that rendered for no cluster may do so for one that has changed.
	if len(change.Clusters) > 0 {
		for key, b := range all.Bundles {
			if b.Failure != "" {
				keys = append(keys, key)
			}
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// bringsDefinitions reports whether a commit may tell the scope of a kind in some bundle.
func bringsDefinitions(change *state.Change) bool {
	return slices.ContainsFunc(change.Events, func(e *events.Event) bool {
		switch d := e.Data.(type) {
		case *events.ObjectApplied:
			return d.Key.GroupKind() == contents.CRDKind
		case *events.BundleFetched:
			return d.Content != nil && slices.ContainsFunc(d.Content.Set, func(ref events.ManifestRef) bool { return ref.Key.GroupKind() == contents.CRDKind })
		}
		return false
	})
}

// follow works on one bundle until nothing is left of it.
func (s *Service) follow(ctx context.Context, key events.Key, woken wake.Signal) {
	j := s.newJob(key, live{s})
	for timer := (<-chan time.Time)(nil); ; {
		select {
		case <-ctx.Done():
			return
		case <-woken:
		case <-timer:
		}
		next, err := j.run(ctx)
		if err != nil && ctx.Err() == nil {
			slog.Error("cannot record what a bundle holds; will try again", "bundle", key, "err", err)
			next = time.Now().Add(retryPause)
		}
		if next.IsZero() && s.retire(key, woken) {
			return
		}
		timer = time.After(time.Until(next))
	}
}

// retire ends a bundle's goroutine, unless it has been woken meanwhile.
func (s *Service) retire(key events.Key, woken wake.Signal) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(woken) == 0 {
		delete(s.followers, key)
	}
	return len(woken) == 0
}
