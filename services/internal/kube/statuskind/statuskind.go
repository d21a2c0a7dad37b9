// Package statuskind says which kinds show their state across the fleet on the
// hub. Agents report on these, and the API puts the reports together.
package statuskind

import (
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/pennant-fleet/pennant/events"
)

// Kind stands for the kinds whose statuses are put together in one way.
type Kind int

// The kinds.
const (
	None Kind = iota
	Deployment
	StatefulSet
	DaemonSet
	// ReplicaSet includes ReplicationController.
	ReplicaSet
	Job
	CronJob
	Service
	Ingress
	Claim
	Custom
)

var builtIn = map[string]Kind{
	"Deployment.apps": Deployment, "StatefulSet.apps": StatefulSet, "DaemonSet.apps": DaemonSet,
	"ReplicaSet.apps": ReplicaSet, "ReplicationController": ReplicaSet, "Job.batch": Job, "CronJob.batch": CronJob,
	"Service": Service, "Ingress.networking.k8s.io": Ingress, "PersistentVolumeClaim": Claim,
}

// kubernetesGroups holds the API groups that no CRD defines.
var kubernetesGroups = func() map[string]bool {
	groups := map[string]bool{"apiextensions.k8s.io": true, "apiregistration.k8s.io": true}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		groups[gvk.Group] = true
	}
	return groups
}()

// Of returns the kind of an object.
func Of(key events.Key) Kind {
	if kubernetesGroups[key.Group()] {
		return builtIn[key.GroupKind()]
	}
	return Custom
}

// CountsPods reports whether a status of the kind comes down to counts of pods.
func (k Kind) CountsPods() bool { return k >= Deployment && k <= ReplicaSet }
