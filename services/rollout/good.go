package rollout

import (
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

const (
	// probation is how long after a revision was found good a new fault takes that verdict back.
	probation = 5 * time.Minute
	// lapseAfter is how long that fault must last, unless the member calls it a failure.
	lapseAfter = time.Minute
)

// judgeRevision records that a revision is good, or is not after all, and reports
// whether it did. Under staged runs the end of a successful run makes one good.
func (rd *round) judgeRevision() bool {
	if reason := rd.lapse(); reason != "" {
		good, _ := rd.r.LastGood()
		rd.emit(&events.RevisionRevoked{PlacementRef: rd.p.Ref(), Revision: good, Reason: reason})
		return true
	}
	revision := rd.r.Completed(rd.s, rd.p)
	if revision == nil {
		return false
	}
	w := rd.period()
	for cluster := range rd.r.Health {
		if t := rd.p.Targets[cluster]; t == nil || !t.Scheduled() || !rd.s.Clusters[cluster].Reachable() {
			continue
		}
		if proven := rd.podsProven(cluster, w); rd.now.Before(proven) {
			rd.wakeBy(proven)
			return false
		}
	}
	rd.emit(&events.RevisionProven{PlacementRef: rd.p.Ref(), Revision: revision.Index})
	return true
}

// lapse says how the last good revision has failed on probation, if it has. Only
// the clusters that vouched for it count. An object that can no longer be applied
// does not, since the revision was applied in full before.
func (rd *round) lapse() string {
	trial := rd.r.Probation
	if trial == nil || rd.r.Rollback != nil {
		return ""
	}
	var failing []string
	for cluster, h := range rd.r.Health {
		t := rd.p.Targets[cluster]
		if len(h.Faults) == 0 || t == nil || !t.Scheduled() || t.Release > trial.Seq || !rd.s.Clusters[cluster].Reachable() {
			continue
		}
		for _, fault := range h.Faults {
			soon := !fault.Since.Before(trial.Since) && fault.Since.Before(trial.Since.Add(probation))
			if soon && (fault.Phase == events.PhaseDegraded || fault.Phase == events.PhaseApplied && rd.due(fault.Since.Add(lapseAfter))) {
				failing = append(failing, cluster)
				break
			}
		}
	}
	if len(failing) == 0 {
		return ""
	}
	return fmt.Sprintf("it failed on %s: %s", some(failing), rd.trouble(slices.Min(failing)))
}

// standing returns the good revisions, and the clusters that have moved on from the last of them.
// A log at level 1 cannot record that a revision has lapsed, but a rolling update can still go back past it.
func (rd *round) standing() (good []int, updated map[string]*facts.Update) {
	if rd.s.Features.Level() == 1 && !rd.p.External() && rd.lapse() != "" && !rd.r.Probation.Overrides {
		return rd.r.WithoutLastGood(rd.p)
	}
	return rd.r.Good, rd.r.Updated
}
