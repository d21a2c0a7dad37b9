package hooks

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/apply"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
)

// A question to the hub names at most maxAsked objects, and waits for askTimeout.
const maxAsked, askTimeout = 1000, 10 * time.Second

// decide stores which event a unit's run is on this cluster, unless that is known.
func (s *sequence) decide(ctx context.Context, u *unit) error {
	if u.Event != "" {
		return nil
	}
	var event hook.Event
	err := s.insist(ctx, u.hooks[0].Manifest, func() (err error) {
		if u.Leaving() {
			event, err = s.departure(ctx, u)
		} else {
			event, err = s.arrival(ctx, u)
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.store(ctx, u, func(stored *inventory.Unit) { stored.Event = event })
}

// arrival tells an install from an upgrade or a rollback. What another tool installed is upgraded.
func (s *sequence) arrival(ctx context.Context, u *unit) (hook.Event, error) {
	installed := u.Installed
	for i := 0; !installed && i < len(u.Witnesses); i++ {
		_, live, err := s.read(ctx, u.Witnesses[i])
		if err != nil {
			return "", err
		}
		installed = live != nil && live.GetDeletionTimestamp() == nil
	}
	switch {
	case !installed:
		return hook.Install, nil
	case u.Back || u.hooks[0].Annotations[hook.RollbackAnnotation] != "":
		return hook.Rollback, nil
	}
	return hook.Upgrade, nil
}

// departure is Delete only if the unit's objects really go. They may be adopted, or moving to another placement.
func (s *sequence) departure(ctx context.Context, u *unit) (hook.Event, error) {
	if slices.ContainsFunc(u.Witnesses, s.Inventory.Stays) {
		return hook.None, nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	claimed, err := s.Hub.Claimed(ctx, s.Placement, u.Witnesses[:min(len(u.Witnesses), maxAsked)])
	if err != nil {
		return "", result.Advise(err, "the hub has not said whether a placement is about to place these objects again")
	}
	if len(claimed) > 0 {
		return hook.None, nil
	}
	return hook.Delete, nil
}

// read returns an object at its kind's preferred version, or nil if there is none.
func (s *sequence) read(ctx context.Context, key events.Key) (kube.Resource, *kube.Object, error) {
	r, err := s.Catalog.Find(ctx, key, "")
	if _, unserved := errors.AsType[*kube.NotServedError](err); unserved || err == nil && apply.Addressable(r, key) != nil {
		return r, nil, nil
	}
	if err != nil {
		return r, nil, err
	}
	live, err := s.Client.Get(ctx, r, key)
	return r, live, err
}
