package facts

import (
	"maps"
	"reflect"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// An aim dates content. It is the sequence of the event that last changed what
// the clusters should have, so a greater aim is newer, also after a rollback.

// Unlisted stands for the objects of a report that does not name all that are unavailable.
const Unlisted events.Key = ""

// Health is what a cluster's reports have shown over time. A cluster that has
// no fault, and whose pods no release has replaced, has none.
type Health struct {
	// Faults holds the objects that were unavailable in the latest report, which
	// may be about an earlier release.
	Faults map[events.Key]Fault `json:",omitempty"`
	// Unheard is set from the cluster's first release until its first report.
	Unheard bool `json:",omitempty"`

	// Replaced is the aim of the last release that replaced pods, or 0.
	// JustReplaced is set while that release's variant is the one in place.
	Replaced     uint64 `json:",omitempty"`
	JustReplaced bool   `json:",omitempty"`
	// Steady is when the present healthy spell of those pods began, or zero, and
	// Longest is the longest spell before it. Faults older than the pods do not end one.
	Steady  time.Time     `json:",omitzero"`
	Longest time.Duration `json:",omitempty"`
}

// Healths holds the Health of a placement's clusters.
type Healths struct {
	Health state.PerCluster[*Health] `json:",omitempty"`
	// latest was set last, and the next cluster may share it.
	latest *Health
}

func init() {
	state.CopyWith(func(h Healths) Healths { return Healths{Health: maps.Clone(h.Health)} })
}

// Fault is an object that has been unavailable without a break.
type Fault struct {
	// Aim is that of the content under which it began. It is 0 if the object has never worked there.
	Aim   uint64 `json:",omitempty"`
	Since time.Time
	// Phase is how bad it is, and Release the release under which it became so.
	Phase   events.Phase
	Release uint64
}

// Aim returns the aim of what the clusters should have now.
func (r *Rollout) Aim() uint64 { return max(r.Retargeted, r.Edition) }

// HealthOn returns what is known of a cluster. The caller must not change it.
func (r *Rollout) HealthOn(cluster string) Health {
	if h := r.Health[cluster]; h != nil {
		return *h
	}
	return Health{}
}

// noteRendering begins a new aim if some cluster should now have another variant.
func (r *Rollout) noteRendering(s *state.Folding, p *state.Placement, revision events.RenderedRevision) {
	for _, variant := range revision.Variants {
		for _, name := range variant.Clusters {
			t := p.Targets[name]
			if t == nil || !t.Released() || t.Variant == variant.ID {
				continue
			}
			r.Retargeted = s.Event.Seq
			// A checkpoint of v0.1.0 has no faults, and the next release would erase the report.
			if t.Outcome != nil && r.Health[name] == nil {
				r.noteReport(s, name, t)
			}
		}
	}
}

// noteRelease records that a cluster was sent a variant in place of before, which is nil the first time.
func (r *Rollout) noteRelease(cluster string, before *state.Variant, replacesPods bool) {
	h := r.HealthOn(cluster)
	switch {
	case before == nil:
		h = Health{Unheard: true}
	case replacesPods && !h.Unheard:
		h.Replaced, h.JustReplaced, h.Steady, h.Longest = r.Aim(), true, time.Time{}, 0
	default:
		h.JustReplaced = false
	}
	h.Faults = maps.Clone(h.Faults)
	delete(h.Faults, Unlisted)
	r.setHealth(cluster, h)
}

// noteReport records the faults in a target's outcome.
func (r *Rollout) noteReport(s *state.Folding, cluster string, t *state.Target) {
	h, now := r.HealthOn(cluster), s.Event.Time
	var faults map[events.Key]Fault
	same, blemished := true, false
	for key, phase := range unavailable(t) {
		fault, known := h.Faults[key]
		if !known {
			fault, same = Fault{Since: now}, false
			if !h.Unheard {
				fault.Aim = r.Sent[t.Variant]
			}
		}
		if fault.Phase != phase {
			fault.Phase, fault.Release = phase, t.Release
		}
		blemished = blemished || fault.Aim >= h.Replaced
		state.Put(&faults, key, fault)
	}
	if !h.Steady.IsZero() && (!same || len(faults) != len(h.Faults)) {
		h.Longest, h.Steady = max(h.Longest, now.Sub(h.Steady)), time.Time{}
	}
	if h.Replaced != 0 && h.Steady.IsZero() && !blemished {
		h.Steady = now
	}
	h.Faults, h.Unheard = faults, false
	r.setHealth(cluster, h)
}

func (r *Rollout) setHealth(cluster string, h Health) {
	if len(h.Faults) == 0 && !h.Unheard && h.Replaced == 0 {
		delete(r.Health, cluster)
	} else {
		if made := new(h); !reflect.DeepEqual(r.latest, made) {
			r.latest = made
		}
		state.Put(&r.Health, cluster, r.latest)
	}
	// A map keeps its size, and a first release fills this one with every cluster.
	if len(r.Health) == 0 {
		r.Healths = Healths{}
	}
}

// unavailable returns the objects that keep a target from being up, each with the phase that it alone would cause.
func unavailable(t *state.Target) (objects map[events.Key]events.Phase) {
	if t.Up() {
		return nil
	}
	for _, problem := range t.Outcome.Problems {
		if !problem.Lingers() {
			state.Put(&objects, problem.Key, problem.Phase())
		}
	}
	if len(objects) == 0 || len(t.Outcome.Problems) >= events.MaxProblems {
		state.Put(&objects, Unlisted, t.Phase())
	}
	return objects
}

// forgetGone drops what is known of variants and clusters that the placement no longer has.
func (r *Rollout) forgetGone(p *state.Placement) {
	maps.DeleteFunc(r.Sent, func(id events.Digest, _ uint64) bool { return p.Variants[id] == nil })
	maps.DeleteFunc(r.Health, func(name string, _ *Health) bool { return p.Targets[name] == nil })
}
