package agenttest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// Hub is a link.Hub that remembers what it has ordered and what it was told.
type Hub struct {
	mu          sync.Mutex
	log         string
	seq         uint64
	assignments map[events.PlacementID]events.Assignment
	withdrawals map[events.PlacementID]events.Withdrawal
	manifests   map[events.Digest]events.Manifest
	upcoming    map[events.Key]bool
	agreed      map[events.Key]events.Digest
	down        bool
	// orders are repeated in every update, also once they are void.
	orders events.Orders

	outcomes map[events.PlacementID]events.PlacementOutcome
	reports  []events.MemberReport
	copies   map[events.Key]*wire.Copy
}

func newHub() *Hub {
	return &Hub{
		log: "test", assignments: map[events.PlacementID]events.Assignment{}, withdrawals: map[events.PlacementID]events.Withdrawal{},
		manifests: map[events.Digest]events.Manifest{}, upcoming: map[events.Key]bool{}, agreed: map[events.Key]events.Digest{},
		copies: map[events.Key]*wire.Copy{},
	}
}

// Report implements link.Hub.
func (h *Hub) Report(report events.MemberReport) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reports = append(h.reports, report)
	for _, outcome := range report.Outcomes {
		h.outcomes[outcome.Placement] = outcome
	}
}

// SetCopy implements link.Hub.
func (h *Hub) SetCopy(key events.Key, now *wire.Copy) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.copies[key] = now
}

// Copy returns what the agent last told of an object, or nil.
func (h *Hub) Copy(key events.Key) *wire.Copy {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.copies[key]
}

// Claimed implements link.Hub.
func (h *Hub) Claimed(_ context.Context, id events.PlacementID, keys []events.Key) ([]events.Key, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.down {
		return nil, errors.New("the hub is unreachable")
	}
	claimed := maps.Clone(h.upcoming)
	for other, assignment := range h.assignments {
		for _, ref := range assignment.Objects {
			claimed[ref.Key] = claimed[ref.Key] || other != id && assignment.Settings.Apply.Type != "ReportDiff"
		}
	}
	return slices.DeleteFunc(slices.Clone(keys), func(key events.Key) bool { return !claimed[key] }), nil
}

// Agreed implements link.Hub.
func (h *Hub) Agreed(context.Context, events.PlacementID, events.PlacementID, []events.Key) (map[events.Key]events.Digest, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.down {
		return nil, errors.New("the hub is unreachable")
	}
	return maps.Clone(h.agreed), nil
}

// SetAgreed says which manifest of an object all placements are rolling out. With no digest, they differ.
func (h *Hub) SetAgreed(ref events.ManifestRef) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.agreed[ref.Key] = ref.Digest
}

// SetUpcoming says whether a placement that is not yet released selects an object.
func (h *Hub) SetUpcoming(key events.Key, upcoming bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.upcoming[key] = upcoming
}

// SetDown makes the hub stop or resume answering questions.
func (h *Hub) SetDown(down bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.down = down
}

// Replace makes the hub a new one, with another log and no orders.
func (h *Hub) Replace() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.log, h.seq = h.log+"+", 0
	h.orders = events.Orders{}
	clear(h.assignments)
	clear(h.withdrawals)
	clear(h.outcomes)
}

// Reports returns all that the agent has reported.
func (h *Hub) Reports() []events.MemberReport {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.reports)
}

// Differences returns the differences reported so far.
func (h *Hub) Differences() (all []events.Difference) {
	for _, report := range h.Reports() {
		all = append(all, report.Differences...)
	}
	return all
}

// Outcome returns the running agent's last outcome for a placement's latest release. It has no phase if there is none.
func (h *Hub) Outcome(id events.PlacementID) events.Outcome {
	h.mu.Lock()
	defer h.mu.Unlock()
	if last := h.outcomes[id]; last.Release == h.assignments[id].Release+h.withdrawals[id].Release {
		return last.Outcome
	}
	return events.Outcome{}
}

// Assignment records a release and returns its update, without sending it.
func (h *Hub) Assignment(id events.PlacementID, settings events.Settings, manifests []events.Manifest) *events.MemberUpdate {
	h.mu.Lock()
	defer h.mu.Unlock()
	u := h.next()
	a := events.Assignment{Placement: id, Release: h.seq, Settings: settings}
	for _, m := range manifests {
		h.manifests[m.Digest] = m
		a.Objects = append(a.Objects, m.Ref())
	}
	slices.SortFunc(a.Objects, func(a, b events.ManifestRef) int { return cmp.Compare(a.Key, b.Key) })
	a.Digest = events.SumRefs(a.Objects)
	h.assignments[id] = a
	delete(h.withdrawals, id)
	u.Assignments, u.Manifests = []events.Assignment{a}, manifests
	return u
}

// Withdrawal records a withdrawal and returns its update, without sending it.
func (h *Hub) Withdrawal(id events.PlacementID, abandon bool) *events.MemberUpdate {
	h.mu.Lock()
	defer h.mu.Unlock()
	u := h.next()
	h.withdrawals[id] = events.Withdrawal{Placement: id, Release: h.seq, Abandon: abandon}
	delete(h.assignments, id)
	u.Withdrawals = []events.Withdrawal{h.withdrawals[id]}
	return u
}

// RepairOrder returns an update that orders a repair.
func (h *Hub) RepairOrder(key events.Key) *events.MemberUpdate {
	h.mu.Lock()
	defer h.mu.Unlock()
	u := h.next()
	u.Orders.Repairs = []events.RepairOrder{{Seq: h.seq, Key: key}}
	return u
}

// Snapshot returns all that the hub has ordered.
func (h *Hub) Snapshot() *events.MemberUpdate {
	h.mu.Lock()
	defer h.mu.Unlock()
	return &events.MemberUpdate{
		Snapshot: true, Cursor: h.cursor(), Orders: h.orders, Assignments: slices.Collect(maps.Values(h.assignments)),
		Withdrawals: slices.Collect(maps.Values(h.withdrawals)), Manifests: slices.Collect(maps.Values(h.manifests)),
	}
}

func (h *Hub) next() *events.MemberUpdate {
	previous := h.cursor()
	h.seq++
	return &events.MemberUpdate{Previous: previous, Cursor: h.cursor(), Orders: h.orders}
}

func (h *Hub) cursor() events.Cursor {
	return events.Cursor{Log: h.log, Position: events.Position{Seq: h.seq}}
}

func (h *Hub) forgetOutcomes() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.outcomes = map[events.PlacementID]events.PlacementOutcome{}
}

// DisposalOrder returns an update with a user's decision about a placement's kept objects.
func (h *Hub) DisposalOrder(id events.PlacementID, disposal events.Disposal, keys ...events.Key) *events.MemberUpdate {
	h.mu.Lock()
	defer h.mu.Unlock()
	seq, release := h.seq+1, h.assignments[id].Release+h.withdrawals[id].Release
	h.orders.Disposals = append(h.orders.Disposals, events.DisposalOrder{Seq: seq, Placement: id, Release: release, Disposal: disposal, Keys: keys})
	return h.next()
}
