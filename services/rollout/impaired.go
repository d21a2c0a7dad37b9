package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
)

// An impaired cluster is one that is unavailable and lacks what it should have.
// Counting unavailable clusters cannot pace it: it may need the change as a fix,
// and yet it has working objects that the change may break. So it counts only
// the clusters where something has broken, or may yet, on content that it lacks.

// stuckFor is how long an object that once worked must be unavailable before a
// change to it is taken for a fix. A workload that is scaling still serves.
const stuckFor = time.Minute

// suspect notes the newest content that may have done harm on a cluster.
func (v *survey) suspect(cluster string, t *state.Target) {
	if aim := v.suspicion(cluster, t); aim > 0 {
		state.Put(&v.suspects, aim, v.suspects[aim]+1)
	}
}

// suspicion returns the aim of the newest content that may have done harm on a cluster, or 0.
func (v *survey) suspicion(cluster string, t *state.Target) (aim uint64) {
	if t.Outcome == nil {
		return v.r.Sent[t.Variant]
	}
	if wait := v.distrust(cluster, t, v.waits); wait.Why != "" {
		v.wakeBy(wait.Until)
		return v.r.Sent[t.Variant]
	}
	return v.newestFault(cluster)
}

func (rd *round) newestFault(cluster string) (aim uint64) {
	for _, fault := range rd.r.HealthOn(cluster).Faults {
		aim = max(aim, fault.Aim)
	}
	return aim
}

// mend releases to the impaired clusters whose turn it is, and leaves the others in the list.
// Those with the newest content go first, since they are what holds the others back.
func (v *survey) mend(limit int) {
	aimOf := func(cluster string) uint64 { return v.r.Sent[v.p.Targets[cluster].Variant] }
	slices.SortFunc(v.impaired, func(a, b string) int { return cmp.Or(cmp.Compare(aimOf(b), aimOf(a)), cmp.Compare(a, b)) })
	returning := v.r.Rollback != nil && v.r.Rollback.Automatic || v.r.ReturnsToGood()
	v.impaired = slices.DeleteFunc(v.impaired, func(cluster string) bool {
		t, against := v.p.Targets[cluster], 0
		for aim, clusters := range v.suspects {
			if aim > aimOf(cluster) {
				against += clusters
			}
		}
		want := v.want(cluster, t)
		// A budget of 0 must not block a fix either.
		if !returning && against >= max(limit, 1) && !v.onlyMends(cluster, t, want) {
			return false
		}
		if aim := v.suspicion(cluster, t); aim > 0 {
			v.suspects[aim]--
		}
		state.Put(&v.suspects, v.r.Aim(), v.suspects[v.r.Aim()]+1)
		v.release(cluster, want)
		v.down = append(v.down, stage.Member{Name: cluster, State: stage.Busy})
		return true
	})
}

// onlyMends reports whether a variant would change nothing on a cluster but objects that do not work there.
func (v *survey) onlyMends(cluster string, t *state.Target, want events.Digest) bool {
	h := v.r.HealthOn(cluster)
	if t.Outcome == nil {
		return h.Unheard
	}
	step := [2]events.Digest{t.Variant, want}
	if v.changes[step] == nil {
		state.Put(&v.changes, step, differingObjects(v.p.Variants[t.Variant], v.p.Variants[want]))
	}
	for _, key := range v.changes[step] {
		// An object that could not be applied may well work in its earlier form.
		fault, broken := h.Faults[key]
		if !broken || fault.Phase == events.PhaseApplyFailed {
			return false
		}
		if fault.Phase != events.PhaseDegraded && fault.Aim != 0 && !v.due(fault.Since.Add(stuckFor)) {
			return false
		}
	}
	return true
}

// differingObjects lists what one variant adds, changes or drops of another.
func differingObjects(from, to *state.Variant) (keys []events.Key) {
	for _, ref := range to.Objects() {
		if from.DigestOf(ref.Key) != ref.Digest {
			keys = append(keys, ref.Key)
		}
	}
	for _, ref := range from.Objects() {
		if to.DigestOf(ref.Key) == "" {
			keys = append(keys, ref.Key)
		}
	}
	return keys
}

// cutOff reports whether an offline cluster keeps its place in the budget, because
// its update had broken something and may be what took it offline.
func (v *survey) cutOff(cluster string, t *state.Target) bool {
	var proven uint64
	switch update := v.r.Updated[cluster]; {
	case !t.Released() || v.r.HealthOn(cluster).Unheard || v.r.ReturnsToGood() || update == nil && len(v.r.Good) > 0:
		return false
	case t.Outcome == nil:
		v.silent = append(v.silent, cluster)
		return false
	case update != nil:
		proven = v.r.Sent[update.Before]
	}
	if v.newestFault(cluster) <= proven {
		return false
	}
	v.suspect(cluster, t)
	v.down = append(v.down, stage.Member{Name: cluster, State: stage.Busy, Why: "it went offline before it was available: " + v.trouble(cluster)})
	return true
}

// countSilent stops a change that cuts clusters off before they can report. The first
// to fall silent are let off, since they may have been dead already, unnoticed.
func (v *survey) countSilent() {
	take(&v.silent, max(1, scaled(v.spec.MaxUnavailable, v.scheduled)))
	for _, cluster := range v.silent {
		v.suspect(cluster, v.p.Targets[cluster])
		v.down = append(v.down, stage.Member{Name: cluster, State: stage.Busy, Why: "it went offline on getting the change, as others did before it"})
	}
}
