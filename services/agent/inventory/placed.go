package inventory

import (
	"iter"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/agent/wave"
)

// order is the last thing that the hub said about a placement. One of its first two fields is set.
type order struct {
	Assignment *events.Assignment `json:"assignment,omitempty"`
	Withdrawal *events.Withdrawal `json:"withdrawal,omitempty"`
	Received   time.Time          `json:"received"`
	// Units holds the hooks, which Assignment.Objects leaves out. The map is replaced, and never changed.
	Units map[string]Unit `json:"units,omitempty"`
	// Tenancy is that of the last assignment. It outlasts a withdrawal, for the delete hooks.
	Tenancy *events.Tenancy `json:"tenancy,omitempty"`
}

func (o order) release() uint64 {
	if o.Assignment != nil {
		return o.Assignment.Release
	}
	return o.Withdrawal.Release
}

func (o order) objects() []events.ManifestRef {
	if o.Assignment != nil {
		return o.Assignment.Objects
	}
	return nil
}

func (o order) goal() result.Goal {
	switch {
	case o.Withdrawal != nil:
		return result.ToRemove
	case observes(o.Assignment):
		return result.ToCompare
	}
	return result.ToApply
}

func observes(assignment *events.Assignment) bool {
	return assignment != nil && assignment.Settings.Apply.Type == placement.ReportDiff
}

// placed is a placement and the progress of its objects. Each object that it
// claims or is removing is either pending in one wave or has a result.
type placed struct {
	id events.PlacementID
	order
	pending [wave.Count]map[events.Key]bool
	results map[events.Key]*result.Result
	// unapplied holds the claimed objects that the member does not have as the
	// revision says, and deferred the removals that wait until there are none.
	unapplied, deferred map[events.Key]bool
	// sequence is set while hooks or sync waves hold part of the order back.
	sequence *Sequence
	// queued is the wave whose objects have been queued.
	queued wave.Wave
	// reported is the digest of the outcome that the hub was last told.
	reported events.Digest
}

// open returns the first wave that has pending objects, or wave.Count.
func (p *placed) open() wave.Wave {
	for w, keys := range p.pending {
		if len(keys) > 0 {
			return wave.Wave(w)
		}
	}
	return wave.Count
}

// keys yields each object that the placement claims or is removing.
func (p *placed) keys() iter.Seq[events.Key] {
	return func(yield func(events.Key) bool) {
		for key := range p.results {
			if !yield(key) {
				return
			}
		}
		for _, pending := range p.pending {
			for key := range pending {
				if !yield(key) {
					return
				}
			}
		}
	}
}

// holdsBack reports whether an object must wait for an earlier wave.
func (p *placed) holdsBack(key events.Key) bool {
	for w := p.open() + 1; w < wave.Count; w++ {
		if p.pending[w][key] {
			return true
		}
	}
	return false
}

func (p *placed) drop(key events.Key) {
	delete(p.results, key)
	delete(p.unapplied, key)
	delete(p.pending[wave.OfApply(key)], key)
	delete(p.pending[wave.OfRemoval(key)], key)
}

func (inv *Inventory) placement(id events.PlacementID) *placed {
	if inv.placements[id] == nil {
		inv.placements[id] = &placed{
			id: id, results: map[events.Key]*result.Result{}, queued: wave.Count,
			unapplied: map[events.Key]bool{}, deferred: map[events.Key]bool{},
		}
	}
	return inv.placements[id]
}

// track makes an object pending in a placement, or takes it out if it is no longer that placement's concern.
func (inv *Inventory) track(id events.PlacementID, o *object) {
	p := inv.placements[id]
	if p == nil {
		return
	}
	p.drop(o.key)
	if claimed := o.claims.index(id) >= 0; claimed || o.record.Owner == id {
		w := wave.OfRemoval(o.key)
		if claimed {
			w, p.unapplied[o.key] = wave.OfApply(o.key), true
		}
		if p.pending[w] == nil {
			p.pending[w] = map[events.Key]bool{}
		}
		p.pending[w][o.key] = true
	}
	p.queued = wave.Count
	inv.changed[id] = true
}

// settle gives an object its result. A nil result takes the object out.
func (inv *Inventory) settle(id events.PlacementID, key events.Key, r *result.Result) {
	p := inv.placements[id]
	p.drop(key)
	if r != nil {
		p.results[key] = r
	}
	if o := inv.objects[key]; o.lacks(id, r) {
		p.unapplied[key] = true
	} else {
		inv.ownAdopted(o, id)
	}
	if p.sequence != nil {
		p.sequence.news.Send()
	}
	inv.changed[id] = true
	inv.advance(p)
}

// advance queues a placement's open wave, or wakes the reporter if there is none.
func (inv *Inventory) advance(p *placed) {
	inv.resumeRemovals(p)
	w := p.open()
	if w == wave.Count {
		inv.News.Send()
	} else if w != p.queued {
		for key := range p.pending[w] {
			inv.queue.Add(key)
		}
	}
	p.queued = w
}

// TakeOutcomes returns the outcomes that are complete and that the hub has not been told.
func (inv *Inventory) TakeOutcomes() (outcomes []events.PlacementOutcome) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for id := range inv.changed {
		p := inv.placements[id]
		if p.open() != wave.Count || p.sequence.moving() {
			continue
		}
		delete(inv.changed, id)
		outcome := events.PlacementOutcome{Placement: id, Release: p.release(), Outcome: inv.outcome(p)}
		if sum := SumOf(outcome); sum != p.reported {
			p.reported = sum
			outcomes = append(outcomes, outcome)
		}
	}
	return outcomes
}

func (inv *Inventory) outcome(p *placed) events.Outcome {
	var entries []result.Entry
	for key, r := range p.results {
		if r.Notable() {
			c, _ := inv.objects[key].claims.Of(p.id)
			entries = append(entries, result.Entry{Key: key, Result: r, Manifest: c.Manifest})
		}
	}
	if p.sequence != nil {
		return p.sequence.outcome(entries)
	}
	return result.Outcome(p.goal(), entries)
}

// ReportAgain has TakeOutcomes return a placement's outcome once more. It reports whether the placement is known.
func (inv *Inventory) ReportAgain(id events.PlacementID) bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	p := inv.placements[id]
	if p != nil {
		p.reported, inv.changed[id] = "", true
	}
	return p != nil
}
