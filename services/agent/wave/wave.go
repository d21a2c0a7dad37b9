// Package wave says in which order a placement's objects are applied and removed.
package wave

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

// Wave is a step in the order of work within one placement. A wave starts when
// each object of the waves before has been tried, with or without success.
type Wave int

// The waves, in order. Count is their number, and stands for "none".
const (
	ApplyNamespaces Wave = iota
	ApplyConfiguration
	ApplyRoles
	ApplyBindings
	ApplyWorkloads
	ApplyAPIServices
	ApplyOthers
	// A new webhook comes last, as it could refuse its own backend.
	ApplyWebhooks
	// Of the removals a webhook goes first, as it could refuse the others.
	RemoveWebhooks
	// Custom objects go while the controllers that finalize them still run.
	RemoveOthers
	RemoveKnown
	RemoveContainers
	Count
)

// Linger bounds how long later waves wait for a CRD to be established, or for a custom object to be finalized.
const Linger = 10 * time.Second

// OfApply returns the wave in which an object is applied. It goes by group and
// kind, so a custom kind named Service is not taken for the core one.
func OfApply(key events.Key) Wave {
	switch key.GroupKind() {
	case kube.NamespaceKind, "PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io":
		return ApplyNamespaces
	case kube.CRDKind, "ConfigMap", "ServiceAccount", "ResourceQuota", "LimitRange",
		"PersistentVolume", "PersistentVolumeClaim", "StorageClass.storage.k8s.io", "PodDisruptionBudget.policy",
		"NetworkPolicy.networking.k8s.io", "IngressClass.networking.k8s.io":
		return ApplyConfiguration
	case "Role.rbac.authorization.k8s.io", "ClusterRole.rbac.authorization.k8s.io",
		kube.SecretKind: // Kubernetes deletes a token Secret that comes before its service account.
		return ApplyRoles
	case "RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io":
		return ApplyBindings
	case kube.JobKind, "CronJob.batch", "Service", "Pod", "ReplicationController", "Deployment.apps", "StatefulSet.apps",
		"DaemonSet.apps", "ReplicaSet.apps", "HorizontalPodAutoscaler.autoscaling", "Ingress.networking.k8s.io":
		return ApplyWorkloads
	case "APIService.apiregistration.k8s.io":
		return ApplyAPIServices
	case "ValidatingWebhookConfiguration.admissionregistration.k8s.io", "MutatingWebhookConfiguration.admissionregistration.k8s.io",
		"ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io", "MutatingAdmissionPolicyBinding.admissionregistration.k8s.io":
		return ApplyWebhooks
	}
	return ApplyOthers
}

// OfRemoval returns the wave in which an object is removed.
func OfRemoval(key events.Key) Wave {
	if kind := key.GroupKind(); kind == kube.NamespaceKind || kind == kube.CRDKind {
		return RemoveContainers
	}
	switch OfApply(key) {
	case ApplyWebhooks:
		return RemoveWebhooks
	case ApplyOthers:
		return RemoveOthers
	}
	return RemoveKnown
}
