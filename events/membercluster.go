package events

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
)

func init() {
	register[ClustersObserved]()
	register[ClustersLost]()
}

// Facts is what an agent says about its cluster.
type Facts struct {
	// Healthy is the member API server's readiness.
	Healthy bool `json:"healthy"`
	// Agent is the agent's Pennant version.
	Agent string `json:"agent,omitempty"`
	// Kubernetes is the API server's version.
	Kubernetes string `json:"kubernetes,omitempty"`
	// NodeVersions counts nodes by kubelet version.
	NodeVersions map[string]int `json:"nodeVersions,omitempty"`
	// Properties holds such values as kubernetes-fleet.io/node-count.
	Properties map[string]string `json:"properties,omitempty"`
	// Capacity, Allocatable and Available are sums over nodes, by resource name.
	Capacity    map[string]resource.Quantity `json:"capacity,omitempty"`
	Allocatable map[string]resource.Quantity `json:"allocatable,omitempty"`
	Available   map[string]resource.Quantity `json:"available,omitempty"`
	// Nodes describes the room on the usable nodes. It needs feature level 2.
	Nodes []NodeGroup `json:"nodes,omitempty"`
	// Namespaces is sorted, and empty unless the agent is asked to report them.
	Namespaces []string `json:"namespaces,omitempty"`
	// MoreNamespaces is set if the cluster has more than the list can hold.
	MoreNamespaces bool `json:"moreNamespaces,omitempty"`
}

// LacksNamespace reports whether the cluster is known not to have a namespace.
func (f *Facts) LacksNamespace(name string) bool {
	_, listed := slices.BinarySearch(f.Namespaces, name)
	return len(f.Namespaces) > 0 && !f.MoreNamespaces && !listed
}

// APIs lists the kinds that a cluster serves, by group/version ("v1" for core).
type APIs map[string][]string

// Sum returns the digest that names the list.
func (a APIs) Sum() Digest {
	data, _ := json.Marshal(a) // Strings always encode.
	return Sum(data)
}

// ClustersObserved records that agents joined, came back, or reported a
// material change.
type ClustersObserved struct {
	Clusters []Observation `json:"clusters"`
	// APIs holds, once each, the lists that the observations name.
	APIs map[Digest]APIs `json:"apis,omitempty"`
}

// Observation is the news about one cluster.
type Observation struct {
	Name  string `json:"name"`
	Facts Facts  `json:"facts"`
	// APIs names the served kinds; empty leaves them as they were.
	APIs Digest `json:"apis,omitempty"`
}

// EventType implements Data.
func (*ClustersObserved) EventType() string { return "dev.pennant.clusters.observed.v1" }

// FeatureLevel implements Leveled.
func (d *ClustersObserved) FeatureLevel() int {
	return level2If(slices.ContainsFunc(d.Clusters, func(o Observation) bool { return len(o.Facts.Nodes) > 0 }))
}

// Scope implements Logged.
func (d *ClustersObserved) Scope() (scope Scope) {
	for _, observed := range d.Clusters {
		scope.Clusters = append(scope.Clusters, observed.Name)
	}
	return scope
}

// Summary implements Logged.
func (d *ClustersObserved) Summary() string { return someOf(d.Scope().Clusters) + " reported in" }

// ClustersLost records that agents fell silent.
type ClustersLost struct {
	Clusters []string `json:"clusters"`
}

// EventType implements Data.
func (*ClustersLost) EventType() string { return "dev.pennant.clusters.lost.v1" }

// Scope implements Logged.
func (d *ClustersLost) Scope() Scope { return Scope{Clusters: d.Clusters} }

// Summary implements Logged.
func (d *ClustersLost) Summary() string { return someOf(d.Clusters) + " fell silent" }

// someOf names a single cluster and counts several.
func someOf(clusters []string) string {
	if len(clusters) == 1 {
		return clusters[0]
	}
	return fmt.Sprintf("%d clusters", len(clusters))
}
