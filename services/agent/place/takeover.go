package place

import (
	"context"
	"slices"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/agent/apply"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// takeOver deals with an object that exists and that the agent has no record of.
func (p *Placer) takeOver(ctx context.Context, d *apply.Desired, live *kube.Object) (*result.Result, error) {
	declined, err := p.decline(ctx, d, live)
	if err != nil {
		return nil, err
	}
	if declined != nil {
		p.Turn.Live.SetForeign(true)
		return declined, nil
	}
	// The record comes first, or a crash could leave marks that nobody takes off.
	if err := p.Writer.Saver.Save(ctx, p.Turn.TokenEdit()); err != nil {
		return nil, err
	}
	// Uninstalling KubeFleet would otherwise have the garbage collector delete the object.
	if owners := live.GetOwnerReferences(); slices.ContainsFunc(owners, apply.KubeFleetOwner) {
		patch := kube.MetadataPatch(live, fields.Map{"ownerReferences": slices.DeleteFunc(owners, apply.KubeFleetOwner)})
		live, err = p.Writer.Patch(ctx, d.Resource, patch)
		if err != nil {
			return nil, err
		}
	}
	if !p.Turn.Decide(func(r *inventory.Record) { *r = r.Anew(""); r.UID, r.Keep = live.GetUID(), true }) {
		return result.Superseded, nil
	}
	return p.change(ctx, d, live)
}

// decline returns a result if the strategy forbids adopting live.
func (p *Placer) decline(ctx context.Context, d *apply.Desired, live *kube.Object) (*result.Result, error) {
	s := d.Strategy()
	if s.WhenToTakeOver == placement.TakeOverNever {
		return result.Failed(result.ReasonNotTakenOver, "it already exists, and whenToTakeOver is Never"), nil
	}
	if owner := apply.OtherOwner(d.Object, live); owner != "" && !s.AllowCoOwnership {
		return result.Failed(result.ReasonTakeOverFailed, coOwned(owner)), nil
	}
	if s.WhenToTakeOver != placement.TakeOverIfNoDiff {
		return nil, nil
	}
	diff, err := p.Drift.Compare(ctx, d, live)
	if err != nil || diff == nil {
		return nil, err
	}
	r := result.Failed(result.ReasonTakeOverFailed, "it already exists and differs, and whenToTakeOver is IfNoDiff")
	r.Diff = diff
	return r, nil
}

func coOwned(owner string) string {
	return "it is owned by " + owner + ", and allowCoOwnership is not set"
}
