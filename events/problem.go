package events

// MaxProblems is how many problems an outcome lists at most.
const MaxProblems = 100

// ReasonFailed is the reason of an object that is applied, and for which waiting has not helped or will not.
const ReasonFailed = "Failed"

// Phase returns the phase that the problem would cause if it were the only one.
func (p Problem) Phase() Phase {
	switch {
	case !p.Applied:
		return PhaseApplyFailed
	case p.Reason == ReasonFailed:
		return PhaseDegraded
	}
	return PhaseApplied
}
