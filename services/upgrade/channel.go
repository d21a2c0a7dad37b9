package upgrade

import (
	"slices"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/kubeversion"
	"github.com/pennant-fleet/pennant/services/upgrade/facts"
	"github.com/pennant-fleet/pennant/services/upgrade/sequence"
)

// followChannels creates the rollouts of a version that the channels supply, that
// the sequence has not had, and that some cluster is behind.
func (r *round) followChannels() {
	for _, parts := range [][]pennant.UpgradeType{{pennant.ControlPlane, pennant.Nodes}, {pennant.Agent}} {
		supply, err := sequence.Supplied(r.s, r.clusters, parts[0])
		if err != nil || supply.Channel == "" || r.contested != nil {
			continue
		}
		parts = slices.DeleteFunc(parts, func(part pennant.UpgradeType) bool { return r.tried(part, supply.Version) })
		if !slices.ContainsFunc(parts, func(part pennant.UpgradeType) bool { return r.anyBehind(part, supply.Version) }) {
			continue
		}
		for _, part := range parts {
			created := sequence.Create(r.s, r.name, part, supply.Version)
			created.Channel, r.Cause = supply.Channel, supply.Seq
			r.Events = append(r.Events, created)
		}
	}
}

func (r *round) tried(part pennant.UpgradeType, target kubeversion.Version) bool {
	return slices.ContainsFunc(facts.Of(r.s).Tried[r.name], func(t facts.UpgradeTarget) bool { return sequence.Same(t, part, target) })
}

func (r *round) anyBehind(part pennant.UpgradeType, target kubeversion.Version) bool {
	return slices.ContainsFunc(r.clusters, func(c *state.Cluster) bool {
		current, err := sequence.Current(c, part)
		return err == nil && current.Before(target)
	})
}
