package state

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// copyStep is about how many targets a Copier copies while the fold waits.
const copyStep = 10_000

// Clone returns a state that can be folded on without changing s.
func (s *State) Clone() (*State, error) {
	var c Copier
	for c.Step(s) {
	}
	return c.State()
}

// A Copier copies a state that goes on being folded, in steps that are each short. It
// copies the placements a few at a time, and again those that change meanwhile.
type Copier struct {
	copies map[*Placement]*Placement
	queue  []*Placement
	rounds int

	state *State
	parts []byte
	err   error
}

// Step copies some more, and reports whether another step is needed. The state must hold
// still during it. The copy is of the state that the last step saw.
func (c *Copier) Step(s *State) (more bool) {
	if len(c.queue) == 0 {
		c.rounds++
		size := 0
		for _, p := range s.Placements {
			if c.stale(p) {
				c.queue, size = append(c.queue, p), size+1+len(p.Targets)
			}
		}
		// A fold that changes placements faster than they are copied must wait in the end.
		if size <= copyStep || c.rounds > 3 {
			c.finish(s)
			return false
		}
	}
	for size := 0; size < copyStep && len(c.queue) > 0; c.queue = c.queue[1:] {
		size += 1 + len(c.copy(c.queue[0]).Targets)
	}
	return true
}

func (c *Copier) stale(p *Placement) bool { return c.copies[p] == nil || c.copies[p].edits != p.edits }

func (c *Copier) copy(p *Placement) *Placement {
	if c.stale(p) {
		Put(&c.copies, p, new(*p))
		c.copies[p].detach()
	}
	return c.copies[p]
}

func (c *Copier) finish(s *State) {
	c.state = &State{
		Cursor: s.Cursor, Time: s.Time, Listening: s.Listening, Hashes: slices.Clone(s.Hashes), Written: maps.Clone(s.Written),
		Objects: maps.Clone(s.Objects), StatusVersions: maps.Clone(s.StatusVersions),
		WholeManifests: maps.Clone(s.WholeManifests), DerivedManifests: maps.Clone(s.DerivedManifests), ManifestUsers: maps.Clone(s.ManifestUsers),
		Clusters: cloneValues(s.Clusters), APIs: maps.Clone(s.APIs),
		Placements: maps.Clone(s.Placements), Leftovers: maps.Clone(s.Leftovers),
		Parts: Parts{Facts: newFacts()}, index: newIndex(),
	}
	c.state.mayBeHook = maps.Clone(s.mayBeHook)
	for id, leftovers := range s.Leftovers {
		c.state.Leftovers[id] = cloneValues(leftovers)
	}
	for id, p := range s.Placements {
		c.state.Placements[id] = c.copy(p)
	}
	c.parts, c.err = json.Marshal(&s.Parts)
}

// State returns the copy after the last step. It no longer needs the original.
func (c *Copier) State() (*State, error) {
	if c.err == nil {
		c.err = json.Unmarshal(c.parts, &c.state.Parts)
	}
	if c.err != nil {
		return nil, fmt.Errorf("copy state: %w", c.err)
	}
	c.state.reindex()
	return c.state, nil
}

// detach gives a shallow copy of a placement its own mutable parts.
func (p *Placement) detach() {
	p.Superseded, p.Staged = slices.Clone(p.Superseded), slices.Clone(p.Staged)
	p.Variants, p.Targets, p.Pins = cloneValues(p.Variants), cloneValues(p.Targets), maps.Clone(p.Pins)
	p.Revisions = slices.Clone(p.Revisions)
	for i, shared := range p.Revisions {
		revision := *shared
		revision.Rendered, revision.Failures = maps.Clone(shared.Rendered), maps.Clone(shared.Failures)
		p.Revisions[i] = &revision
	}
}

func cloneValues[K comparable, V any](m map[K]*V) map[K]*V {
	// One allocation for all the values leaves the garbage collector far less to do.
	clone, values := make(map[K]*V, len(m)), make([]V, 0, len(m))
	for key, value := range m {
		values = append(values, *value)
		clone[key] = &values[len(values)-1]
	}
	return clone
}
