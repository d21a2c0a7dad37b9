package facts

import (
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// A log at feature level 1 has no events for two of the rollout service's verdicts:
// that a removal is held, and that a revision is good. The fold derives them from
// the other events, by the rules in this file. They are part of that level's
// format and never change. From level 2 on, the decider records its own verdicts.

func (b *Brake) deriveHeld(s *state.Folding, p *state.Placement, d *events.Scheduled) {
	if s.Features.Level() > 1 || b.Of == 0 && len(d.Removed) == 0 {
		return
	}
	leaving, of := b.Leaving(p)
	if leaving < 5 || leaving*2 <= of && (b.Of == 0 || leaving*2 <= b.Of) {
		of = 0
	}
	b.set(of, s.Event.Time)
}

func (r *Rollout) deriveGood(s *state.Folding, p *state.Placement) {
	if s.Features.Level() > 1 {
		return
	}
	if revision := r.Completed(s.State, p); revision != nil {
		r.setGood(s, p, revision.Index)
	}
}
