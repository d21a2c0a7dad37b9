package watch

import (
	"context"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

// Object is the live state of one key. Only the worker that has the key calls its methods.
type Object struct {
	// Distrust makes reads go to the server, after the watch turned out to be behind.
	Distrust bool

	set     *Set
	key     events.Key
	foreign bool
	// The set's lock guards these two.
	stream *stream
	seen   *Sighting
}

// Sighting is the latest known state of an object.
type Sighting struct {
	by      *stream
	version string
	JSON    []byte
	// Gone means that the object was deleted or lost its label. JSON is then its last state.
	Gone bool
}

// Track starts to keep what any watch sees of a key.
func (s *Set) Track(key events.Key) *Object {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := &Object{set: s, key: key}
	s.objects[key] = o
	return o
}

// Untrack undoes Track.
func (o *Object) Untrack() {
	o.set.mu.Lock()
	defer o.set.mu.Unlock()
	o.set.unwatch(o)
	delete(o.set.objects, o.key)
}

// Foreign reports whether the object exists and is not the agent's to label.
func (o *Object) Foreign() bool { return o.foreign }

// SetForeign has the object looked at again if the value changes, since it then needs another watch.
func (o *Object) SetForeign(foreign bool) {
	if o.foreign != foreign {
		o.foreign = foreign
		o.set.touch(o.key)
	}
}

// Follow makes sure that a watch reports changes to the object. If unlabelled
// is set, the watch does not rely on the agent's label.
func (o *Object) Follow(ctx context.Context, r kube.Resource, unlabelled bool) error {
	s, scope := o.set, kube.Scope{Resource: r, Labels: kube.ManagedLabel + "=true"}
	if o.foreign || unlabelled {
		scope = kube.Scope{Resource: r, Namespace: o.key.Namespace()}
	}
	s.mu.Lock()
	w := s.streams[scope]
	if w == nil {
		w = s.startWatch(ctx, scope)
	}
	if o.stream != w {
		s.unwatch(o)
		o.stream, w.objects[o.key] = w, o
		if o.seen != nil && o.seen.by != w {
			o.seen = nil
		}
	}
	s.mu.Unlock()

	select {
	case <-w.tried:
	case <-ctx.Done():
		return ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return w.err
}

// Watched returns the resource under which the object is watched, if it is.
func (o *Object) Watched() (r kube.Resource) {
	o.set.mu.Lock()
	defer o.set.mu.Unlock()
	if o.stream != nil && o.stream.listed {
		r = o.stream.scope.Resource
	}
	return r
}

// Sighting returns what the watch knows of the object at the given version, or nil.
func (o *Object) Sighting(r kube.Resource) *Sighting {
	o.set.mu.Lock()
	defer o.set.mu.Unlock()
	if o.seen != nil && o.seen.by.scope.Resource == r {
		return o.seen
	}
	return nil
}

// Read returns the object, or nil if it does not exist. It asks the server only if the watch cannot tell.
func (o *Object) Read(ctx context.Context, r kube.Resource) (*kube.Object, error) {
	if seen := o.Sighting(r); seen != nil && !seen.Gone && !o.Distrust {
		return r.Decode(seen.JSON)
	}
	live, err := o.set.client.Get(ctx, r, o.key)
	if live != nil {
		o.Saw(r, live)
	}
	return live, err
}

// Saw takes note of the object as a response showed it, so that the watch event for the same version causes no work.
func (o *Object) Saw(r kube.Resource, live *kube.Object) {
	o.set.mu.Lock()
	defer o.set.mu.Unlock()
	if o.stream == nil || o.stream.scope.Resource != r || o.stream.scope.Labels != "" && !kube.Labelled(live) {
		return // No watch would report the next change, so this state must not be kept.
	}
	if o.seen == nil || kube.Newer(live.GetResourceVersion(), o.seen.version) {
		o.seen = &Sighting{by: o.stream, version: live.GetResourceVersion(), JSON: live.JSON}
	}
}
