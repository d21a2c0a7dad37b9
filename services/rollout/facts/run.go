package facts

import (
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
)

// maxFleetChanges bounds what a run remembers; the log has them all.
const maxFleetChanges = 100

// Run is a staged run of either scope.
type Run struct {
	Key       events.Key
	UID       string
	Placement events.PlacementID
	Created   time.Time
	// Made is set if the hub made the run, and will remove it.
	Made bool `json:",omitempty"`
	// PlacementUID is empty until the run is bound to one incarnation of the placement.
	PlacementUID string `json:",omitempty"`

	// Strategy is nil until the run is initialized, and never changes.
	Strategy    *placement.StagedStrategySpec `json:",omitempty"`
	Initialized time.Time                     `json:",omitzero"`
	Revision    int
	// Edition is the placement's Edition when the run was initialized. Policy and Apply
	// follow the placement until the run ends.
	Edition uint64
	Policy  RunPolicy
	Apply   placement.ApplyStrategy `json:",omitzero"`
	// Settings are the placement's at initialization, and the most that the run
	// lets an agent write. A run from feature level 1 has none.
	Settings *events.Settings `json:",omitempty"`

	// Assigned is set once clusters have first been put in stages.
	Assigned bool                    `json:",omitempty"`
	Members  map[string]*RunMember   `json:",omitempty"`
	Changes  []placement.FleetChange `json:",omitempty"`
	// Overrides are those in force when the run first assigned clusters. Only these have
	// passed the run's gates.
	Overrides []*state.Override `json:",omitempty"`
	// OverridesChanged is a copy of Placement.OverridesChanged from the run's first
	// assignment. The rollout service compares the two to notice a later edit of
	// overrides.
	OverridesChanged uint64 `json:",omitempty"`
	// Authors are the users whose change the run carries, sorted, if its strategy keeps them from approving.
	Authors []string `json:",omitempty"`
	// Carries is the event up to which the run has all that Rollout.Authors wrote, or 0.
	Carries uint64 `json:",omitempty"`
	// Removed lists the clusters that were withdrawn from during the run.
	Removed []string `json:",omitempty"`

	// Begun is the event that made it the active run, and Moved its last step.
	Begun    uint64         `json:",omitempty"`
	Moved    time.Time      `json:",omitzero"`
	Progress stage.Progress `json:",omitempty"`
	// Requests holds the approval requests that the run has made.
	Requests map[events.Key]*Approvable `json:",omitempty"`
	// Waived says who completed a stage by hand.
	Waived map[int]Act `json:",omitempty"`
	Stuck  bool        `json:",omitempty"`

	Result  events.RunResult `json:",omitempty"`
	Message string           `json:",omitempty"`
	Ended   time.Time        `json:",omitzero"`
}

// RunPolicy tells an edit of a placement's policy from a change in the fleet.
type RunPolicy struct {
	Index int
	// Wanted is -1 for PickAll.
	Wanted int
}

// PolicyOf returns a placement's present RunPolicy.
func PolicyOf(p *state.Placement) RunPolicy {
	wanted, bounded := p.Spec.Policy.Wanted()
	if !bounded {
		wanted = -1
	}
	return RunPolicy{Index: p.Schedule.PolicyIndex, Wanted: wanted}
}

// RunMember is one cluster in a run. There is one for every pair, so it is small.
type RunMember struct {
	Stage   int           `json:"s"`
	Variant events.Digest `json:"v,omitempty"`
	// Started and Done are Unix times, or 0.
	Started int64 `json:"b,omitempty"`
	Done    int64 `json:"d,omitempty"`
}

// StagedKey returns the key of a strategy, a run or an approval request, given
// its namespaced kind.
func StagedKey(kind, namespace, name string) events.Key {
	return events.NewKey(placement.Group, placement.ScopedKind(kind, namespace), namespace, name)
}

// IsStaged reports whether a key is of a namespaced kind or of its twin.
func IsStaged(key events.Key, kind string) bool {
	return key.Group() == placement.Group && key.Kind() == placement.ScopedKind(kind, key.Namespace())
}

// Ref names the run in an event.
func (run *Run) Ref() events.RunRef {
	return events.RunRef{Placement: run.Placement, Run: run.Key, UID: run.UID}
}

// RunSpec returns a run's spec.
func RunSpec(s *state.State, run *Run) *placement.RunSpec {
	return &state.Decode[placement.StagedUpdateRun](s.Objects[run.Key]).Spec
}

// placementOf returns the placement to which a run is bound, if that still exists.
func placementOf(s *state.State, run *Run) *state.Placement {
	if p := s.Placements[run.Placement]; p != nil && p.UID == run.PlacementUID {
		return p
	}
	return nil
}

func runChanged(s *state.Folding, run *Run) {
	s.Touch(run.Key)
	if s.Placements[run.Placement] != nil {
		s.Changed(s.Placements[run.Placement], state.RolloutChanged)
	}
}

func (v *Rollouts) runWritten(s *state.Folding, change state.ObjectChange) {
	run := v.Runs[change.Key]
	if run != nil && (change.New == nil || change.New.UID != run.UID) {
		v.removeRun(s, run)
		run = nil
	}
	if change.New == nil {
		return
	}
	if run == nil {
		run = v.addRun(s, change.New)
	} else if p := placementOf(s.State, run); p != nil {
		s.CloseGate(p) // The run may have been stopped.
	}
	runChanged(s, run)
}

func (v *Rollouts) addRun(s *state.Folding, o *state.Object) *Run {
	id := events.NewPlacementID(o.Key.Namespace(), state.Decode[placement.StagedUpdateRun](o).Spec.PlacementName)
	run := &Run{Key: o.Key, UID: o.UID, Placement: id, Created: s.Event.Time}
	state.Put(&v.Runs, run.Key, run)
	state.Put(&v.RunsOf, id, append(v.RunsOf[id], run.Key))
	return run
}

// removeRun takes a run's requests with it, and leaves the clusters as they are.
func (v *Rollouts) removeRun(s *state.Folding, run *Run) {
	for _, key := range state.SortedKeys(run.Requests) {
		s.DeleteObject(key)
	}
	if p := placementOf(s.State, run); p != nil {
		s.CloseGate(p)
		v.of(p).letGo(s, p, run.Key)
	}
	delete(v.Runs, run.Key)
	removeFrom(v.RunsOf, run.Placement, run.Key)
	runChanged(s, run)
}

// letGo ends a run's hold on a placement.
func (r *Rollout) letGo(s *state.Folding, p *state.Placement, run events.Key) {
	s.Unpin(p, string(run))
	if r.Active == run {
		r.Active = ""
	}
	if r.Last == run {
		r.Last = ""
	}
}

func (v *Rollouts) foldRun(s *state.Folding, e *events.Event) {
	switch d := e.Data.(type) {
	case *events.RunCreated:
		s.Decision(d.PlacementRef, func(p *state.Placement) bool { return v.create(s, p, d) })
	case *events.RunInitialized:
		v.onRun(s, d.RunRef, func(run *Run) bool { return v.initialize(s, run, d) })
	case *events.RunAssigned:
		v.onLiveRun(s, d.RunRef, func(p *state.Placement, run *Run) bool { return run.assign(s, p, v.of(p), d) })
	case *events.RunBegun:
		v.onLiveRun(s, d.RunRef, func(p *state.Placement, run *Run) bool { return v.begin(s, p, run) })
	case *events.RunAdvanced:
		v.onLiveRun(s, d.RunRef, func(p *state.Placement, run *Run) bool { return run.advance(s, p, d.Transitions...) })
	case *events.RunStuck:
		v.onLiveRun(s, d.RunRef, func(_ *state.Placement, run *Run) bool {
			run.Stuck, run.Moved = len(d.Clusters) > 0, e.Time
			return true
		})
	case *events.RunEnded:
		v.onRun(s, d.RunRef, func(run *Run) bool { return v.end(s, run, d.Result, d.Message) })
	case *events.RunsRemoved:
		for _, key := range d.Runs {
			if run := v.Runs[key]; run != nil && run.Made {
				s.DeleteObject(key)
				v.removeRun(s, run)
			}
		}
	case *events.StageApproved:
		v.onLiveRun(s, d.RunRef, func(_ *state.Placement, run *Run) bool { return run.approve(s, d.Request) })
	case *events.StageWaived:
		v.onLiveRun(s, d.RunRef, func(p *state.Placement, run *Run) bool { return run.waive(s, p, d) })
	case *events.MetricMeasured:
		if IsStaged(d.Owner, placement.KindStagedRun) {
			ref := events.RunRef{Run: d.Owner, UID: d.UID}
			v.onLiveRun(s, ref, func(_ *state.Placement, run *Run) bool { return run.Progress.Measure(d, e.Time) })
		}
	}
}

// onRun folds an event about a run, or drops it if apply finds it out of date.
func (v *Rollouts) onRun(s *state.Folding, ref events.RunRef, apply func(*Run) bool) {
	if run := v.Runs[ref.Run]; run != nil && run.UID == ref.UID && apply(run) {
		runChanged(s, run)
	} else {
		s.Drop()
	}
}

// onLiveRun is onRun for a run that is initialized and can still move clusters.
func (v *Rollouts) onLiveRun(s *state.Folding, ref events.RunRef, apply func(*state.Placement, *Run) bool) {
	v.onRun(s, ref, func(run *Run) bool {
		p := placementOf(s.State, run)
		return p != nil && run.Strategy != nil && (run.Result == "" || v.of(p).Last == run.Key) && apply(p, run)
	})
}

func (v *Rollouts) create(s *state.Folding, p *state.Placement, d *events.RunCreated) bool {
	if s.Objects[d.Run] != nil {
		return false
	}
	run := placement.StagedUpdateRun{
		Spec: placement.RunSpec{PlacementName: p.ID.Name(), StagedRolloutStrategyName: d.Strategy, State: placement.StateRun},
	}
	run.TypeMeta, run.ObjectMeta = madeMeta(s, d.Run, map[string]string{placement.LabelPlacement: p.ID.Name()})
	r := v.of(p)
	r.Made++
	if d.Revision != nil {
		// Only an undo names a revision.
		run.Spec.ResourceSnapshotIndex = strconv.Itoa(*d.Revision)
		s.CloseGate(p)
		if to := p.Revision(*d.Revision); to != nil {
			r.noteUndone(s, p, p.Newest(), to)
		}
	} else {
		r.AutoRun = r.Mark(p)
	}
	made := v.addRun(s, makeObject(s, d.Run, run))
	made.Made, made.PlacementUID = true, p.UID
	runChanged(s, made)
	return true
}

func (v *Rollouts) initialize(s *state.Folding, run *Run, d *events.RunInitialized) bool {
	p := s.Placements[run.Placement]
	if p == nil || p.UID != d.PlacementUID || run.Strategy != nil || run.Result != "" {
		return false
	}
	if revision := p.Revision(d.Revision); revision == nil || revision.Digest != d.Digest {
		return false
	}
	run.PlacementUID, run.Strategy, run.Initialized = p.UID, new(d.Strategy), s.Event.Time
	run.Revision, run.Edition = d.Revision, v.of(p).Edition
	if s.Features.Level() > 1 {
		run.Settings = new(p.WantedSettings())
	}
	if run.Made && RunSpec(s.State, run).ResourceSnapshotIndex == "" && p.Newest().Index == d.Revision && p.OverridesChanged <= s.Event.Basis.Seq {
		// The run includes the edits made while it waited, so they must not start another
		// automatic run.
		v.of(p).AutoRun = v.of(p).Mark(p)
	}
	run.follow(s, p)
	run.pin(s, p)
	return true
}

func (run *Run) follow(s *state.Folding, p *state.Placement) {
	if run.Result == "" {
		run.Moved, run.Policy, run.Apply = s.Event.Time, PolicyOf(p), p.WantedSettings().Apply
		if run.Settings != nil {
			run.Apply = run.Settings.Apply
		}
	}
}

// pin keeps the run's variants, and its revision rendered for clusters that join.
func (run *Run) pin(s *state.Folding, p *state.Placement) {
	variants := map[events.Digest]struct{}{}
	for _, member := range run.Members {
		if member.Variant != "" {
			variants[member.Variant] = struct{}{}
		}
	}
	s.Pin(p, string(run.Key), state.Pin{Revision: run.Revision, Render: true, Variants: state.SortedKeys(variants)})
}

func (v *Rollouts) begin(s *state.Folding, p *state.Placement, run *Run) bool {
	r := v.of(p)
	if run.Begun != 0 || r.Active != "" {
		return false
	}
	r.Active, run.Begun = run.Key, s.Event.Seq
	r.endRollback(s, p)
	if r.Undone != nil && r.Undone.To != run.Revision {
		r.forgetUndone(s, p)
	}
	run.follow(s, p)
	return true
}

func (v *Rollouts) end(s *state.Folding, run *Run, result events.RunResult, message string) bool {
	if run.Result != "" {
		return false
	}
	p := placementOf(s.State, run)
	if p != nil {
		run.follow(s, p)
	}
	run.Result, run.Message, run.Ended, run.Stuck = result, message, s.Event.Time, false
	s.Touch(run.Key)
	if p != nil && result == events.RunSucceeded {
		r := v.of(p)
		r.letGo(s, p, r.Last)
		r.Active, r.Last = "", run.Key
		r.setGood(s, p, run.Revision)
		r.forgetAuthors(run)
		return true
	}
	if p != nil {
		v.of(p).letGo(s, p, run.Key)
	}
	// Nobody should be asked to approve what can no longer happen.
	for _, key := range state.SortedKeys(run.Requests) {
		if !run.Approval(key).Given() {
			delete(run.Requests, key)
			s.DeleteObject(key)
		}
	}
	return true
}

func metaTime(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }
