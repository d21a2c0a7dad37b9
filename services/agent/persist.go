package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/store"
)

const (
	// format is raised when an older agent could misread the stored state.
	format = 1
	// rememberWithdrawals is how long a finished withdrawal is kept, for a hub that missed the report.
	rememberWithdrawals = 7 * 24 * time.Hour
	// scrubEvery bounds how often the whole state is written to be rid of replaced secret values.
	scrubEvery = 10 * time.Second
)

// stored is one entry of the journal: the whole state, or what changed in it.
type stored struct {
	Format     int                          `json:"format"`
	Cursor     events.Cursor                `json:"cursor"`
	Placements map[events.PlacementID]order `json:"placements,omitempty"`
	// Objects holds nil for an object that is no longer recorded.
	Objects   map[events.Key]*record             `json:"objects,omitempty"`
	Manifests map[events.Digest]*events.Manifest `json:"manifests,omitempty"`
}

func newStored() stored {
	return stored{
		Format: format, Placements: map[events.PlacementID]order{},
		Objects: map[events.Key]*record{}, Manifests: map[events.Digest]*events.Manifest{},
	}
}

// unsaved names what has changed since the last entry.
type unsaved struct {
	// edits counts changes to the state, and saved is how many of them are stored.
	edits, saved uint64
	placements   []events.PlacementID
	objects      []events.Key
	manifests    []*events.Manifest
}

func (u *unsaved) placement(id events.PlacementID) {
	u.placements = append(u.placements, id)
	u.edits++
}

func (u *unsaved) manifest(m *events.Manifest) { u.manifests = append(u.manifests, m) }

// recorded takes note if an object's record is not as it was before.
func (a *Agent) recorded(o *object, before record) {
	if o.record == before {
		return
	}
	a.unsaved.objects = append(a.unsaved.objects, o.key)
	a.unsaved.edits++
	if o.record.Token != before.Token {
		o.tokenAt = a.unsaved.edits
	}
}

// save returns once the state is stored up to the given edit. Callers that
// wait at the same time share one write.
func (a *Agent) save(ctx context.Context, edit uint64) error {
	if a.isSaved(edit) {
		return nil
	}
	a.saving.Lock()
	defer a.saving.Unlock()
	if a.isSaved(edit) {
		return nil
	}
	return a.write(ctx, false)
}

// write adds an entry to the journal. The caller holds a.saving.
func (a *Agent) write(ctx context.Context, whole bool) (err error) {
	if err = a.journal.Finish(ctx); err == nil {
		whole = whole || a.journal.WantsBase()
		entry, edits := a.collect(whole)
		a.noteSecrets(entry, whole)
		if err = a.journal.Write(ctx, entry, whole); err == nil {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.unsaved.saved = edits
			return nil
		}
	}
	if errors.Is(err, store.ErrFenced) {
		a.stop(err)
	}
	return fmt.Errorf("store the agent's state: %w", err)
}

func (a *Agent) noteSecrets(entry stored, whole bool) {
	if whole {
		clear(a.secrets)
	}
	for digest, m := range entry.Manifests {
		if holdsSecrets(m) {
			a.secrets[digest] = m.Key
		}
	}
}

// scrub writes the whole state if the journal has a secret value that is no
// longer needed, so that the parts which hold it can be deleted.
func (a *Agent) scrub(ctx context.Context) error {
	a.saving.Lock()
	defer a.saving.Unlock()
	if time.Since(a.scrubbed) < scrubEvery || !a.storesOldSecret() {
		return nil
	}
	a.scrubbed = time.Now()
	a.mu.Lock()
	a.unsaved.edits++ // If the write fails, the next save finishes it.
	a.mu.Unlock()
	return a.write(ctx, true)
}

func (a *Agent) storesOldSecret() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	for digest, key := range a.secrets {
		if o := a.objects[key]; a.manifests[digest] == nil && (o == nil || o.record.Digest != digest) {
			return true
		}
	}
	return false
}

// saveAll returns once the state is stored as it is now.
func (a *Agent) saveAll(ctx context.Context) error {
	a.mu.Lock()
	edits := a.unsaved.edits
	a.mu.Unlock()
	return a.save(ctx, edits)
}

func (a *Agent) isSaved(edit uint64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.unsaved.saved >= edit
}

// collect returns the next entry of the journal, and the number of edits that it covers.
func (a *Agent) collect(whole bool) (stored, uint64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	u := a.unsaved
	a.unsaved = unsaved{edits: u.edits, saved: u.saved}
	if whole {
		a.expireWithdrawals()
		u.placements, u.objects = slices.Collect(maps.Keys(a.placements)), slices.Collect(maps.Keys(a.objects))
		u.manifests = slices.Collect(maps.Values(a.manifests))
	}
	entry := newStored()
	entry.Cursor = a.cursor
	for _, id := range u.placements {
		entry.Placements[id] = a.placements[id].order
	}
	for _, key := range u.objects {
		entry.Objects[key] = nil
		if o := a.objects[key]; o != nil && o.record.Owner != "" {
			entry.Objects[key] = new(o.record)
			// The manifest that was applied last may be one that no placement lists any more.
			if o.applied != nil && (whole || a.manifests[o.applied.Digest] == nil) {
				u.manifests = append(u.manifests, o.applied)
			}
		}
	}
	for _, m := range u.manifests {
		entry.Manifests[m.Digest] = m
	}
	return entry, u.edits
}

func (a *Agent) expireWithdrawals() {
	maps.DeleteFunc(a.placements, func(id events.PlacementID, p *placed) bool {
		return p.Withdrawal != nil && len(p.results) == 0 && p.open() == waves && !a.changed[id] &&
			time.Since(p.Received) > rememberWithdrawals
	})
}

// merge lays the journal's entries over each other.
func merge(entries store.Entries) (stored, error) {
	state := newStored()
	for _, data := range entries.Data {
		// Decoding into the same maps replaces the keys that an entry names, and keeps the rest.
		state.Cursor = events.Cursor{}
		if err := json.Unmarshal(data, &state); err != nil || state.Format != format {
			return stored{}, errors.New("the state in the member was stored by a newer agent; run that version again")
		}
	}
	return state, nil
}

// restore takes up a stored state, with every object pending.
func (a *Agent) restore(state stored) {
	a.cursor = state.Cursor
	a.noteSecrets(state, true)
	for key, r := range state.Objects {
		if r != nil {
			a.objects[key] = &object{key: key, record: *r, applied: state.Manifests[r.Digest]}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(state.Placements)) {
		p := a.placement(id)
		p.order, a.changed[id] = state.Placements[id], true
		for _, ref := range p.objects() {
			o := a.object(ref.Key)
			a.manifests[ref.Digest] = state.Manifests[ref.Digest]
			o.claims = append(o.claims, claim{id, state.Manifests[ref.Digest], &p.Assignment.Settings})
			a.track(id, o)
		}
	}
	for _, o := range a.objects {
		a.track(o.record.Owner, o)
	}
	for _, p := range a.placements {
		a.advance(p)
	}
}
