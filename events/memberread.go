package events

import (
	"slices"

	"github.com/pennant-fleet/pennant/internal/prose"
)

func init() { register[MembersRead]() }

// MembersRead records what its author read on member clusters through the hub.
// A hub process records each resource, namespace and cluster once an hour for a user.
type MembersRead struct {
	Reads []MemberRead `json:"reads"`
}

// MemberRead is one resource that was read on some clusters.
type MemberRead struct {
	// Resource is spelt as in a role: pods, pods/log or deployments.apps.
	Resource string `json:"resource"`
	// Namespace is empty for all namespaces, and for a resource that has none.
	Namespace string   `json:"namespace,omitempty"`
	Clusters  []string `json:"clusters"`
}

// EventType implements Data.
func (*MembersRead) EventType() string { return "dev.pennant.members.read.v1" }

// FeatureLevel implements Leveled.
func (*MembersRead) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (d *MembersRead) Scope() (scope Scope) {
	for _, read := range d.Reads {
		scope.Clusters = append(scope.Clusters, read.Clusters...)
	}
	slices.Sort(scope.Clusters)
	scope.Clusters = slices.Compact(scope.Clusters)
	return scope
}

// Summary implements Logged.
func (d *MembersRead) Summary() string {
	var what []string
	for _, read := range d.Reads {
		if read.Namespace == "" {
			what = append(what, read.Resource)
		} else {
			what = append(what, read.Resource+" in "+read.Namespace)
		}
	}
	return "read on " + someOf(d.Scope().Clusters) + ": " + prose.First(3, what)
}
