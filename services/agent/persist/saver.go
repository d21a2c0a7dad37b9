// Package persist keeps the inventory stored in the member, and loads it at the start.
package persist

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/store"
)

// scrubEvery bounds how often the whole state is written to be rid of replaced secret values.
const scrubEvery = 10 * time.Second

// Saver writes an inventory to a journal. It is safe for concurrent use.
type Saver struct {
	inventory *inventory.Inventory
	store     *store.Store
	// fenced is called when another agent turns out to write to the same journal.
	fenced func(error)
	// saved is how many of the inventory's edits are stored.
	saved atomic.Uint64

	// mu is held during a write, and is taken before the inventory's lock.
	mu      sync.Mutex
	journal *store.Journal
	// secrets holds the journal's manifests that have secret values.
	secrets map[events.Digest]events.Key
	// scrubbed is when the journal was last written anew to be rid of one.
	scrubbed time.Time
}

// Open fills an empty inventory from the store's journal. damaged is set if part of that was lost.
func Open(ctx context.Context, from *store.Store, inv *inventory.Inventory, fenced func(error)) (s *Saver, damaged bool, err error) {
	journal, entries, err := from.OpenJournal(ctx)
	if err != nil {
		return nil, false, err
	}
	state, err := merge(entries)
	if err != nil {
		return nil, false, err
	}
	s = &Saver{inventory: inv, store: from, fenced: fenced, journal: journal, secrets: map[events.Digest]events.Key{}}
	s.noteSecrets(state, true)
	inv.Restore(state)
	return s, entries.Damaged, nil
}

// merge lays the journal's entries over each other.
func merge(entries store.Entries) (inventory.State, error) {
	state := inventory.NewState()
	for _, data := range entries.Data {
		// Decoding into the same maps replaces the keys that an entry names, and keeps the rest.
		state.Cursor = events.Cursor{}
		if err := json.Unmarshal(data, &state); err != nil || state.Format < inventory.FirstFormat || state.Format > inventory.TenantFormat {
			return inventory.State{}, errors.New("the state in the member was stored by a newer agent; run that version again")
		}
	}
	return state, nil
}

// Save returns once the inventory is stored up to the given edit. Callers that
// wait at the same time share one write.
func (s *Saver) Save(ctx context.Context, edit uint64) error {
	if s.saved.Load() >= edit {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.saved.Load() >= edit {
		return nil
	}
	return s.write(ctx, false)
}

// SaveAll returns once the inventory is stored as it is now.
func (s *Saver) SaveAll(ctx context.Context) error { return s.Save(ctx, s.inventory.Edits()) }

// write adds an entry to the journal. The caller holds s.mu.
func (s *Saver) write(ctx context.Context, whole bool) error {
	err := s.journal.Finish(ctx)
	if err == nil {
		whole = whole || s.journal.WantsBase()
		entry, edits := s.inventory.Collect(whole)
		s.noteSecrets(entry, whole)
		err = s.journal.Write(ctx, entry, whole)
		if err == nil {
			s.saved.Store(edits)
			return nil
		}
	}
	if errors.Is(err, store.ErrFenced) {
		s.fenced(err)
	}
	return fmt.Errorf("store the agent's state: %w", err)
}

func (s *Saver) noteSecrets(entry inventory.State, whole bool) {
	if whole {
		clear(s.secrets)
	}
	for digest, m := range entry.Manifests {
		if inventory.HoldsSecrets(m) {
			s.secrets[digest] = m.Key
		}
	}
}

// Scrub writes the whole state if the journal has a secret value that is no
// longer needed, so that the parts which hold it can be deleted.
func (s *Saver) Scrub(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.scrubbed) < scrubEvery || !s.storesOldSecret() {
		return nil
	}
	s.scrubbed = time.Now()
	s.inventory.Touch() // If the write fails, the next save finishes it.
	return s.write(ctx, true)
}

func (s *Saver) storesOldSecret() bool {
	for digest, key := range s.secrets {
		if !s.inventory.Needs(key, digest) {
			return true
		}
	}
	return false
}

// Trim deletes a few of the journal's replaced parts, and reports whether more are left.
func (s *Saver) Trim(ctx context.Context) (more bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.journal.Trim(ctx)
}
