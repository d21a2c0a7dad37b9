package runner

import (
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Packs implements eventlog.Fold. Level 1 is for v0.1.0 to read, which cannot unpack.
func (r *Runner) Packs() (packs bool) {
	r.Read(func(s *state.State) { packs = s.Features.Level() >= 2 })
	return packs
}

// Object implements eventlog.Fold.
func (r *Runner) Object(key events.Key) (seq uint64, doc []byte) {
	r.Read(func(s *state.State) {
		if o := s.Objects[key]; o != nil {
			seq, doc = o.Seq, o.JSON
		}
	})
	return seq, doc
}
