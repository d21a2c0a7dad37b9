package agent

import (
	"context"
	"fmt"
	"sync"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

// watch follows the objects of one kind that carry the agent's label, or, for
// objects that it must not label, all of one kind in one namespace.
type watch struct {
	scope   kube.Scope
	objects map[events.Key]*object
	stop    context.CancelFunc
	// tried is closed after the first attempt to list. err is set until one succeeds.
	tried  chan struct{}
	err    error
	listed bool
}

// sighting is the latest known state of an object.
type sighting struct {
	by      *watch
	version string
	json    []byte
	// gone means that the object was deleted or lost its label. json is its last state.
	gone bool
}

// follow makes sure that changes to the task's object will queue it.
func (t *task) follow(ctx context.Context, r kube.Resource) error {
	scope := kube.Scope{Resource: r, Labels: managedLabel + "=true"}
	if t.memory.foreign || t.observed() {
		scope = kube.Scope{Resource: r, Namespace: t.key.Namespace()}
	}
	t.mu.Lock()
	w := t.watches[scope]
	if w == nil {
		w = t.startWatch(ctx, scope)
	}
	if t.object.watch != w {
		t.unwatch(t.object)
		t.object.watch, w.objects[t.key] = w, t.object
		if seen := t.object.seen; seen != nil && seen.by != w {
			t.object.seen = nil
		}
	}
	t.mu.Unlock()

	select {
	case <-w.tried:
	case <-ctx.Done():
		return ctx.Err()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return w.err
}

func (a *Agent) startWatch(ctx context.Context, scope kube.Scope) *watch {
	w := &watch{scope: scope, objects: map[events.Key]*object{}, tried: make(chan struct{})}
	ctx, w.stop = context.WithCancel(ctx)
	a.watches[scope] = w
	tried := sync.OnceFunc(func() { close(w.tried) })
	a.running.Go(func() {
		a.client.Follow(ctx, scope, kube.Handler{
			Item: func(item kube.Item) { a.sighted(w, item) },
			Listed: func(keys map[events.Key]bool, err error) {
				a.listed(w, keys, err)
				tried()
			},
		})
	})
	return w
}

// unwatch takes an object out of its watch, which ends with its last object.
func (a *Agent) unwatch(o *object) {
	if w := o.watch; w != nil {
		o.watch = nil
		if delete(w.objects, o.key); len(w.objects) == 0 {
			w.stop()
			delete(a.watches, w.scope)
		}
	}
}

func (a *Agent) sighted(w *watch, item kube.Item) {
	a.mu.Lock()
	defer a.mu.Unlock()
	o := a.objects[item.Key]
	switch {
	case o == nil || o.watch != nil && o.watch != w:
		return
	case o.seen == nil || o.seen.by != w || kube.Newer(item.ResourceVersion, o.seen.version):
		o.seen = &sighting{by: w, version: item.ResourceVersion, json: item.JSON, gone: item.Gone}
	case item.Gone && item.ResourceVersion == o.seen.version, item.Listed && item.ResourceVersion != o.seen.version:
		o.seen = nil // Versions go back when a member is restored from a backup.
	default:
		return
	}
	a.queue.Add(o.key)
}

func (a *Agent) listed(w *watch, keys map[events.Key]bool, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil {
		if !w.listed {
			w.err = fmt.Errorf("watch: %w", err)
		} else if a.watches[w.scope] == w {
			a.log.Warn("a watch is interrupted", "error", err)
		}
		return
	}
	for key, o := range w.objects {
		if !keys[key] && (w.listed || w.err != nil) {
			o.seen = nil
		}
		if o.seen == nil && w.listed || w.err != nil {
			a.queue.Add(key)
		}
	}
	w.listed, w.err = true, nil
}

// sighting returns what the watch knows of the object at the given version, or nil.
func (t *task) sighting(r kube.Resource) *sighting {
	t.mu.Lock()
	defer t.mu.Unlock()
	if seen := t.object.seen; seen != nil && seen.by.scope.Resource == r {
		return seen
	}
	return nil
}

// read returns the object, or nil if it does not exist. It asks the server only if the watch cannot tell.
func (t *task) read(ctx context.Context, r kube.Resource) (*kube.Object, error) {
	if seen := t.sighting(r); seen != nil && !seen.gone && !t.distrust {
		return r.Decode(seen.json)
	}
	live, err := t.client.Get(ctx, r, t.key)
	if live != nil {
		t.saw(r, live)
	}
	return live, err
}

// saw takes note of an object in a response, so that the watch's echo of it costs nothing.
func (t *task) saw(r kube.Resource, live *kube.Object) {
	t.mu.Lock()
	defer t.mu.Unlock()
	o := t.object
	if o.watch == nil || o.watch.scope.Resource != r || o.watch.scope.Labels != "" && !labelled(live) {
		return // No watch would correct it.
	}
	if o.seen == nil || kube.Newer(live.GetResourceVersion(), o.seen.version) {
		o.seen = &sighting{by: o.watch, version: live.GetResourceVersion(), json: live.JSON}
	}
}
