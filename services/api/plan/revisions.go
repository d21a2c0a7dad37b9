package plan

import (
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// RevisionDiff is how a revision differs from another, before any override.
type RevisionDiff struct {
	// Base is the revision compared with, unless this is the first or Whole is set.
	Base *int `json:"base,omitempty"`
	// Whole lists the revision's objects, in place of a diff, if those before it are no longer kept.
	Whole   []events.Key `json:"whole,omitempty"`
	Objects []ObjectDiff `json:"objects,omitempty"`
	Removed []events.Key `json:"removed,omitempty"`
	// Omitted counts the changed objects past the limit on the size of the diffs.
	Omitted int `json:"omitted,omitempty"`
}

// DiffRevisions compares two revisions of a state, in about limit bytes. before is nil for the oldest that is kept.
func DiffRevisions(s *state.State, before, after *state.Revision, limit int) (d RevisionDiff) {
	switch {
	case before != nil:
		d.Base = &before.Index
	case after.Index == 0:
		before = new(state.Revision)
	default:
		for _, ref := range after.Objects {
			d.Whole = append(d.Whole, ref.Key)
		}
		return d
	}
	c := &comparison{before: s, after: s, diffs: map[[2]events.Digest]string{}}
	for _, ref := range after.Objects {
		switch old, _ := before.Find(ref.Key); {
		case old.Digest == ref.Digest:
		case c.spent > limit:
			d.Omitted++
		default:
			d.Objects = append(d.Objects, c.diff(old.Digest, ref))
		}
	}
	for _, ref := range before.Objects {
		if _, kept := after.Find(ref.Key); !kept {
			d.Removed = append(d.Removed, ref.Key)
		}
	}
	return d
}
