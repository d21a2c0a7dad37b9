package agent

import (
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// takeOver deals with an object that exists and that the agent has no record of.
func (t *task) takeOver(ctx context.Context, d *desired, live *kube.Object) (*result, error) {
	declined, err := t.decline(ctx, d, live)
	if err != nil {
		return nil, err
	}
	if declined != nil {
		if !t.memory.foreign {
			t.memory.foreign = true
			t.queue.Add(t.key) // It needs a watch that does not go by the label.
		}
		return declined, nil
	}
	// The record comes first, or a crash could leave marks that nobody takes off.
	if err := t.saveToken(ctx); err != nil {
		return nil, err
	}
	// Uninstalling KubeFleet would otherwise have the garbage collector delete the object.
	if owners := live.GetOwnerReferences(); slices.ContainsFunc(owners, kubeFleetOwner) {
		patch := metadataPatch(live, fields.Map{"ownerReferences": slices.DeleteFunc(owners, kubeFleetOwner)})
		if live, err = t.patch(ctx, d.resource, patch); err != nil {
			return nil, err
		}
	}
	if !t.decide(func(r *record) { *r = r.anew(""); r.UID, r.Keep = live.GetUID(), true }) {
		return superseded, nil
	}
	return t.change(ctx, d, live)
}

// decline returns a result if the strategy forbids adopting live.
func (t *task) decline(ctx context.Context, d *desired, live *kube.Object) (*result, error) {
	s := d.strategy()
	if s.WhenToTakeOver == placement.TakeOverNever {
		return failed(reasonNotTakenOver, "it already exists, and whenToTakeOver is Never"), nil
	}
	if owner := otherOwner(d.object, live); owner != "" && !s.AllowCoOwnership {
		return failed(reasonTakeOverFailed, coOwned(owner)), nil
	}
	if s.WhenToTakeOver != placement.TakeOverIfNoDiff {
		return nil, nil
	}
	found, err := t.compare(ctx, d, live, d.full())
	if err != nil || len(found.fields) == 0 {
		return nil, err
	}
	r := failed(reasonTakeOverFailed, "it already exists and differs, and whenToTakeOver is IfNoDiff")
	r.diff = found.of(d, live)
	return r, nil
}

// otherOwner names an owner of live that the manifest does not list, if there is one.
func otherOwner(manifest fields.Map, live *kube.Object) string {
	listed := (&unstructured.Unstructured{Object: manifest}).GetOwnerReferences()
	for _, owner := range live.GetOwnerReferences() {
		if !kubeFleetOwner(owner) && !slices.ContainsFunc(listed, func(o metav1.OwnerReference) bool { return o.UID == owner.UID }) {
			return owner.Kind + " " + owner.Name
		}
	}
	return ""
}

func coOwned(owner string) string {
	return "it is owned by " + owner + ", and allowCoOwnership is not set"
}

func kubeFleetOwner(owner metav1.OwnerReference) bool {
	return owner.Kind == "AppliedWork" && strings.HasPrefix(owner.APIVersion, placement.Group+"/")
}

// observe compares the object with a manifest, and writes nothing.
func (t *task) observe(ctx context.Context, c claim) (*result, error) {
	d, err := t.desire(ctx, c)
	if err != nil {
		return nil, err
	}
	// An object has one watch. The first claim to need it chooses the version.
	if held, ok := t.claims.of(t.record.Owner); (!ok || held.observes()) && t.claims[0].placement == c.placement {
		if err := t.follow(ctx, d.resource); err != nil {
			return nil, err
		}
	}
	live, err := t.read(ctx, d.resource)
	if err != nil {
		return nil, err
	}
	if live == nil {
		r := &result{diff: missing(d)}
		r.diff.Since = t.memory.remember(findingKey{c.placement, d.full()}, "", r.diff.Fields, time.Now()).since
		return r, nil
	}
	found, err := t.compare(ctx, d, live, d.full())
	if err != nil {
		return nil, err
	}
	return &result{diff: found.of(d, live), status: mirrored(c.settings, live)}, nil
}
