package facts

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
)

// Approvable is the gate behind an approval request.
type Approvable struct {
	Stage int
	After bool `json:",omitempty"`
}

// RequestKey returns the key of the request for the approval before or after a stage.
func (run *Run) RequestKey(gate Approvable) events.Key {
	name := run.Key.Name() + "-" + gate.When() + "-" + run.Strategy.Stages[gate.Stage].Name
	return StagedKey(placement.KindApprovalRequest, run.Key.Namespace(), name)
}

// When is "before" or "after".
func (a Approvable) When() string {
	if a.After {
		return "after"
	}
	return "before"
}

// Approval returns the approval of one of the run's requests, if it has one.
func (run *Run) Approval(request events.Key) stage.Approval {
	switch gate := run.Requests[request]; {
	case gate == nil:
		return stage.Approval{}
	case gate.After:
		return run.Progress.At(gate.Stage).After
	default:
		return run.Progress.At(gate.Stage).Before
	}
}

// RunOfRequest returns the run that made an approval request, or nil.
func (v *Rollouts) RunOfRequest(o *state.Object) *Run {
	name := state.Decode[placement.ApprovalRequest](o).Spec.ParentStageRollout
	if run := v.Runs[StagedKey(placement.KindStagedRun, o.Key.Namespace(), name)]; run != nil && run.Requests[o.Key] != nil {
		return run
	}
	return nil
}

func (run *Run) assign(s *state.Folding, p *state.Placement, r *Rollout, d *events.RunAssigned) bool {
	for _, group := range d.Groups {
		if group.Variant != "" && p.Variants[group.Variant] == nil {
			return false
		}
	}
	if !run.Assigned {
		if p.OverridesChanged > s.Event.Basis.Seq {
			return false
		}
		run.Overrides, run.OverridesChanged = s.OverridesOf(p), p.OverridesChanged
		r.takeAuthors(s, p, run)
	}
	for _, name := range d.Dropped {
		delete(run.Members, name)
		run.noteChange(s, name, "Dropped", "")
	}
	for _, group := range d.Groups {
		for _, name := range group.Clusters {
			run.place(s, name, group)
		}
	}
	run.Assigned, run.Changes = true, state.LastOf(run.Changes, maxFleetChanges)
	run.follow(s, p)
	run.pin(s, p)
	return true
}

func (run *Run) place(s *state.Folding, cluster string, group events.RunGroup) {
	member := run.Members[cluster]
	switch {
	case group.Stage == events.NoStage && (member == nil || member.Stage != group.Stage):
		run.noteChange(s, cluster, "LeftOut", "")
	case member == nil && run.Assigned:
		run.noteChange(s, cluster, "TakenIn", group.Name)
	case member != nil && member.Stage != group.Stage:
		run.noteChange(s, cluster, "Moved", group.Name)
	}
	if member == nil {
		if c := s.Clusters[cluster]; c != nil {
			cluster = c.Name // one copy of each name
		}
		member = &RunMember{}
		state.Put(&run.Members, cluster, member)
	}
	member.Stage, member.Variant = group.Stage, group.Variant
}

func (run *Run) noteChange(s *state.Folding, cluster, change, stage string) {
	run.Changes = append(run.Changes, placement.FleetChange{ClusterName: cluster, Change: change, StageName: stage, Time: metaTime(s.Event.Time)})
}

// noteMember records in a placement's live runs how far a cluster has come.
func (v *Rollouts) noteMember(s *state.Folding, p *state.Placement, cluster string) {
	r := v.of(p)
	for _, key := range [...]events.Key{r.Active, r.Last} {
		if run := v.Runs[key]; run != nil {
			run.noteMember(s, p, cluster)
		}
	}
}

func (run *Run) noteMember(s *state.Folding, p *state.Placement, cluster string) {
	member, t := run.Members[cluster], p.Targets[cluster]
	if member == nil || member.Done != 0 || t == nil || !t.Released() || t.Variant != member.Variant {
		return
	}
	if t.Interim != nil && run.Settings != nil && !state.SameSettings(*t.Interim, *run.Settings) {
		return
	}
	if record := run.Progress.At(member.Stage); record.Started.IsZero() && record.Completed.IsZero() {
		return
	}
	if member.Started == 0 {
		member.Started = s.Event.Time.Unix()
	}
	if t.Up() {
		member.Done = s.Event.Time.Unix()
	}
	s.Touch(run.Key)
}

func (run *Run) advance(s *state.Folding, p *state.Placement, transitions ...events.StageTransition) bool {
	run.Progress.Apply(s.Event.Time, transitions...)
	run.follow(s, p)
	for _, t := range transitions {
		switch {
		case t.Stage >= len(run.Strategy.Stages):
		case t.Step == events.StageAsked:
			run.ask(s, Approvable{Stage: t.Stage})
		case t.Step == events.StageStarted:
			// Some clusters may have the revision already.
			for name := range run.Members {
				run.noteMember(s, p, name)
			}
		case t.Step == events.StageUpdated && placement.FindTask(run.Strategy.Stages[t.Stage].AfterStageTasks, placement.Approval) != nil:
			run.ask(s, Approvable{Stage: t.Stage, After: true})
		}
	}
	return true
}

func (run *Run) waive(s *state.Folding, p *state.Placement, d *events.StageWaived) bool {
	if d.Stage != run.Progress.Current() || d.Stage >= len(run.Strategy.Stages) {
		return false
	}
	state.Put(&run.Waived, d.Stage, Act{By: s.Event.Author, Time: s.Event.Time, Reason: d.Reason})
	if key := run.RequestKey(Approvable{Stage: d.Stage, After: true}); run.Requests[key] != nil && !run.Approval(key).Given() {
		delete(run.Requests, key)
		s.DeleteObject(key)
	}
	return run.advance(s, p, events.StageTransition{Stage: d.Stage, Step: events.StageCompleted})
}

// ask makes an approval request. It replaces any object of that name, so that
// nothing can be approved before it is asked for.
func (run *Run) ask(s *state.Folding, gate Approvable) {
	key, name := run.RequestKey(gate), run.Strategy.Stages[gate.Stage].Name
	request := placement.ApprovalRequest{Spec: placement.ApprovalSpec{ParentStageRollout: run.Key.Name(), TargetStage: name}}
	request.TypeMeta, request.ObjectMeta = madeMeta(s, key, map[string]string{
		placement.LabelTargetRun: run.Key.Name(), placement.LabelTargetStage: name,
		placement.LabelTaskType: gate.When() + "Stage", placement.LabelLatestApproval: "true",
	})
	s.DeleteObject(key)
	makeObject(s, key, request)
	state.Put(&run.Requests, key, &gate)
}

func (run *Run) approve(s *state.Folding, request events.Key) bool {
	gate := run.Requests[request]
	if gate == nil || run.Approval(request).Given() {
		return false
	}
	approval := stage.Approval{By: s.Event.Author, Time: s.Event.Time}
	if record := &run.Progress[gate.Stage]; gate.After {
		record.After = approval
	} else {
		record.Before = approval
	}
	s.Touch(request)
	return true
}

// requestWritten takes a user's Approved condition, and makes a pending request
// again that was deleted.
func (v *Rollouts) requestWritten(s *state.Folding, change state.ObjectChange) {
	if change.Old == nil {
		return
	}
	run := v.RunOfRequest(change.Old)
	if run == nil || run.Approval(change.Key).Given() {
		return
	}
	if change.New == nil {
		run.ask(s, *run.Requests[change.Key])
		return
	}
	approved := meta.FindStatusCondition(state.Decode[placement.ApprovalRequest](change.New).Status.Conditions, placement.ConditionApproved)
	if approved != nil && approved.Status == metav1.ConditionTrue &&
		(approved.ObservedGeneration == 0 || approved.ObservedGeneration == change.New.Generation) {
		run.approve(s, change.Key)
		runChanged(s, run)
	}
}

// madeMeta describes an object that the fold makes. Its UID derives from the event.
func madeMeta(s *state.Folding, key events.Key, labels map[string]string) (metav1.TypeMeta, metav1.ObjectMeta) {
	sum := string(events.Sum(fmt.Append(nil, s.Cursor.Hash, key)))
	return metav1.TypeMeta{APIVersion: placement.Group + "/" + placement.Version, Kind: key.Kind()},
		metav1.ObjectMeta{
			Name: key.Name(), Namespace: key.Namespace(), Labels: labels, Generation: 1, CreationTimestamp: metaTime(s.Event.Time),
			UID: types.UID(sum[:8] + "-" + sum[8:12] + "-" + sum[12:16] + "-" + sum[16:20] + "-" + sum[20:]),
		}
}

func makeObject(s *state.Folding, key events.Key, object any) *state.Object {
	// Neither can fail on one of our own types.
	doc, _ := json.Marshal(object)
	_ = s.PutObject(key, doc, nil)
	return s.Objects[key]
}
