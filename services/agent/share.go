package agent

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// An edit to a shared object reaches a member once for each placement, in any
// order. Meanwhile their manifests differ, yet they do not conflict: if one
// failed, two rollouts could wait for each other, or roll back. So the agent
// asks the hub. If both are rolling out the same manifest, the first to bring
// it has it applied, under the owner's strategy, and the other shares its health.

// disputeWait is how long a report waits for a hub that has not said whether two placements agree.
const disputeWait = 5 * time.Second

// rivals returns the claims to apply a manifest other than the owner's.
func (cs claims) rivals(owner events.PlacementID) (rivals claims) {
	if held, ok := cs.of(owner); ok {
		for _, c := range cs {
			if !c.observes() && c.manifest.Digest != held.manifest.Digest {
				rivals = append(rivals, c)
			}
		}
	}
	return rivals
}

// takeAgreement notes the manifest that the owner and a rival are both rolling out, or "" if there is none.
func (a *Agent) takeAgreement(o *object, id events.PlacementID, agreed events.Digest) {
	held, _ := o.claims.of(o.record.Owner)
	rival, _ := o.claims.of(id)
	before := o.record
	switch {
	case agreed == rival.manifest.Digest:
		o.record.Ahead = agreed
	case agreed == held.manifest.Digest, agreed == "" && o.record.Ahead == rival.manifest.Digest:
		o.record.Ahead = ""
	}
	agreeing := slices.DeleteFunc(strings.Fields(o.record.Agreeing), func(other string) bool { return other == string(id) })
	if agreed != "" {
		agreeing = append(agreeing, string(id))
	}
	slices.Sort(agreeing)
	o.record.Agreeing = strings.Join(agreeing, " ")
	a.recorded(o, before)
}

func (r record) agrees(id events.PlacementID) bool {
	return slices.Contains(strings.Fields(r.Agreeing), string(id))
}

// awaitAgreement returns a result while the work on a disputed object waits for the hub.
func (t *task) awaitAgreement() *result {
	switch {
	case len(t.claims.rivals(t.record.Owner)) == 0:
		return nil
	case t.answer == unasked:
		return t.consult()
	case t.answer == unanswered && t.informed && time.Since(t.memory.since) < disputeWait:
		return &result{pending: true, retry: time.Second}
	case t.answer == unanswered || t.record.Agreeing != "":
		t.queue.AddAfter(t.key, askAgain)
	}
	return nil
}

// placeForAll applies the manifest that counts, and gives each placement that wants the object its result.
func (t *task) placeForAll(ctx context.Context, held claim, results map[events.PlacementID]*result) {
	if r := t.awaitAgreement(); r != nil {
		results[held.placement] = r
		return
	}
	lead := held
	for _, rival := range t.claims.rivals(held.placement) {
		if rival.manifest.Digest == t.record.Ahead {
			lead = rival
		}
	}
	held.manifest = lead.manifest
	placed := t.attempt(reasonApplyFailed, func() (*result, error) { return t.place(ctx, held) })
	for _, c := range t.claims {
		agrees := c.manifest.Digest == lead.manifest.Digest || t.record.agrees(c.placement) ||
			c.placement == held.placement && t.record.agrees(lead.placement)
		switch {
		case c.observes():
		case !agrees:
			results[c.placement] = failed(reasonTakeOverFailed, "placement "+string(lead.placement)+" placed it first, with different content")
		case c.placement == held.placement:
			results[c.placement] = placed
		default:
			results[c.placement] = share(c, placed)
		}
	}
}

// share returns the result for a placement that agrees with the object's owner.
func share(c claim, owners *result) *result {
	if owners.live == nil {
		return new(*owners)
	}
	r := judged(c.settings, owners.live)
	r.drift, r.pending = owners.drift, owners.pending
	return r
}
