package plan

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/workload"
)

// ShareChange is how the replicas of one workload would be spread over the clusters.
type ShareChange struct {
	Workload events.Key `json:"workload"`
	// Steps covers every cluster that has replicas before or after, also where nothing changes.
	Steps []ShareStep `json:"steps"`
}

// ShareStep lists the clusters that go from one count to another.
type ShareStep struct {
	Before   int32    `json:"before"`
	After    int32    `json:"after"`
	Clusters []string `json:"clusters"`
}

// shareChanges compares the counts that clusters have been sent with the shares that they are headed for.
func shareChanges(before *workload.Reader, old, updated *state.Placement) (changes []ShareChange) {
	if updated == nil || updated.Current() == nil {
		return nil
	}
	divisions, divided := updated.Dividing.Of(updated.Current().Index), updated.Spec.Policy.Divides()
	if !divided && old != nil && old.Current() != nil {
		divisions = old.Dividing.Of(old.Current().Index)
	}
	for _, division := range divisions {
		var steps groups[[2]int32]
		for _, cluster := range sortedUnion(releasedTo(old), scheduled(updated)) {
			step := [2]int32{sentBefore(before, old, cluster, division), division.Share(cluster)}
			if !divided && headedFor(updated, cluster) != nil {
				step[1] = division.Replicas()
			} else if !divided {
				step[1] = 0
			}
			if step != [2]int32{} {
				steps.add(step, cluster)
			}
		}
		if !slices.ContainsFunc(steps.keys, func(step [2]int32) bool { return step[0] != step[1] }) {
			continue
		}
		change := ShareChange{Workload: division.Workload()}
		for _, step := range steps.keys {
			change.Steps = append(change.Steps, ShareStep{Before: step[0], After: step[1], Clusters: steps.members[step]})
		}
		changes = append(changes, change)
	}
	return changes
}

// sentBefore returns how many replicas of a workload a cluster has been sent.
func sentBefore(reader *workload.Reader, old *state.Placement, cluster string, division *state.Division) int32 {
	variant := released(old, cluster)
	if variant == nil {
		return 0
	}
	if share, divided := old.Share(cluster, division.Workload()); divided {
		return share
	}
	// The whole count is that of the cluster's own manifest, which may be of another revision.
	if digest := variant.DigestOf(division.Workload()); digest != "" {
		if found := reader.Find([]events.ManifestRef{{Key: division.Workload(), Digest: digest}}); len(found) > 0 {
			return found[0].Replicas()
		}
	}
	return 0
}
