// Package watch follows the live state of the agent's objects, so that an unchanged object costs no request.
package watch

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

// Set holds the agent's watches, and the latest state of each object that they cover.
type Set struct {
	client *kube.Client
	log    *slog.Logger
	// changed is called with mu held, so it must not block.
	changed func(events.Key)
	running sync.WaitGroup

	mu      sync.Mutex
	streams map[kube.Scope]*stream
	objects map[events.Key]*Object
}

// NewSet returns a set that calls changed for each tracked object that needs another look.
func NewSet(client *kube.Client, log *slog.Logger, changed func(events.Key)) *Set {
	return &Set{client: client, log: log, changed: changed, streams: map[kube.Scope]*stream{}, objects: map[events.Key]*Object{}}
}

// Wait returns once all watches have ended, which they do with their contexts.
func (s *Set) Wait() { s.running.Wait() }

// touch has an object looked at again, if it is tracked.
func (s *Set) touch(key events.Key) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects[key] != nil {
		s.changed(key)
	}
}

// stream is one watch. It follows the objects of one kind that have the agent's
// label, or, for objects that the agent must not label, all of one kind in one namespace.
type stream struct {
	scope   kube.Scope
	objects map[events.Key]*Object
	stop    context.CancelFunc
	// tried is closed after the first attempt to list. err is set until one succeeds.
	tried  chan struct{}
	err    error
	listed bool
	// interrupted is set once a failure to list again has been logged.
	interrupted bool
}

func (s *Set) startWatch(ctx context.Context, scope kube.Scope) *stream {
	w := &stream{scope: scope, objects: map[events.Key]*Object{}, tried: make(chan struct{})}
	ctx, w.stop = context.WithCancel(ctx)
	s.streams[scope] = w
	tried := sync.OnceFunc(func() { close(w.tried) })
	s.running.Go(func() {
		s.client.Follow(ctx, scope, kube.Handler{
			Item: func(item kube.Item) { s.sighted(w, item) },
			Listed: func(keys map[events.Key]bool, err error) {
				s.listed(w, keys, err)
				tried()
			},
		})
	})
	return w
}

// unwatch takes an object out of its watch, which ends with its last object.
func (s *Set) unwatch(o *Object) {
	if w := o.stream; w != nil {
		o.stream = nil
		delete(w.objects, o.key)
		if len(w.objects) == 0 {
			w.stop()
			delete(s.streams, w.scope)
		}
	}
}

func (s *Set) sighted(w *stream, item kube.Item) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := s.objects[item.Key]
	switch {
	case o == nil || o.stream != nil && o.stream != w:
		return
	case o.seen == nil || o.seen.by != w || kube.Newer(item.ResourceVersion, o.seen.version):
		o.seen = &Sighting{by: w, version: item.ResourceVersion, JSON: item.JSON, Gone: item.Gone}
	case item.Gone && item.ResourceVersion == o.seen.version, item.Listed && item.ResourceVersion != o.seen.version:
		o.seen = nil // Versions go back when a member is restored from a backup.
	default:
		return
	}
	s.changed(o.key)
}

func (s *Set) listed(w *stream, keys map[events.Key]bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		if !w.listed {
			w.err = fmt.Errorf("watch: %w", err)
		} else if s.streams[w.scope] == w && !w.interrupted {
			w.interrupted = true
			s.log.Warn("a watch is interrupted", "error", err)
		}
		return
	}
	for key, o := range w.objects {
		if !keys[key] && (w.listed || w.err != nil) {
			o.seen = nil
		}
		if o.seen == nil && w.listed || w.err != nil {
			s.changed(key)
		}
	}
	w.listed, w.interrupted, w.err = true, false, nil
}
