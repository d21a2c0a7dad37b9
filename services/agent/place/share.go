package place

import (
	"context"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/health"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/result"
)

// An edit to a shared object reaches a member once for each placement, in any
// order. Meanwhile their manifests differ, yet they do not conflict: if one
// failed, two rollouts could wait for each other, or roll back. So the agent
// asks the hub, which names the manifest to apply: the oldest, until all have
// released the edit. It is applied under the owner's strategy, and all share its health.

// disputeWait is how long a report waits for a hub that has not said whether two placements agree.
const disputeWait = 5 * time.Second

// awaitAgreement returns a result while placements differ on the object and the hub has not said whether they agree.
func (p *Placer) awaitAgreement() *result.Result {
	switch {
	case len(p.Turn.Claims.Rivals(p.Turn.Record.Owner)) == 0:
		return nil
	case p.Turn.Answer == inventory.Unasked:
		return p.Turn.Consult()
	case p.Turn.Answer == inventory.Unanswered && p.Turn.Informed && time.Since(p.Turn.Since) < disputeWait:
		return &result.Result{Pending: true, Retry: time.Second}
	case p.Turn.Answer == inventory.Unanswered || p.Turn.Record.Agreeing != "":
		p.Turn.LookAgain(inventory.AskAgain)
	}
	return nil
}

// PlaceForAll applies the manifest that counts, and gives each placement that
// wants the object its result. held is the owner's claim.
func (p *Placer) PlaceForAll(ctx context.Context, held inventory.Claim, results map[events.PlacementID]*result.Result) {
	p.Turn.Claims.GiveWay()
	held, _ = p.Turn.Claims.Of(held.Placement)
	if r := p.awaitAgreement(); r != nil {
		results[held.Placement] = r
		return
	}
	lead, undecided := p.lead(held)
	held.Manifest = lead.Manifest
	placed := p.Turn.Attempt(result.ReasonApplyFailed, func() (*result.Result, error) { return p.place(ctx, held) })
	for _, c := range p.Turn.Claims {
		agrees := undecided || c.Manifest.Digest == lead.Manifest.Digest || p.Turn.Record.Agrees(c.Placement) ||
			c.Placement == held.Placement && p.Turn.Record.Agrees(lead.Placement)
		switch {
		case c.Observes():
		case !agrees:
			results[c.Placement] = result.Failed(result.ReasonTakeOverFailed, "placement "+string(lead.Placement)+" placed it first, with different content")
		case c.Placement == held.Placement:
			results[c.Placement] = awaiting(c, lead, placed)
		default:
			results[c.Placement] = awaiting(c, lead, share(c, placed))
		}
	}
}

// lead returns the claim whose manifest is applied. It is undecided if the owner's
// manifest has changed and the hub cannot be asked: the object then keeps what it has.
func (p *Placer) lead(held inventory.Claim) (lead inventory.Claim, undecided bool) {
	rivals := slices.DeleteFunc(p.Turn.Claims.Rivals(held.Placement), func(rival inventory.Claim) bool { return rival.Yields(held) })
	for _, rival := range rivals {
		if rival.Manifest.Digest == p.Turn.Record.Ahead {
			return rival, false
		}
	}
	for _, rival := range rivals {
		if rival.Manifest.Digest == p.Turn.Record.Digest && p.Turn.Answer == inventory.Unanswered {
			return rival, true
		}
	}
	return held, false
}

// awaiting adds to a healthy result that the claim's own manifest is not the one applied.
func awaiting(c, lead inventory.Claim, r *result.Result) *result.Result {
	if c.Manifest.Digest == lead.Manifest.Digest || r.Pending || r.State > result.Untracked {
		return r
	}
	noted := *r
	noted.Reason = events.ReasonAwaitingSharer
	noted.Message = "it is shared with placement " + string(lead.Placement) + ", which has yet to release the change here"
	return &noted
}

// share returns the result for a placement that agrees with the object's owner.
func share(c inventory.Claim, owners *result.Result) *result.Result {
	if owners.Live == nil {
		return new(*owners)
	}
	r := health.Of(c.Settings, owners.Live)
	r.Drift, r.Pending, r.Warnings = owners.Drift, owners.Pending, owners.Warnings
	return r
}
