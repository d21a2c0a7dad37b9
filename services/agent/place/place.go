// Package place decides what is due for an object that placements want: to create,
// adopt, change or only compare it. Packages apply, drift and health do the rest.
package place

import (
	"context"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/agent/apply"
	"github.com/pennant-fleet/pennant/services/agent/drift"
	"github.com/pennant-fleet/pennant/services/agent/health"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/agent/wave"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// Placer places or compares one object during one turn.
type Placer struct {
	Turn   *inventory.Turn
	Writer *apply.Writer
	Drift  *drift.Checker
}

// place brings the object in line with its owner's manifest.
func (p *Placer) place(ctx context.Context, c inventory.Claim) (*result.Result, error) {
	d, err := p.Writer.Desire(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := p.Turn.Follow(ctx, d.Resource); err != nil {
		return nil, err
	}
	r, err := p.converge(ctx, d)
	if err != nil || r.Pending {
		return r, err
	}
	p.Drift.Conclude(r)
	if record := p.Turn.Record; record.Warnings != "" && record.Digest == d.Manifest.Digest {
		r.Warnings = strings.Split(record.Warnings, "\n")
	}
	if p.Turn.Key.GroupKind() == kube.CRDKind && r.State == result.Starting && time.Since(p.Turn.Since) < wave.Linger {
		r.Pending, r.Wake = true, wave.Linger
	}
	return r, nil
}

// converge creates, adopts or maintains the object, whichever is due.
func (p *Placer) converge(ctx context.Context, d *apply.Desired) (*result.Result, error) {
	// A new object needs no read: creating it fails if it exists.
	takeOver := d.Strategy().WhenToTakeOver
	blind := p.Turn.Record.UID == "" && p.Turn.Live.Sighting(d.Resource) == nil && !p.Turn.Live.Distrust && !p.Turn.Live.Foreign() &&
		takeOver != placement.TakeOverNever && wave.OfApply(p.Turn.Key) != wave.ApplyWebhooks
	var refused error
	if blind {
		r, err := p.create(ctx, d)
		if err == nil {
			return r, nil
		}
		refused = err
	}
	live, err := p.Turn.Live.Read(ctx, d.Resource)
	switch {
	case live == nil && refused != nil:
		return nil, refused
	case err != nil:
		return nil, err
	case live == nil:
		return p.absent(ctx, d)
	case live.GetDeletionTimestamp() != nil:
		return health.Terminating(p.Turn, d.Manifest.Digest, live), nil
	case !p.Turn.Recognize(live) || p.Turn.Record.Token == "" && p.Turn.Record.Digest == "": // An adoption counts once it is applied.
		return p.takeOver(ctx, d, live)
	}
	return p.maintain(ctx, d, live)
}

// absent deals with an object that does not exist.
func (p *Placer) absent(ctx context.Context, d *apply.Desired) (*result.Result, error) {
	if r := p.Drift.HoldLostData(d); r != nil {
		return r, nil
	}
	deleted := p.Turn.Record.UID != "" && p.Turn.Record.Digest == d.Manifest.Digest
	if !deleted {
		return p.create(ctx, d)
	}
	if r := health.ExpiredJob(p.Turn, d.Resource); r != nil {
		return r, nil
	}
	return p.Drift.RepairDeletion(d, func() (*result.Result, error) { return p.create(ctx, d) })
}

func (p *Placer) create(ctx context.Context, d *apply.Desired) (*result.Result, error) {
	live, waiting, err := p.Writer.Create(ctx, d)
	if live == nil {
		return waiting, err
	}
	return health.Judge(p.Turn, d.Settings, live), nil
}

func (p *Placer) change(ctx context.Context, d *apply.Desired, live *kube.Object) (*result.Result, error) {
	changed, waiting, err := p.Writer.Change(ctx, d, live)
	if changed == nil {
		return waiting, err
	}
	return p.Drift.Check(ctx, d, changed)
}

// maintain deals with an object that is the agent's own.
func (p *Placer) maintain(ctx context.Context, d *apply.Desired, live *kube.Object) (r *result.Result, err error) {
	if owner := apply.OtherOwner(d.Object, live); owner != "" && !d.Strategy().AllowCoOwnership {
		return result.Failed(result.ReasonApplyFailed, coOwned(owner)), nil
	}
	last := lastApplied(live)
	unknown := last != "" && last != d.Manifest.Digest && last != p.Turn.Record.Digest
	if unknown && !p.Turn.Informed {
		// The agent applied a newer manifest and stopped before storing it. Applying the stored one would undo that.
		return &result.Result{State: result.Starting, Reason: result.ReasonAhead, Retry: time.Hour, Message: "it is newer than the agent's stored state"}, nil
	}
	if unknown || p.Turn.Record.Digest != d.Manifest.Digest {
		return p.change(ctx, d, live)
	}
	if !kube.Labelled(live) {
		patch := kube.MetadataPatch(live, fields.Map{"labels": fields.Map{kube.ManagedLabel: "true"}})
		live, err = p.Writer.Patch(ctx, d.Resource, patch)
		if err != nil {
			return nil, err
		}
	}
	return p.Drift.Check(ctx, d, live)
}

// lastApplied names the manifest that an agent last gave the object, unless someone else has edited that mark.
func lastApplied(live *kube.Object) events.Digest {
	if !kube.OwnField(live, fields.Path{"metadata", "annotations", kube.DigestAnnotation}) {
		return ""
	}
	return events.Digest(kube.Annotation(live.Object, kube.DigestAnnotation))
}

// Observe compares the object with a claim's manifest, and writes nothing.
func (p *Placer) Observe(ctx context.Context, c inventory.Claim) (*result.Result, error) {
	d, err := p.Writer.Desire(ctx, c)
	if err != nil {
		return nil, err
	}
	// An object has one watch. The first claim to need it chooses the version.
	if held, ok := p.Turn.Claims.Of(p.Turn.Record.Owner); (!ok || held.Observes()) && p.Turn.Claims[0].Placement == c.Placement {
		if err := p.Turn.Follow(ctx, d.Resource); err != nil {
			return nil, err
		}
	}
	live, err := p.Turn.Live.Read(ctx, d.Resource)
	if err != nil {
		return nil, err
	}
	diff, err := p.Drift.Compare(ctx, d, live)
	if err != nil {
		return nil, err
	}
	r := &result.Result{Diff: diff}
	if live != nil {
		r.Status = health.Mirrored(c.Settings, live)
	}
	return r, nil
}
