package kubeapi

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/util/flowcontrol"
)

// Changes of status go out at once while they are few. Past the burst they are
// paced, and an object's several changes meanwhile are rendered once. A round
// with many objects, or a slow one, counts as several.
const (
	statusRounds = 8 // a second
	statusBurst  = 40
	roundObjects = 25
	roundTime    = 10 * time.Millisecond
)

const (
	// watchBuffer is small, since a client that stalls keeps that many decoded objects alive.
	watchBuffer      = 1
	bookmarkInterval = time.Minute
)

// watcher is a cursor on the History, so a slow client holds nobody up.
type watcher struct {
	store  *store
	scope  scope
	events chan watch.Event
	stop   context.CancelFunc
}

func (w *watcher) Stop()                          { w.stop() }
func (w *watcher) ResultChan() <-chan watch.Event { return w.events }

func (s *store) Watch(ctx context.Context, key string, opts storage.ListOptions) (watch.Interface, error) {
	sc, err := s.scope(key, opts)
	if err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return watch.NewEmptyWatch(), nil
	}
	start, err := s.startOf(ctx, sc, opts)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	w := &watcher{store: s, scope: sc, events: make(chan watch.Event, watchBuffer), stop: stop}
	go func() {
		defer close(w.events)
		if err := w.run(ctx, start); ctx.Err() == nil {
			_ = w.send(ctx, watch.Error, responsewriters.ErrorToAPIStatus(err)) // the watch ends either way
		}
	}()
	flowcontrol.WatchInitialized(ctx)
	return w, nil
}

// start is where a watch begins: at a version, and if listed, with the records there.
type start struct {
	version         uint64
	records         []*Record
	listed, markEnd bool
	// expired, if set, ends the watch at once. Clients expect that as an event.
	expired error
}

func (s *store) startOf(ctx context.Context, sc scope, opts storage.ListOptions) (start start, err error) {
	from, err := versioner.ParseResourceVersion(opts.ResourceVersion)
	if err != nil {
		return start, err
	}
	start.listed = from == 0
	if opts.SendInitialEvents != nil {
		start.listed = *opts.SendInitialEvents
		start.markEnd = start.listed && opts.Predicate.AllowWatchBookmarks
	}
	if start.listed {
		start.records, start.version, err = s.snapshot(ctx, sc, 0)
	} else {
		start.version, err = s.GetCurrentResourceVersion(ctx)
	}
	if err == nil && s.backend.History().notAhead(from, start.version) != nil {
		// The backend has caught up, so it was restored from an older copy.
		err = apierrors.NewResourceExpired(fmt.Sprintf("resource version %d is not from this server's history", from))
	}
	if !start.listed && from != 0 {
		start.version = from
		if resumer, choosy := s.backend.(Resumer); err == nil && choosy && !resumer.Resumes(s.kind, from) {
			start.expired = apierrors.NewResourceExpired(fmt.Sprintf("resource version %d is from another replica, or from before a restart", from))
		}
	}
	return start, err
}

func (w *watcher) run(ctx context.Context, start start) error {
	if start.expired != nil {
		return start.expired
	}
	version := start.version
	for _, r := range start.records {
		if err := w.emit(ctx, Change{New: r}); err != nil {
			return err
		}
	}
	if start.markEnd {
		if err := w.bookmark(ctx, version, true); err != nil {
			return err
		}
	}
	source, derived := w.store.backend.DerivedFrom(w.store.kind)
	if !derived {
		return w.follow(ctx, version)
	}
	if !start.listed {
		var err error
		if start.records, err = w.store.derivedAt(ctx, w.scope, source, version); err != nil {
			return err
		}
	}
	return w.followDerived(ctx, source, version, start.records)
}

func (w *watcher) follow(ctx context.Context, version uint64) error {
	tick := time.NewTicker(bookmarkInterval)
	defer tick.Stop()
	pace := rate.NewLimiter(statusRounds, statusBurst)
	for bookmarkDue := false; ; {
		changes, head, wake, err := w.store.backend.History().since(w.store.kind, version)
		if err != nil {
			return err
		}
		began := time.Now()
		statuses, err := w.emitAll(ctx, changes)
		if err != nil {
			return err
		}
		version = head
		if statuses > 0 {
			if err := pace.WaitN(ctx, min(1+max(statuses/roundObjects, int(time.Since(began)/roundTime)), statusRounds)); err != nil {
				return err
			}
		}
		if bookmarkDue {
			if err := w.bookmark(ctx, version, false); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-wake:
			bookmarkDue = false
		case <-tick.C:
			bookmarkDue = w.scope.predicate.AllowWatchBookmarks
		}
	}
}

// emitAll sends every write. A change to the rendering alone is left out when
// a later change to the same object follows, which would show the same. It
// returns how many such changes it did send.
func (w *watcher) emitAll(ctx context.Context, changes []Change) (statuses int, _ error) {
	last := map[Ref]int{}
	for i, c := range changes {
		if w.scope.covers(c.ref()) {
			last[c.ref()] = i
		}
	}
	for i, c := range changes {
		if j, covered := last[c.ref()]; covered && (c.written() || i == j) {
			if err := w.emit(ctx, c); err != nil {
				return 0, err
			}
			if !c.written() {
				statuses++
			}
		}
	}
	return statuses, nil
}

// emit sends a change as the predicate sees it: an object that starts or stops
// matching is added or deleted.
func (w *watcher) emit(ctx context.Context, c Change) error {
	after, err := w.store.match(ctx, w.scope, c.New)
	if err != nil {
		return err
	}
	byLabelsAlone := w.scope.predicate.Field == nil || w.scope.predicate.Field.Empty()
	if after != nil && w.scope.mayMatch(c.Old) && (byLabelsAlone || !c.written()) {
		return w.send(ctx, watch.Modified, after)
	}
	before, err := w.store.match(ctx, w.scope, c.Old)
	switch {
	case err != nil:
		return err
	case before != nil && after != nil:
		return w.send(ctx, watch.Modified, after)
	case after != nil:
		return w.send(ctx, watch.Added, after)
	case before != nil:
		if err := versioner.UpdateObject(before, c.Version); err != nil {
			return err
		}
		return w.send(ctx, watch.Deleted, before)
	}
	return nil
}

func (w *watcher) bookmark(ctx context.Context, version uint64, endsInitialEvents bool) error {
	obj := w.store.newFunc()
	if err := versioner.UpdateObject(obj, version); err != nil {
		return err
	}
	if endsInitialEvents {
		if err := storage.AnnotateInitialEventsEndBookmark(obj); err != nil {
			return err
		}
	}
	return w.send(ctx, watch.Bookmark, obj)
}

func (w *watcher) send(ctx context.Context, typ watch.EventType, obj runtime.Object) error {
	select {
	case w.events <- watch.Event{Type: typ, Object: obj}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
