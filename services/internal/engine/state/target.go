package state

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// Target is one placement on one cluster. Clusters share it, and it never changes.
type Target struct {
	Score  events.Score `json:",omitzero"`
	Picked time.Time
	// Dropped is set when the scheduler has let the cluster go and the rollout
	// has yet to withdraw from it.
	Dropped events.DropReason `json:",omitempty"`

	// Release is the event that last released to the cluster, or 0.
	Release    uint64        `json:",omitempty"`
	ReleasedAt time.Time     `json:",omitzero"`
	Variant    events.Digest `json:",omitempty"`
	// Sized is that variant with the cluster's shares, if replicas are divided. Resized is the last
	// release that changed nothing else. Grown holds how many replicas the last release added to
	// each workload, with those of earlier ones that went unreported; read it with Growth.
	Sized   events.Digest         `json:",omitempty"`
	Resized uint64                `json:",omitempty"`
	Grown   *map[events.Key]int32 `json:",omitempty"`
	// Interim is set while the cluster has settings that let it write less than the placement's.
	Interim *events.Settings `json:",omitempty"`
	// NoOverwrite is set if the release adopts only objects that do not differ.
	NoOverwrite bool `json:",omitempty"`
	// Overwrote is the last release that may have changed more than its manifests show:
	// it ended interim settings, or followed a deletion that the cluster never heard of.
	Overwrote uint64 `json:",omitempty"`

	// Outcome is the member's report on that very release, or nil.
	Outcome *events.Outcome `json:",omitempty"`
	// Since is when the outcome's phase began.
	Since time.Time `json:",omitzero"`
}

// Scheduled reports whether the scheduler wants the cluster.
func (t *Target) Scheduled() bool { return t.Dropped == "" }

// Released reports whether anything has been sent to the cluster.
func (t *Target) Released() bool { return t.Release != 0 }

// Growth returns Grown, which is a pointer only so that targets can be compared.
func (t *Target) Growth() map[events.Key]int32 {
	if t.Grown == nil {
		return nil
	}
	return *t.Grown
}

// Phase returns the member's last word on the current release, if any.
func (t *Target) Phase() events.Phase {
	if t.Outcome == nil {
		return ""
	}
	return t.Outcome.Phase
}

// Leftover is a withdrawal that a member has not finished.
type Leftover struct {
	// Release is the event that withdrew.
	Release uint64
	Time    time.Time
	Abandon bool `json:",omitempty"`
	// Deferred is set while the withdrawal waits for a window, and has not been sent.
	Deferred bool            `json:",omitempty"`
	Outcome  *events.Outcome `json:",omitempty"`
}

func (s *Folding) release(p *Placement, d *events.Released) bool {
	// A release made with older settings is dropped: it could make members write what the
	// spec now only compares.
	if !SameSettings(d.Settings, p.WantedSettings()) || s.GateClosedSinceBasis(p, d.Clusters()...) {
		return false
	}
	for _, variant := range d.Variants {
		if p.Variants[variant.ID] == nil {
			return false
		}
	}
	interim := interimSettings(d)
	if p.SettingsPending() {
		s.changeSettings(p, &d.Settings, interim)
	}
	p.Settings = &d.Settings
	sizer := &sizer{s: s, p: p}
	for _, released := range d.Variants {
		variant := p.Variants[released.ID]
		p.Revision(variant.Revision).Used = true
		sized := sizer.variant(variant.ID, released.Sizes)
		for _, name := range released.Clusters {
			if before := p.Targets[name]; before != nil && before.Scheduled() {
				target := s.released(p, name, variant.ID)
				target.Sized, target.Grown = sized, sizer.growth(name, sized)
				if target.Interim != nil && interim[name] == nil || s.Deferred(p.ID, name) {
					target.Overwrote = s.Event.Seq
				}
				target.Interim, target.NoOverwrite = interim[name], released.NoOverwrite
				s.setTarget(p, name, target)
				// The release overtakes a withdrawal that is still under way.
				if s.Leftovers[p.ID][name] != nil {
					s.removeLeftover(p.ID, name)
					s.Touch(events.ClusterKey(name))
				}
			}
		}
	}
	sizer.finish()
	s.Changed(p, RolloutChanged)
	return true
}

// released notes a release to a cluster, and returns the target for the caller to set.
func (s *Folding) released(p *Placement, cluster string, variant events.Digest) Target {
	s.deliveryChanged(p, cluster)
	target := *p.Targets[cluster]
	if target.Outcome.Lingering() {
		s.Touch(events.ClusterKey(cluster))
	}
	target.Release, target.ReleasedAt, target.Variant = s.Event.Seq, s.Event.Time, variant
	target.Outcome, target.Since = nil, time.Time{}
	return target
}

func (s *Folding) withdrawUnscheduled(p *Placement, clusters []string) bool {
	if s.GateClosedSinceBasis(p, clusters...) {
		return false
	}
	for _, name := range clusters {
		// The scheduler may have picked the cluster again since.
		if target := p.Targets[name]; target != nil && !target.Scheduled() {
			s.Withdraw(p, name)
		}
	}
	s.Changed(p, RolloutChanged|ScheduleChanged)
	return true
}

// Withdraw removes a target and tells the member to let go of what it got.
func (s *Folding) Withdraw(p *Placement, cluster string) {
	deleted, strategy := s.Objects[p.key] == nil, p.Spec.Strategy.DeleteStrategy
	// The strategy is for deleting the placement. An eviction must still evict.
	abandon := deleted && strategy != nil && strategy.PropagationPolicy == placement.Abandon
	if p.Targets[cluster].Released() || abandon && s.Deferred(p.ID, cluster) {
		leftover := &Leftover{Release: s.Event.Seq, Time: s.Event.Time, Abandon: abandon, Deferred: deleted && !abandon && s.defersDeletions()}
		if !leftover.Deferred {
			s.deliveryChanged(p, cluster)
		}
		if s.Leftovers[p.ID] == nil {
			s.Leftovers[p.ID] = map[string]*Leftover{}
		}
		s.Leftovers[p.ID][cluster] = leftover
		s.Touch(events.ClusterKey(cluster))
	}
	s.removeTarget(p, cluster)
}

func (s *State) removeLeftover(id events.PlacementID, cluster string) {
	delete(s.Leftovers[id], cluster)
	if len(s.Leftovers[id]) == 0 {
		delete(s.Leftovers, id)
	}
	if p := s.Placements[id]; p == nil || p.Targets[cluster] == nil {
		s.onCluster.remove(cluster, id)
	}
}

// allWell is the outcome of most targets.
var allWell = &events.Outcome{Phase: events.PhaseAvailable}

func shareOutcome(o *events.Outcome) *events.Outcome {
	if o.Phase == allWell.Phase && o.Bare() {
		return allWell
	}
	return o
}

func (s *Folding) progress(d *events.Progressed) {
	for i := range d.Entries {
		entry := &d.Entries[i]
		p := s.Placements[entry.Placement]
		// A copy, so that the state does not keep the whole event alive.
		outcome, counted := shareOutcome(new(entry.Outcome)), false
		for _, name := range entry.Clusters {
			counted = s.progressOn(p, entry, name, outcome) || counted
		}
		if counted && p != nil {
			s.Changed(p, ProgressChanged)
		}
	}
}

// progressOn reports whether the outcome was about the cluster's current
// release or withdrawal. p is nil for a deleted placement.
func (s *Folding) progressOn(p *Placement, entry *events.Progress, cluster string, outcome *events.Outcome) bool {
	if leftover := s.Leftovers[entry.Placement][cluster]; leftover != nil && !leftover.Deferred && leftover.Release == entry.Release {
		leftover.Outcome = outcome
		if outcome.Phase == events.PhaseRemoved {
			s.removeLeftover(entry.Placement, cluster)
		}
		s.Touch(events.ClusterKey(cluster))
		return true
	}
	if p == nil {
		return false
	}
	target := p.Targets[cluster]
	if target == nil || !target.Released() || target.Release != entry.Release {
		return false
	}
	reported := *target
	reported.Outcome = outcome
	if target.Phase() != outcome.Phase {
		reported.Since = s.Event.Time
	}
	if target.Outcome.Lingering() || outcome.Lingering() {
		s.Touch(events.ClusterKey(cluster))
	}
	s.setTarget(p, cluster, reported)
	return true
}

// Up reports whether the member has done all that its release asks.
func (t *Target) Up() bool {
	return t.Phase() == events.PhaseAvailable || t.Phase() == events.PhaseDiffReported
}
