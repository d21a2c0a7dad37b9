// Package window says whether maintenance windows and freezes let a change
// start on a cluster, and if not, when they will.
package window

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/match"
)

// Kind is the kind and group of maintenance windows and freezes.
const Kind = state.WindowKind

// maxSteps bounds the search for an opening that windows and freezes may never leave.
const maxSteps = 800

// Changed reports whether a commit wrote or deleted a window or a freeze, or
// recorded a time zone.
func Changed(change *state.Change) bool {
	return slices.ContainsFunc(change.Events, recordsZone) ||
		slices.ContainsFunc(change.Objects, func(o state.ObjectChange) bool { return o.Key.GroupKind() == Kind })
}

// Opening says whether a change may start now.
type Opening struct {
	Open bool
	// Why names what closes the cluster. Until is when it opens; if no opening
	// is in sight, it is when to look again, or zero.
	Why   string
	Until time.Time
}

// Calendar holds the windows and freezes for one activity at one moment.
type Calendar struct {
	now     time.Time
	entries []entry
	// openings is keyed by which entries match, since most clusters share that.
	openings map[string]Opening
}

type entry struct {
	name     string
	freeze   bool
	selector match.Labels
	schedule *Schedule
}

// Load reads the calendar. It is cheap when there are no windows.
func Load(s *state.State, activity pennant.Activity, now time.Time) *Calendar {
	c := &Calendar{now: now, openings: map[string]Opening{}}
	for _, key := range s.OfKind(Kind) {
		spec := &state.Decode[pennant.MaintenanceWindow](s.Objects[key]).Spec
		if len(spec.AppliesTo) > 0 && !slices.Contains(spec.AppliesTo, activity) {
			continue
		}
		e := entry{name: key.Name(), freeze: spec.Type == pennant.Freeze, selector: match.NewLabels(&spec.ClusterSelector)}
		var err error
		if e.schedule, err = scheduleIn(s, spec); err != nil {
			// Admission parsed it, so only a zone without rules gets here. Stay closed.
			e.name, e.freeze, e.schedule = e.name+" ("+err.Error()+")", true, always
		}
		c.entries = append(c.entries, e)
	}
	return c
}

// Check judges a cluster by its labels.
func (c *Calendar) Check(labels map[string]string) Opening {
	if len(c.entries) == 0 {
		return Opening{Open: true}
	}
	var matched []entry
	signature := make([]byte, len(c.entries))
	for i, e := range c.entries {
		if e.selector.Matches(labels) {
			matched, signature[i] = append(matched, e), 1
		}
	}
	opening, known := c.openings[string(signature)]
	if !known {
		opening = judge(matched, c.now)
		c.openings[string(signature)] = opening
	}
	return opening
}

func judge(entries []entry, now time.Time) Opening {
	why, until := closed(entries, now)
	if why == "" {
		return Opening{Open: true}
	}
	for step := 0; step < maxSteps && !until.IsZero(); step++ {
		still, next := closed(entries, until)
		if still == "" {
			break
		}
		until = next
	}
	if !until.Before(horizon) {
		until = time.Time{}
	}
	return Opening{Why: why, Until: until}
}

// closed says why changes may not start at t, if so, and the earliest time at
// which that reason ends.
func closed(entries []entry, t time.Time) (why string, until time.Time) {
	inWindow := false
	for _, e := range entries {
		period, found := e.schedule.Next(t)
		inside := found && !period.Start.After(t)
		switch {
		case e.freeze && inside:
			return "frozen by " + e.name, period.End
		case e.freeze:
		case inside:
			inWindow = true
		case why == "" || found && (until.IsZero() || period.Start.Before(until)):
			why, until = "outside the maintenance window "+e.name, period.Start
		}
	}
	if inWindow {
		return "", time.Time{}
	}
	return why, until
}
