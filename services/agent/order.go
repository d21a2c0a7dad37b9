package agent

import "github.com/pennant-fleet/pennant/events"

// wave is a step in the order of work within one placement. A wave starts when
// each object of the waves before has been tried, with or without success.
type wave int

const (
	// A webhook that is no longer wanted goes first, as it could refuse all that follows.
	removeWebhooks wave = iota
	applyNamespaces
	applyConfiguration
	applyRoles
	applyBindings
	applyWorkloads
	applyAPIServices
	applyOthers
	// A new webhook comes last, as it could refuse its own backend.
	applyWebhooks
	// Custom objects go while the controllers that finalize them still run.
	removeOthers
	removeKnown
	removeContainers
	waves
)

const (
	namespaceKind = "Namespace"
	secretKind    = "Secret"
	jobKind       = "Job.batch"
	crdKind       = "CustomResourceDefinition.apiextensions.k8s.io"
)

// applyWave goes by group and kind, so a custom kind named Service is not taken for the core one.
func applyWave(key events.Key) wave {
	switch key.GroupKind() {
	case namespaceKind, "PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io":
		return applyNamespaces
	case crdKind, secretKind, "ConfigMap", "ServiceAccount", "ResourceQuota", "LimitRange",
		"PersistentVolume", "PersistentVolumeClaim", "StorageClass.storage.k8s.io", "PodDisruptionBudget.policy",
		"NetworkPolicy.networking.k8s.io", "IngressClass.networking.k8s.io":
		return applyConfiguration
	case "Role.rbac.authorization.k8s.io", "ClusterRole.rbac.authorization.k8s.io":
		return applyRoles
	case "RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io":
		return applyBindings
	case jobKind, "CronJob.batch", "Service", "Pod", "ReplicationController", "Deployment.apps", "StatefulSet.apps",
		"DaemonSet.apps", "ReplicaSet.apps", "HorizontalPodAutoscaler.autoscaling", "Ingress.networking.k8s.io":
		return applyWorkloads
	case "APIService.apiregistration.k8s.io":
		return applyAPIServices
	case "ValidatingWebhookConfiguration.admissionregistration.k8s.io", "MutatingWebhookConfiguration.admissionregistration.k8s.io",
		"ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io", "MutatingAdmissionPolicyBinding.admissionregistration.k8s.io":
		return applyWebhooks
	}
	return applyOthers
}

func removeWave(key events.Key) wave {
	if kind := key.GroupKind(); kind == namespaceKind || kind == crdKind {
		return removeContainers
	}
	switch applyWave(key) {
	case applyWebhooks:
		return removeWebhooks
	case applyOthers:
		return removeOthers
	}
	return removeKnown
}
