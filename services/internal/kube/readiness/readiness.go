// Package readiness judges from an object's own status whether it is ready for use.
package readiness

import (
	"cmp"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
)

// State is an object's health.
type State int

// The states of health.
const (
	Available State = iota
	// Untracked means that nothing shows whether the object works as it is now.
	// It counts as available, and a rollout waits for a while instead.
	Untracked
	// Starting means that the object is not available and may yet be.
	Starting
	// Failed means that the object itself says that waiting will not help.
	Failed
)

// Verdict is a state and, unless all is well, the reason for it.
type Verdict struct {
	State   State
	Message string
}

func starting(format string, args ...any) Verdict {
	return Verdict{Starting, fmt.Sprintf(format, args...)}
}

// inert holds the kinds that are ready once they exist.
var inert = map[string]bool{
	"Namespace": true, "ConfigMap": true, "Secret": true, "ServiceAccount": true, "LimitRange": true, "ResourceQuota": true,
	"PodTemplate": true, "CronJob.batch": true, "RuntimeClass.node.k8s.io": true,
	"ControllerRevision.apps": true, "PriorityClass.scheduling.k8s.io": true,
	"NetworkPolicy.networking.k8s.io": true, "IngressClass.networking.k8s.io": true,
	"Role.rbac.authorization.k8s.io": true, "RoleBinding.rbac.authorization.k8s.io": true,
	"ClusterRole.rbac.authorization.k8s.io": true, "ClusterRoleBinding.rbac.authorization.k8s.io": true,
	"CSIDriver.storage.k8s.io": true, "CSINode.storage.k8s.io": true,
	"CSIStorageCapacity.storage.k8s.io": true, "StorageClass.storage.k8s.io": true,
}

// builtIn holds the judges of Kubernetes' own kinds. They see only a status that is not behind.
var builtIn = map[string]func(object) Verdict{
	"Deployment.apps": judgeDeployment, "StatefulSet.apps": judgeStatefulSet, "DaemonSet.apps": judgeDaemonSet,
	"ReplicaSet.apps": judgeReplicaSet, "ReplicationController": judgeReplicaSet, "Job.batch": judgeJob, "Pod": judgePod,
	"Service": judgeService, "PersistentVolumeClaim": judgeClaim, "PersistentVolume": judgeVolume,
	"PodDisruptionBudget.policy": byKStatus, "CustomResourceDefinition.apiextensions.k8s.io": byKStatus,
}

// Judge gives the built-in verdict.
func Judge(live *unstructured.Unstructured) Verdict {
	obj, kind := object{live}, live.GroupVersionKind().GroupKind().String()
	switch judge := builtIn[kind]; {
	case inert[kind]:
		return Verdict{}
	case judge == nil:
		return judgeCustom(obj, kind)
	case obj.evidence() == stale:
		return obj.unseen()
	default:
		return judge(obj)
	}
}

func byKStatus(obj object) Verdict {
	result, err := status.Compute(obj.Unstructured)
	switch {
	case err != nil:
		return starting("its status cannot be read: %v", err)
	case result.Status == status.FailedStatus:
		return Verdict{Failed, result.Message}
	case result.Status != status.CurrentStatus:
		return Verdict{Starting, cmp.Or(result.Message, "it is not ready")}
	}
	return Verdict{}
}

func judgeService(obj object) Verdict {
	switch obj.text("spec", "type") {
	case "ExternalName":
		return Verdict{State: Untracked}
	case "LoadBalancer":
		if len(obj.list("status", "loadBalancer", "ingress")) == 0 {
			return starting("the load balancer has no address")
		}
	}
	return Verdict{}
}

func judgeClaim(obj object) Verdict {
	switch obj.text("status", "phase") {
	case "Bound":
		return Verdict{}
	case "Lost":
		return Verdict{Failed, "the claim has lost its volume"}
	}
	return starting("the claim is not Bound")
}

func judgeVolume(obj object) Verdict {
	if obj.text("status", "phase") == "Failed" {
		return Verdict{Failed, Sentence("the volume has failed", obj.text("status", "message"))}
	}
	return Verdict{}
}

// Sentence joins the parts that are not empty with colons.
func Sentence(parts ...string) string {
	var said []string
	for _, part := range parts {
		part = strings.TrimSpace(part)
		if part != "" {
			said = append(said, part)
		}
	}
	return strings.Join(said, ": ")
}
