package inventory

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/result"
)

// Unapplied is an object of a placement's revision that the member does not have yet.
type Unapplied struct {
	Key events.Key
	// Result is nil if the object has not been tried.
	Result *result.Result
}

// AwaitRevision lists, by key, what the owner's revision has yet to apply. If
// there is anything, the turn's object gets another turn once all is applied.
func (t *Turn) AwaitRevision() (list []Unapplied) {
	t.inv.mu.Lock()
	defer t.inv.mu.Unlock()
	p := t.inv.placements[t.Record.Owner]
	for key := range p.unapplied {
		list = append(list, Unapplied{Key: key, Result: p.results[key]})
	}
	if len(list) > 0 {
		p.deferred[t.Key] = true
	}
	slices.SortFunc(list, func(a, b Unapplied) int { return cmp.Compare(a.Key, b.Key) })
	return list
}

// OwnerObserves reports whether the owner now only compares. Such a placement
// removes nothing, not even what an earlier revision dropped.
func (t *Turn) OwnerObserves() bool {
	t.inv.mu.Lock()
	defer t.inv.mu.Unlock()
	p := t.inv.placements[t.Record.Owner]
	if !observes(p.Assignment) {
		return false
	}
	p.deferred[t.Key] = true
	return true
}

// lacks reports whether a result means that the member does not have the
// manifest that a placement claims. A drift or poor health does not.
func (o *object) lacks(id events.PlacementID, r *result.Result) bool {
	c, claimed := o.claims.Of(id)
	if !claimed || r == nil || r.State < result.Starting || o.record.Digest == c.Manifest.Digest {
		return false
	}
	// Placements that agree on a shared object count its present manifest as theirs.
	return r.State == result.NotApplied || len(o.claims.Rivals(o.record.Owner)) == 0
}

// resumeRemovals makes the removals that waited for a placement's revision pending again, once that is applied.
func (inv *Inventory) resumeRemovals(p *placed) {
	if len(p.deferred) == 0 || len(p.unapplied) > 0 || observes(p.Assignment) {
		return
	}
	for _, key := range slices.Collect(maps.Keys(p.deferred)) {
		inv.removeAnew(p.id, key)
	}
	clear(p.deferred)
}

// removeAnew starts an object's removal over, if a placement is still removing it.
func (inv *Inventory) removeAnew(id events.PlacementID, key events.Key) {
	if o := inv.objects[key]; o != nil && o.leaving() && o.record.Owner == id {
		inv.reclaim(o, id, func() {})
	}
}

// ownAdopted makes an adopted object the agent's own, if a placement that has applied it asks for that.
func (inv *Inventory) ownAdopted(o *object, id events.PlacementID) {
	c, claimed := o.claims.Of(id)
	before := o.record
	if claimed && o.claims.decides(c) && c.Settings.Apply.OwnAdopted && before.Token == "" && before.Digest == c.Manifest.Digest {
		// With a token it no longer counts as adopted, so if it is abandoned later, that lasts.
		o.record.Keep, o.record.Token = false, NewToken()
		inv.recorded(o, before)
	}
}
