package inventory

import (
	"maps"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/wave"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
)

// The formats of the stored state. An agent does not start on one that it does not know.
const (
	FirstFormat = 1
	// TenantFormat is for an entry that has a tenant's objects, which an agent of v0.1.0 would apply with its own rights.
	TenantFormat = 2
)

// rememberWithdrawals is how long a finished withdrawal is kept, for a hub that missed the report.
const rememberWithdrawals = 7 * 24 * time.Hour

// State is the stored form of the whole inventory, or of what changed in it.
type State struct {
	Format     int                          `json:"format"`
	Cursor     events.Cursor                `json:"cursor"`
	Placements map[events.PlacementID]order `json:"placements,omitempty"`
	// Objects holds nil for an object that is no longer recorded.
	Objects   map[events.Key]*Record             `json:"objects,omitempty"`
	Manifests map[events.Digest]*events.Manifest `json:"manifests,omitempty"`
}

// NewState returns an empty state.
func NewState() State {
	return State{
		Format: FirstFormat, Placements: map[events.PlacementID]order{},
		Objects: map[events.Key]*Record{}, Manifests: map[events.Digest]*events.Manifest{},
	}
}

// unsaved names what has changed since Collect was last called.
type unsaved struct {
	// edits counts all changes to the inventory since the start.
	edits      uint64
	placements []events.PlacementID
	objects    []events.Key
	manifests  []*events.Manifest
}

func (u *unsaved) placement(id events.PlacementID) {
	u.placements = append(u.placements, id)
	u.edits++
}

func (u *unsaved) manifest(m *events.Manifest) { u.manifests = append(u.manifests, m) }

// recorded takes note if an object's record is not as it was before.
func (inv *Inventory) recorded(o *object, before Record) {
	if o.record == before {
		return
	}
	inv.unsaved.objects = append(inv.unsaved.objects, o.key)
	inv.unsaved.edits++
	if o.record.Token != before.Token {
		o.tokenAt = inv.unsaved.edits
	}
}

// Edits returns how many changes the inventory has had.
func (inv *Inventory) Edits() uint64 {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.unsaved.edits
}

// Touch counts as a change, so that the next save writes.
func (inv *Inventory) Touch() {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.unsaved.edits++
}

// Needs reports whether a manifest of a key is claimed, or is the one that was applied last.
func (inv *Inventory) Needs(key events.Key, digest events.Digest) bool {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	o := inv.objects[key]
	return inv.held(digest) != nil || o != nil && o.record.Digest == digest
}

// Collect returns the whole state, or what changed since the last call, and the number of edits that it covers.
func (inv *Inventory) Collect(whole bool) (State, uint64) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	u := inv.unsaved
	inv.unsaved = unsaved{edits: u.edits}
	if whole {
		inv.expireWithdrawals()
		u.placements, u.objects = slices.Collect(maps.Keys(inv.placements)), slices.Collect(maps.Keys(inv.objects))
		u.manifests = slices.AppendSeq(slices.Collect(maps.Values(inv.manifests)), maps.Values(inv.hooks))
	}
	entry := NewState()
	entry.Cursor = inv.cursor
	for _, id := range u.placements {
		entry.Placements[id] = inv.placements[id].order
		if a := entry.Placements[id].Assignment; a != nil && a.Settings.Tenancy != nil {
			entry.Format = TenantFormat
		}
	}
	for _, key := range u.objects {
		entry.Objects[key] = nil
		if o := inv.objects[key]; o != nil && o.record.Owner != "" {
			entry.Objects[key] = new(o.record.stored())
			// The manifest that was applied last may be one that no placement lists any more.
			if o.applied != nil && (whole || inv.manifests[o.applied.Digest] == nil) {
				u.manifests = append(u.manifests, o.applied)
			}
		}
	}
	for _, m := range u.manifests {
		entry.Manifests[m.Digest] = m
	}
	return entry, u.edits
}

func (inv *Inventory) expireWithdrawals() {
	maps.DeleteFunc(inv.placements, func(id events.PlacementID, p *placed) bool {
		return p.Withdrawal != nil && p.sequence == nil && len(p.results) == 0 && p.open() == wave.Count && !inv.changed[id] &&
			time.Since(p.Received) > rememberWithdrawals
	})
}

// Restore takes up a stored state, with every object pending. Call it before any other method.
func (inv *Inventory) Restore(state State) {
	inv.cursor = state.Cursor
	for key, r := range state.Objects {
		if r != nil {
			o := inv.object(key)
			o.record, o.applied = r.loaded(), state.Manifests[r.Digest]
			if o.applied != nil {
				o.syncWave = hook.Of(o.applied).Wave()
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(state.Placements)) {
		p := inv.placement(id)
		p.order, inv.changed[id] = state.Placements[id], true
		if hooks := inv.separateHooks(id, &p.order, state.Manifests); len(hooks) > 0 {
			inv.adoptHooks(p, hooks, state.Manifests)
		}
		for _, ref := range p.objects() {
			o := inv.object(ref.Key)
			inv.manifests[ref.Digest] = state.Manifests[ref.Digest]
			o.claims = append(o.claims, NewClaim(id, state.Manifests[ref.Digest], &p.Assignment.Settings))
			inv.track(id, o)
		}
	}
	for _, o := range inv.objects {
		inv.track(o.record.Owner, o)
	}
	inv.keepHooks(state.Manifests)
	inv.unsaved.manifests = nil // They have just been read from the store.
	for _, p := range inv.placements {
		inv.resequence(p)
		inv.advance(p)
	}
}

// stored and loaded convert a record to and from its stored form; see Record.Retained.
func (r Record) stored() Record {
	r.Keep = r.Keep || r.Retained
	return r
}

func (r Record) loaded() Record {
	r.Keep = r.Keep && !r.Retained
	return r
}
