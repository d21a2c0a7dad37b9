package scheduler

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/gates/stopwatch"
)

// moveUnavailable lets go of the replicas that have stayed unavailable on a cluster, if the
// policy asks. They move only if the fault is the cluster's: the same revision works on another, or
// they lack a node and will go where there is room.
func (sp *split) moveUnavailable() {
	move := sp.policy.Replicas.MoveUnavailable
	if move == nil || sp.before == nil || sp.before.Replicas() != sp.w.Replicas() {
		return
	}
	// proven holds the revisions whose replicas are ready on some cluster.
	proven := map[int]bool{}
	for _, s := range sp.slots {
		if sp.p.Sent(s.Name, sp.before) > 0 && sp.rollout.Ready(s.Cluster, s.target, sp.w.Key) {
			proven[sp.p.Variants[s.target.Variant].Revision] = true
		}
	}
	for i := range sp.slots {
		s := &sp.slots[i]
		problem, found := sp.lastingProblem(*s, time.Duration(move.AfterSeconds)*time.Second)
		if found && problem.Available < s.had && (proven[sp.p.Variants[s.target.Variant].Revision] || problem.Unschedulable && sp.policy.CountsRoom()) {
			s.keeps = min(s.keeps, problem.Available)
			s.bar()
		}
	}
}

// lastingProblem returns what a cluster reports of the workload, if it has been unavailable there for some time.
func (sp *split) lastingProblem(s slot, after time.Duration) (problem events.Problem, found bool) {
	fault, faulty := sp.rollout.HealthOn(s.Name).Faults[sp.w.Key]
	if !faulty || !s.Reachable() || s.target.Outcome == nil || sp.p.Sent(s.Name, sp.before) == 0 {
		return problem, false
	}
	own := sp.p.Dividing.Find(sp.p.Variants[s.target.Variant].Revision, sp.w.Key)
	i := slices.IndexFunc(s.target.Outcome.Problems, func(p events.Problem) bool { return p.Key == sp.w.Key })
	if i < 0 || own == nil || own.Replicas() != sp.w.Replicas() {
		return problem, false
	}
	// A new release may be the fix, and a hub that was away first hears from the member.
	due := display.Later(display.Later(fault.Since, s.target.ReleasedAt).Add(after), sp.s.Listening.Add(stopwatch.ReconnectGrace))
	if due.After(sp.now) {
		sp.result.WakeBy(due)
		return problem, false
	}
	return s.target.Outcome.Problems[i], true
}
