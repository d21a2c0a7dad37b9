// Package upgrade decides when clusters themselves are upgraded. It creates
// Rollouts when release channels move, takes each through its sequence's stages,
// orders attempts from agents, and judges them by what the clusters report.
//
// Its key is a sequence's name, so that one decision sees all the rollouts that
// could want the same cluster.
package upgrade

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
	"github.com/pennant-fleet/pennant/services/upgrade/facts"
	"github.com/pennant-fleet/pennant/services/upgrade/sequence"
)

// What a sequence's spec leaves unset.
const (
	defaultForceAfter = 30 * 24 * time.Hour
	defaultTimeout    = 12 * time.Hour
	defaultRetryAfter = 10 * time.Minute
)

// Decider is the upgrade service.
var Decider = decide.Decider{Name: "upgrade", All: all, Keys: keys, Decide: decideSequence, About: events.SequenceKey}

// Probes lists the metric gates that upgrades wait on.
func Probes(s *state.State) (probes []stage.Probe) {
	for _, name := range state.SortedKeys(facts.Of(s).ByName) {
		u := facts.Of(s).ByName[name]
		if spec, at := facts.Sequence(s, u.Sequence), u.Progress.Current(); u.End == "" && spec != nil && at < len(spec.Stages) {
			probes = append(probes, u.Progress.Probes(events.UpgradeKey(name), u.UID, spec.Stages[at].MetricGates)...)
		}
	}
	return probes
}

// all includes deleted sequences that still have rollouts or attempts to end.
func all(s *state.State) (names []string) {
	for _, key := range s.OfKind(facts.SequenceKind) {
		names = append(names, key.Name())
	}
	for _, u := range facts.Of(s).ByName {
		if u.End == "" {
			names = append(names, u.Sequence)
		}
	}
	for _, a := range facts.Of(s).Attempts {
		names = append(names, a.Sequence)
	}
	return names
}

func keys(s *state.State, change *state.Change) (names []string) {
	wide := window.Changed(change)
	for _, e := range change.Events {
		switch d := e.Data.(type) {
		case *events.UpgradeCreated, *events.UpgradeProgressed, *events.UpgradesOrdered:
			if e.Author == "" {
				names = append(names, e.Subject)
			}
		case *events.UpgradesReported:
			names = append(names, concerned(s, d.Scope().Clusters)...)
		case *events.UpgradesEnded:
			names = append(append(names, e.Subject), concerned(s, d.Clusters)...)
		case *events.MetricMeasured:
			wide = wide || d.Owner.GroupKind() == facts.UpgradeKind
		case *events.ProcessAnnounced, *events.ProcessRetired:
			wide = true
		}
	}
	for _, o := range change.Objects {
		_, isCluster := o.Key.Cluster()
		wide = wide || o.Old != o.New && (isCluster || o.Key.Group() == pennant.Group)
	}
	for _, aspect := range change.Clusters {
		// The cluster may be the one that upgrades another sequence's.
		wide = wide || aspect.Has(state.LivenessChanged)
	}
	if wide {
		return append(names, all(s)...)
	}
	return append(names, concerned(s, state.SortedKeys(change.Clusters))...)
}

// concerned returns the sequences that have the clusters, or attempts on them.
func concerned(s *state.State, clusters []string) (names []string) {
	fleets := map[string]bool{}
	for _, name := range clusters {
		if a := facts.Of(s).Attempts[name]; a != nil {
			names = append(names, a.Sequence)
		}
		if c := s.Clusters[name]; c != nil && c.Labels[pennant.FleetLabel] != "" {
			fleets[c.Labels[pennant.FleetLabel]] = true
		}
	}
	for fleet := range fleets {
		for _, key := range s.OfKind(facts.SequenceKind) {
			if sequence.StageWith(facts.Sequence(s, key.Name()), fleet) >= 0 {
				names = append(names, key.Name())
			}
		}
	}
	return names
}

// round is one decision about one sequence.
type round struct {
	decide.Result
	s    *state.State
	now  time.Time
	name string
	// spec is nil if the sequence does not exist, or only finalizers hold it.
	spec     *pennant.SequenceSpec
	clusters []*state.Cluster
	active   []*facts.Upgrade
	// contested, unless nil, keeps anything from starting.
	contested error

	// These are set only if a rollout is active.
	stageOf         map[string]int
	calendar, later *window.Calendar
	// ordered holds the clusters that this decision has started.
	ordered map[string]bool
}

// decideSequence takes one kind of step at a time, since each changes what the next sees.
func decideSequence(s *state.State, name string, now time.Time) decide.Result {
	r := &round{s: s, now: now, name: name, active: facts.Of(s).Active(name)}
	if o := s.Objects[events.SequenceKey(name)]; o != nil && !o.Deleting {
		r.spec = facts.Sequence(s, name)
		r.clusters, r.contested = sequence.Clusters(s, r.spec), sequence.Contested(s, name)
	}
	for _, step := range []func(){r.endAttempts, r.followChannels, r.advanceAll} {
		step()
		if len(r.Events) > 0 {
			break
		}
	}
	return r.Result
}
