package rollout

import (
	"fmt"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// massRemoval is the fewest clusters whose removal the brake holds.
const massRemoval = 5

// judgeRemoval records that a removal is held, or no longer held, and reports
// whether it did. A removal is held if it leaves fewer than half of the clusters.
func (rd *round) judgeRemoval() bool {
	brake := &rd.r.Brake
	leaving, of := brake.Leaving(rd.p)
	if brake.Of > 0 {
		of = min(of, brake.Of)
	}
	hold := leaving >= massRemoval && leaving*2 > of
	if hold == (brake.Of > 0) {
		return false
	}
	if !hold {
		of = 0
	}
	rd.emit(&events.RemovalHeld{PlacementRef: rd.p.Ref(), Of: of})
	return true
}

// Removal is what the brake holds back until a user confirms it.
type Removal struct {
	// Clusters are those from which the placement would be withdrawn.
	Clusters []string `json:"clusters,omitempty"`
	// Empty is set if a revision would remove every object.
	Empty   bool   `json:"empty,omitempty"`
	Message string `json:"message"`
}

// HeldRemoval returns what the brake holds back, or nil.
func HeldRemoval(s *state.State, p *state.Placement) *Removal {
	r := facts.Of(s).For(p.ID)
	removal := Removal{Clusters: r.Brake.Held(p)}
	revision := WantedRevision(s, p)
	if run := facts.Of(s).Runs[r.Active]; run != nil {
		revision = p.Revision(run.Revision)
	}
	if revision != nil && len(revision.Objects) == 0 && r.Rollback == nil {
		for _, t := range p.Targets {
			removal.Empty = removal.Empty || t.Scheduled() && r.Brake.HoldsEmpty(p, revision, t)
		}
	}
	switch {
	case len(removal.Clusters) > 0:
		removal.Message = fmt.Sprintf("the change would withdraw the placement from %d of its %d clusters (%s), so it is held; %s",
			len(removal.Clusters), max(r.Brake.Of, len(removal.Clusters)), some(removal.Clusters), confirmHint(p))
	case removal.Empty:
		removal.Message = emptyHeld(p)
	default:
		return nil
	}
	return &removal
}

func emptyHeld(p *state.Placement) string {
	return "the change would remove every object of the placement, so it is held; " + confirmHint(p)
}

func confirmHint(p *state.Placement) string {
	return "to go ahead, run: pennant rollout confirm " + string(p.ID)
}
