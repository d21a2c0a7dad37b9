package events

import (
	"fmt"

	"github.com/pennant-fleet/pennant/internal/prose"
)

func init() {
	register[ClustersHeld]()
	register[ClustersResumed]()
	register[ClustersFlagged]()
}

// ClustersHeld records that agents know events which the log does not, as
// after a restore. They get no work until an operator resumes them.
type ClustersHeld struct {
	Holds []Hold `json:"holds"`
}

// Hold is where an agent stands that the hub cannot place.
type Hold struct {
	Cluster string `json:"cluster"`
	Cursor  Cursor `json:"cursor"`
	// Assigned holds the digest of each assignment that the agent has.
	Assigned map[PlacementID]Digest `json:"assigned,omitempty"`
}

// EventType implements Data.
func (*ClustersHeld) EventType() string { return "dev.pennant.clusters.held.v1" }

// Scope implements Logged.
func (d *ClustersHeld) Scope() (scope Scope) {
	for _, hold := range d.Holds {
		scope.Clusters = append(scope.Clusters, hold.Cluster)
	}
	return scope
}

// Summary implements Logged.
func (d *ClustersHeld) Summary() string {
	return someOf(d.Scope().Clusters) + " held: the hub is behind"
}

// ClustersResumed has held clusters take what the hub now has for them.
type ClustersResumed struct {
	Clusters []string `json:"clusters"`
}

// EventType implements Data.
func (*ClustersResumed) EventType() string { return "dev.pennant.clusters.resumed.v1" }

// Scope implements Logged.
func (d *ClustersResumed) Scope() Scope { return Scope{Clusters: d.Clusters} }

// Summary implements Logged.
func (d *ClustersResumed) Summary() string { return someOf(d.Clusters) + " resumed" }

// Concern is something about a cluster's agent that needs an operator.
type Concern string

// The concerns.
const (
	// ConcernSkew means that agent and hub are too many releases apart. The
	// cluster gets no work.
	ConcernSkew Concern = "VersionSkew"
	// ConcernDuplicate means that a second agent runs with the cluster's key.
	// The first keeps the cluster.
	ConcernDuplicate Concern = "DuplicateAgent"
)

// ClustersFlagged records that concerns have begun or ended.
type ClustersFlagged struct {
	Flags []Flag `json:"flags"`
}

// Flag is one concern of one cluster.
type Flag struct {
	Cluster string  `json:"cluster"`
	Concern Concern `json:"concern"`
	// Message says what to do. It is empty once the concern has ended.
	Message string `json:"message,omitempty"`
}

// EventType implements Data.
func (*ClustersFlagged) EventType() string { return "dev.pennant.clusters.flagged.v1" }

// Scope implements Logged.
func (d *ClustersFlagged) Scope() (scope Scope) {
	for _, flag := range d.Flags {
		scope.Clusters = append(scope.Clusters, flag.Cluster)
	}
	return scope
}

// Summary implements Logged.
func (d *ClustersFlagged) Summary() string {
	switch {
	case len(d.Flags) != 1:
		return prose.Count(len(d.Flags), "concern") + " about agents began or ended"
	case d.Flags[0].Message == "":
		return fmt.Sprintf("%s: %s is over", d.Flags[0].Cluster, d.Flags[0].Concern)
	}
	return d.Flags[0].Cluster + ": " + d.Flags[0].Message
}
