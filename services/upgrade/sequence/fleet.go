package sequence

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/kubeversion"
	"github.com/pennant-fleet/pennant/services/upgrade/facts"
)

// Clusters returns the members of a sequence's fleets, by name.
func Clusters(s *state.State, spec *pennant.SequenceSpec) (clusters []*state.Cluster) {
	fleets := map[string]bool{}
	for _, stage := range spec.Stages {
		for _, fleet := range stage.Fleets {
			fleets[fleet] = true
		}
	}
	for _, name := range s.ClusterNames() {
		if c := s.Clusters[name]; fleets[c.Labels[pennant.FleetLabel]] && !c.Deleting {
			clusters = append(clusters, c)
		}
	}
	return clusters
}

// Current returns the version of a part of a cluster: for nodes, the oldest
// kubelet's or, if there is none, the control plane's.
func Current(c *state.Cluster, part pennant.UpgradeType) (kubeversion.Version, error) {
	reported := []string{c.Facts.Kubernetes}
	if part == pennant.Agent {
		reported = []string{c.Facts.Agent}
	} else if part == pennant.Nodes && len(c.Facts.NodeVersions) > 0 {
		reported = state.SortedKeys(c.Facts.NodeVersions)
	}
	versions := make([]kubeversion.Version, len(reported))
	for i, text := range reported {
		var err error
		if versions[i], err = kubeversion.Parse(text); text == "" {
			return versions[i], fmt.Errorf("it has not reported the version of its %s", part.Word())
		} else if err != nil {
			return versions[i], fmt.Errorf("the version that it reports cannot be read: %w", err)
		}
	}
	return slices.MinFunc(versions, kubeversion.Compare), nil
}

// Supply is the version that a sequence's channels give it.
type Supply struct {
	// Channel is the most conservative, or empty if no cluster follows one that has a version.
	Channel string
	Version kubeversion.Version
	// Seq is the event that last wrote the channel.
	Seq uint64
}

// Supplied returns the lowest version among the clusters' channels. A channel
// that is missing could be lower still, so it gives an error, and one without a
// version for the part gives no supply.
func Supplied(s *state.State, clusters []*state.Cluster, part pennant.UpgradeType) (lowest Supply, _ error) {
	seen, silent := map[string]bool{"": true}, false
	for _, c := range clusters {
		name := c.Labels[pennant.ChannelLabel]
		if seen[name] {
			continue
		}
		seen[name] = true
		o := s.Objects[events.NewKey(pennant.Group, pennant.KindReleaseChannel, "", name)]
		if o == nil {
			return Supply{}, fmt.Errorf("%s follows the ReleaseChannel %s, which does not exist", c.Name, name)
		}
		spec := state.Decode[pennant.ReleaseChannel](o).Spec
		text := spec.Version
		if part == pennant.Agent {
			text = spec.AgentVersion
		}
		if version, err := kubeversion.Parse(text); err != nil {
			silent = true
		} else if lowest.Channel == "" || kubeversion.Compare(version, lowest.Version) < 0 {
			lowest = Supply{Channel: name, Version: version, Seq: o.Seq}
		}
	}
	if silent {
		return Supply{}, nil
	}
	return lowest, nil
}

// Contested says which of a sequence's fleets another sequence has too. The hub
// refuses such a write; if two slip through together, both sequences stand still.
func Contested(s *state.State, name string) error {
	if err := claimed(name, specs(s)); err != nil {
		return errors.New(err.Detail)
	}
	return nil
}

func specs(s *state.State) map[string]*pennant.SequenceSpec {
	all := map[string]*pennant.SequenceSpec{}
	for _, key := range s.OfKind(facts.SequenceKind) {
		all[key.Name()] = facts.Sequence(s, key.Name())
	}
	return all
}
