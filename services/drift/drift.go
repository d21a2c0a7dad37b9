// Package drift turns the differences that agents observe into episodes, each
// with a beginning, a field manager and an end.
package drift

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/drift/facts"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// maxBatch is about how many bytes of differences one decision takes in.
const maxBatch = 256 << 10

// Decider is the drift service. Its keys are cluster names.
var Decider = decide.Decider{Name: "drift", All: all, Keys: keys, Decide: decideFor, About: events.ClusterKey}

func all(s *state.State) []string {
	return append(state.SortedKeys(facts.Of(s).Observed), state.SortedKeys(facts.Of(s).Open)...)
}

func keys(s *state.State, change *state.Change) (clusters []string) {
	for _, e := range change.Events {
		switch e.Data.(type) {
		case *events.DifferencesObserved, *events.DriftDetected, *events.DriftContested, *events.DriftResolved:
			clusters = append(clusters, e.Data.(events.Logged).Scope().Clusters...)
		}
	}
	// A release or a withdrawal may have taken a drifted object away.
	for cluster := range change.Streams {
		if len(facts.Of(s).Open[cluster]) > 0 {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}

// decision collects one cluster's news. An object is in it once, so the order of its three events is always right.
type decision struct {
	detected, contested, resolved []events.Drift
	through                       uint64
}

func decideFor(s *state.State, cluster string, _ time.Time) (result decide.Result) {
	var d decision
	open, seen, size := facts.Of(s).Open[cluster], map[events.Key]bool{}, 0
	for _, observed := range facts.Of(s).Observed[cluster] {
		key := observed.Object.Key
		if seen[key] || size > maxBatch {
			break
		}
		size += sizeOf(observed.Difference)
		seen[key], d.through, result.Cause = true, observed.Number, observed.Seq
		d.judge(observed.Difference, open[key])
	}
	if len(seen) == 0 {
		for _, key := range state.SortedKeys(open) {
			if s.ReleasedManifest(open[key].Placement, cluster, key) == nil {
				d.resolve(open[key].Placement, key, ending(open[key], events.ResolvedWithdrawn))
			}
		}
	}
	of := func(drifts []events.Drift) events.Drifts {
		return events.Drifts{Cluster: cluster, Drifts: drifts, Through: d.through}
	}
	if len(d.detected) > 0 {
		result.Events = append(result.Events, &events.DriftDetected{Drifts: of(d.detected)})
	}
	if len(d.contested) > 0 {
		result.Events = append(result.Events, &events.DriftContested{Drifts: of(d.contested)})
	}
	if len(d.resolved) > 0 {
		result.Events = append(result.Events, &events.DriftResolved{Drifts: of(d.resolved)})
	}
	return result
}

func sizeOf(d events.Difference) int {
	size := 200 + len(d.Object.Key)
	for _, field := range d.Object.Fields {
		size += len(field.Path) + len(field.Hub) + len(field.Member) + len(field.Value) + len(d.Writers[field.Path])
	}
	return size
}

// judge takes in one difference. open is the object's episode, or nil.
func (d *decision) judge(difference events.Difference, open *facts.Episode) {
	drift := events.Drift{Placement: difference.Placement, Object: difference.Object, Manager: difference.Manager, DriftDetail: difference.DriftDetail}
	switch difference.State {
	case events.DifferenceHeld:
		d.detected = append(d.detected, drift)
	case events.DifferenceContested:
		d.contested = append(d.contested, drift)
	case events.DifferenceRepaired:
		// A drift that was repaired at once is an episode too.
		if open == nil {
			d.detected = append(d.detected, drift)
		}
		d.resolve(drift.Placement, drift.Object.Key, events.ResolvedRepaired)
	default:
		d.resolve(drift.Placement, drift.Object.Key, ending(open, events.ResolvedMatching))
	}
}

func (d *decision) resolve(id events.PlacementID, key events.Key, resolution events.Resolution) {
	d.resolved = append(d.resolved, events.Drift{Placement: id, Object: events.ObjectDiff{Key: key}, Resolution: resolution})
}

// ending returns the resolution, unless a user's override is what ended the episode.
func ending(open *facts.Episode, resolution events.Resolution) events.Resolution {
	if open != nil && open.AcceptedBy != "" {
		return events.ResolvedAccepted
	}
	return resolution
}
