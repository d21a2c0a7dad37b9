package hooks

import (
	"context"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/health"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/keep"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/agent/wave"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
)

// grace is how long a hook of an earlier revision that is still at work may go on before its successor replaces it.
const grace = 5 * time.Minute

// makeWay deals with an object that has the hook's name. It returns nil once that is gone, or else the object to update.
func (e *execution) makeWay(ctx context.Context, live *kube.Object) (*kube.Object, error) {
	if wave.OfRemoval(e.Key) == wave.RemoveContainers {
		return live, nil
	}
	ours := kube.Annotation(live.Object, kube.TokenAnnotation) != ""
	if e.Inventory.Stays(e.Key) || !ours && !hook.Annotations(live.GetAnnotations()).IsHook() {
		return nil, result.Refuse(result.ReasonApplyFailed, "an object of its name exists, and is not a hook")
	}
	if deletable, err := e.deletable(ctx, e.Key, live); !deletable || !runsToEnd(e.Key) && !e.Deletes(hook.BeforeCreation) {
		return live, err
	}
	uid, deleted := live.GetUID(), false
	for began, wait := time.Now(), firstWait; live != nil && live.GetUID() == uid; wait = min(2*wait, longestLook) {
		var err error
		switch {
		case deleted:
			e.waiting("waits for its last object to go: " + health.BeingDeleted(live))
			kube.Sleep(ctx, wait)
		case atWork(live) && time.Since(began) < grace:
			e.waiting("waits for its last run to end")
			kube.Sleep(ctx, wait)
		default:
			deleted, err = true, e.Client.Delete(ctx, e.resource, e.Key, uid)
		}
		if err == nil {
			live, err = e.Client.Get(ctx, e.resource, e.Key)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// atWork reports whether a Job or a Pod has a running container. One that cannot start is not worth waiting for.
func atWork(live *kube.Object) bool {
	ready, _ := fields.Path{"status", "ready"}.In(live.Object).(int64)
	return live.GetKind() == "Job" && ready > 0 || live.GetKind() == "Pod" && fields.Path{"status", "phase"}.In(live.Object) == "Running"
}

// deletable is false of a Namespace, a CRD, and whatever holds data or is marked to stay.
func (s *sequence) deletable(ctx context.Context, key events.Key, live *kube.Object) (bool, error) {
	switch {
	case wave.OfRemoval(key) == wave.RemoveContainers:
		return false, nil
	case runsToEnd(key):
		return true, nil
	case wave.OfApply(key) == wave.ApplyOthers || key.Group() == "apps":
		why, err := s.Guard.Why(ctx, key, live, time.Now())
		return why == "" && err == nil, err
	}
	return keep.Evident(key, live) == "", nil
}

// discard deletes the object that one of a unit's hooks made, if it may, and takes it off the record.
func (s *sequence) discard(ctx context.Context, u *unit, key events.Key) error {
	token := u.Made[key]
	if token == "" {
		return nil
	}
	err := s.insist(ctx, &events.Manifest{Key: key}, func() error {
		r, live, err := s.read(ctx, key)
		if live == nil || kube.Annotation(live.Object, kube.TokenAnnotation) != token || s.Inventory.Stays(key) {
			return err
		}
		if deletable, err := s.deletable(ctx, key, live); !deletable {
			return err
		}
		return s.Client.Delete(ctx, r, key, live.GetUID())
	})
	if err != nil {
		return err
	}
	return s.store(ctx, u, func(stored *inventory.Unit) { delete(stored.Made, key) })
}
