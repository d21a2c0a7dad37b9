package rollout

import (
	"reflect"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// WritesMore reports whether a change of settings lets an agent write anything
// that it would not have written before.
func WritesMore(from, to events.Settings) bool { return !state.SameSettings(restrict(from, to), to) }

// restrict returns as much of the wanted settings as lets an agent write no more
// than it may now. A field of the apply strategy that is not named here keeps its
// present value, so a new one passes the gates unless it is shown to be harmless.
func restrict(present, wanted events.Settings) events.Settings {
	have, want := present.Apply, wanted.Apply
	if want.Type == placement.ReportDiff {
		return wanted
	}
	result := wanted
	result.Apply = have
	if have.Type == placement.ReportDiff {
		return result
	}
	r := &result.Apply
	if forces(have) || !forces(want) {
		r.Type, r.ServerSideApplyConfig = want.Type, want.ServerSideApplyConfig
	}
	if repairs(have) || !repairs(want) {
		r.WhenToApply = want.WhenToApply
	}
	if adopts(have) >= adopts(want) {
		r.WhenToTakeOver = want.WhenToTakeOver
	}
	r.AllowCoOwnership = have.AllowCoOwnership && want.AllowCoOwnership
	r.OwnAdopted = have.OwnAdopted && want.OwnAdopted
	if !comparisonWritesMore(*r, want.ComparisonOption) {
		r.ComparisonOption = want.ComparisonOption
	}
	r.IgnoreRules = slices.Clone(want.IgnoreRules)
	for _, rule := range have.IgnoreRules {
		if !slices.ContainsFunc(want.IgnoreRules, func(other placement.IgnoreRule) bool { return covers(other, rule) }) {
			r.IgnoreRules = append(r.IgnoreRules, rule)
		}
	}
	r.HealthRules = want.HealthRules
	return result
}

// forces reports whether the agent takes fields away from other managers.
func forces(s placement.ApplyStrategy) bool {
	return s.Type != placement.ServerSideApply || s.ServerSideApplyConfig != nil && s.ServerSideApplyConfig.Force
}

func repairs(s placement.ApplyStrategy) bool { return s.WhenToApply != placement.ApplyIfNotDrifted }

// adopts ranks how readily existing objects are taken over.
func adopts(s placement.ApplyStrategy) int {
	switch s.WhenToTakeOver {
	case placement.TakeOverNever:
		return 0
	case placement.TakeOverIfNoDiff:
		return 1
	}
	return 2
}

// comparisonWritesMore judges a change of comparison. A full one finds more
// differences. The agent then repairs more, or else leaves more objects alone.
func comparisonWritesMore(s placement.ApplyStrategy, to placement.ComparisonOption) bool {
	was, is := s.ComparisonOption == placement.FullComparison, to == placement.FullComparison
	return is && !was && repairs(s) || was && !is && (!repairs(s) || s.WhenToTakeOver == placement.TakeOverIfNoDiff)
}

// covers reports whether a rule ignores every field that another does.
func covers(rule, other placement.IgnoreRule) bool {
	missing := slices.ContainsFunc(other.Paths, func(path string) bool { return !slices.Contains(rule.Paths, path) })
	rule.Paths, other.Paths = nil, nil
	return !missing && reflect.DeepEqual(rule, other)
}
