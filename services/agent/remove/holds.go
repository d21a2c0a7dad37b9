package remove

import (
	"context"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/keep"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/agent/wave"
)

// lookAgain is the longest wait between two looks at an object that is kept.
const lookAgain = 5 * time.Minute

// hold makes the checks that precede a deletion, the cheap ones first. It returns a result if one says no.
func (m *Remover) hold(ctx context.Context, live *kube.Object) (*result.Result, error) {
	ordered := m.Turn.Order.Disposal == events.DisposalDelete
	if why := keep.Evident(m.Turn.Key, live); why != "" && !ordered {
		return m.kept(why), nil
	}
	if r := m.awaitRevision(live); r != nil {
		return r, nil
	}
	if r := m.awaitHub(); r != nil {
		return r, nil
	}
	if r := m.awaitPlacedContents(live, ordered); r != nil {
		return r, nil
	}
	if ordered {
		return nil, nil
	}
	occupant, err := m.occupant(ctx, live)
	if err != nil {
		return nil, result.Advise(err, "it stays, as its contents cannot be listed")
	}
	if occupant != "" {
		return m.kept("it holds " + occupant), nil
	}
	why, err := m.Guard.Why(ctx, m.Turn.Key, live, m.Turn.Since)
	switch {
	case why != "":
		return m.kept(why), nil
	case err != nil && wave.OfRemoval(m.Turn.Key) != wave.RemoveWebhooks: // A broken webhook must always be able to go.
		return nil, result.Advise(err, "it stays, as the agent cannot tell whether deleting it would delete data")
	}
	return nil, nil
}

// awaitRevision holds an object until the revision that dropped it is applied, since what still runs may need it.
func (m *Remover) awaitRevision(live *kube.Object) *result.Result {
	if m.Turn.OwnerObserves() {
		return waiting("it stays while its placement only reports differences", lookAgain)
	}
	unapplied := m.Turn.AwaitRevision()
	if len(unapplied) == 0 || makesRoom(m.Turn.Key, live, unapplied) {
		return nil
	}
	return waiting("it stays until "+string(unapplied[0].Key)+" is applied", inventory.AskAgain)
}

// awaitHub holds an object until the hub has said that no placement is about to want it.
func (m *Remover) awaitHub() *result.Result {
	switch m.Turn.Answer {
	case inventory.Unasked:
		return m.Turn.Consult()
	case inventory.Claimed:
		return waiting("a placement is about to place it again", inventory.AskAgain)
	case inventory.Unanswered:
		return waiting("the hub has not said whether a placement is about to place it again", inventory.AskAgain)
	}
	return nil
}

// awaitPlacedContents holds a Namespace or CRD while an object on the record is in it.
func (m *Remover) awaitPlacedContents(live *kube.Object, ordered bool) *result.Result {
	inside := contained(m.Turn.Key, live)
	if inside == nil {
		return nil
	}
	placed := m.Inventory.FirstInside(inside)
	if placed == "" {
		return nil
	}
	// The order must not lie in wait, and one day destroy whatever the container holds by then.
	if seq := m.Turn.Order.Seq; ordered && m.Inventory.AnyStays(inside) {
		m.Turn.Update(func(r *inventory.Record) { r.Declined = seq })
	}
	return m.kept("it holds " + placed)
}

// waiting is the result for an object whose removal goes on by itself once something else has happened.
func waiting(message string, retry time.Duration) *result.Result {
	return &result.Result{State: result.Starting, Reason: events.ReasonAwaitingHandover, Message: message, Retry: retry}
}

// kept is the result for an object that stays until someone decides otherwise.
func (m *Remover) kept(why string) *result.Result {
	if !m.Turn.Decide(func(r *inventory.Record) { r.Retained = true }) {
		return result.Superseded
	}
	m.Drift.Abandon()
	return &result.Result{State: result.Starting, Reason: events.ReasonHoldsOtherObjects, Message: "it stays, as " + why, Retry: lookAgain}
}
