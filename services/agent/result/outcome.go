package result

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
)

// An outcome lists at most maxListed objects of each sort, and about maxDetail bytes of values.
const (
	maxListed = 100
	maxDetail = 256 << 10
)

// Goal is what a placement is to do on the member.
type Goal int

// The goals.
const (
	ToApply Goal = iota
	ToCompare
	ToRemove
)

// Entry is the result of one of a placement's objects.
type Entry struct {
	Key    events.Key
	Result *Result
	// Manifest is nil if the placement no longer lists the object.
	Manifest *events.Manifest
}

// Notable reports whether a result shows in an outcome.
func (r *Result) Notable() bool {
	return r.State > Available || r.Reason == events.ReasonAwaitingSharer || r.Drift != nil || r.Diff != nil || r.Status != nil || len(r.Warnings) > 0
}

// Outcome sums up a placement's notable results. An object that is on its way
// out is listed, and does not lower the phase.
func Outcome(goal Goal, entries []Entry) (outcome events.Outcome) {
	worst, budget := Available, maxDetail
	slices.SortFunc(entries, func(a, b Entry) int { return cmp.Compare(a.Key, b.Key) })
	for _, e := range entries {
		r, wanted := e.Result, e.Manifest != nil
		problem := events.Problem{Key: e.Key, Applied: r.State != NotApplied || !wanted, Reason: r.Reason, Message: r.Message, Replicas: r.Replicas}
		if wanted {
			worst, problem.Version = max(worst, r.State), e.Manifest.Version
		}
		if r.State > Untracked || r.Reason == events.ReasonAwaitingSharer {
			outcome.Problems = append(outcome.Problems, problem)
		}
		for _, message := range r.Warnings[:min(len(r.Warnings), maxListed-len(outcome.Warnings))] {
			outcome.Warnings = append(outcome.Warnings, events.Warning{Key: e.Key, Message: message})
		}
		outcome.Untracked = outcome.Untracked || r.State == Untracked
		outcome.Drifts = appendDiff(outcome.Drifts, r.Drift, &budget)
		outcome.Diffs = appendDiff(outcome.Diffs, r.Diff, &budget)
		if r.Status != nil && len(r.Status) <= budget {
			budget -= len(r.Status) + len(e.Key)
			outcome.Statuses = append(outcome.Statuses, events.ObjectStatus{Key: e.Key, Status: r.Status})
		}
	}
	outcome.Phase = phaseOf(goal, worst, len(outcome.Problems) > 0)
	outcome.Problems, outcome.Message = summarize(outcome.Problems)
	if w := outcome.Warnings; outcome.Message == "" && len(w) > 0 {
		outcome.Message = fmt.Sprintf("warning: %s: %s%s", w[0].Key, w[0].Message, prose.AndMore(len(w)-1))
	}
	return outcome
}

func phaseOf(goal Goal, worst State, problems bool) events.Phase {
	switch {
	case goal == ToRemove && !problems:
		return events.PhaseRemoved
	case goal == ToRemove:
		return events.PhaseRemoving
	case goal == ToCompare && worst == NotApplied:
		return events.PhaseDiffFailed
	case goal == ToCompare:
		return events.PhaseDiffReported
	}
	return [...]events.Phase{
		Available: events.PhaseAvailable, Untracked: events.PhaseAvailable, Starting: events.PhaseApplied,
		Degraded: events.PhaseDegraded, NotApplied: events.PhaseApplyFailed,
	}[worst]
}

// summarize puts the worst problems first, bounds the list and words it in one line.
func summarize(problems []events.Problem) ([]events.Problem, string) {
	if len(problems) == 0 {
		return nil, ""
	}
	// What is on its way out, or kept, must not hide why the revision is not available.
	rank := func(p events.Problem) int {
		return slices.Index([]bool{!p.Applied, p.Reason == ReasonFailed, !p.Lingers(), !p.Kept(), true}, true)
	}
	slices.SortStableFunc(problems, func(a, b events.Problem) int { return rank(a) - rank(b) })
	message := fmt.Sprintf("%s: %s", problems[0].Key, problems[0].Message)
	if len(problems) > 1 {
		message += fmt.Sprintf(" (and %d more)", len(problems)-1)
	}
	return problems[:min(len(problems), events.MaxProblems)], message
}

// appendDiff lists a difference. Once the budget is spent, it keeps one path of each object and no values.
func appendDiff(list []events.ObjectDiff, diff *events.ObjectDiff, budget *int) []events.ObjectDiff {
	if diff == nil || len(list) == maxListed {
		return list
	}
	brief := *diff
	brief.Fields = nil
	for _, field := range diff.Fields {
		*budget -= len(field.Path) + len(field.Hub) + len(field.Member)
		if *budget < 0 {
			brief.Fields = append(brief.Fields, events.FieldDiff{Path: field.Path})
			break
		}
		brief.Fields = append(brief.Fields, events.FieldDiff{Path: field.Path, Hub: field.Hub, Member: field.Member})
	}
	return append(list, brief)
}
