// Package readiness judges whether an object is ready for use.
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
	// Untracked means that nothing tells. Such an object counts as available.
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

// inert holds the kinds that are ready once they exist.
var inert = map[string]bool{
	"Namespace": true, "ConfigMap": true, "Secret": true, "ServiceAccount": true, "LimitRange": true, "ResourceQuota": true,
	"ControllerRevision.apps": true, "PriorityClass.scheduling.k8s.io": true,
	"NetworkPolicy.networking.k8s.io": true, "IngressClass.networking.k8s.io": true,
	"Role.rbac.authorization.k8s.io": true, "RoleBinding.rbac.authorization.k8s.io": true,
	"ClusterRole.rbac.authorization.k8s.io": true, "ClusterRoleBinding.rbac.authorization.k8s.io": true,
	"CSIDriver.storage.k8s.io": true, "CSINode.storage.k8s.io": true,
	"CSIStorageCapacity.storage.k8s.io": true, "StorageClass.storage.k8s.io": true,
}

// Judge gives the built-in verdict: kstatus's, made stricter where kstatus
// calls an object current that nobody could use yet.
func Judge(obj *unstructured.Unstructured) Verdict {
	kind := obj.GroupVersionKind().GroupKind().String()
	suspended, _, _ := unstructured.NestedBool(obj.Object, "spec", "suspend")
	if inert[kind] || kind == "Job.batch" && suspended {
		return Verdict{}
	}
	if stale := behind(obj); stale != nil {
		return *stale
	}
	result, err := status.Compute(obj)
	switch {
	case err != nil:
		return Verdict{Starting, "its status cannot be read: " + err.Error()}
	case result.Status == status.FailedStatus:
		return Verdict{Failed, result.Message}
	case result.Status != status.CurrentStatus:
		return Verdict{Starting, cmp.Or(result.Message, "it is not ready")}
	case kind == "Job.batch":
		return judgeJob(obj)
	case kind == "Service":
		return judgeService(obj)
	case kind == "Pod" && text(obj, "status", "phase") == "Failed":
		return Verdict{Failed, result.Message}
	case status.GetLegacyConditionsFn(obj) != nil:
		return Verdict{}
	}
	return judgeCustom(obj)
}

// behind catches a status that is about an earlier generation, whose verdict
// would be that of the revision before. Many kinds say so only in their conditions.
func behind(obj *unstructured.Unstructured) *Verdict {
	observed, found, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration")
	conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	for _, c := range conditions {
		if c, ok := c.(map[string]any); ok {
			if generation, ok := c["observedGeneration"].(int64); ok {
				observed, found = max(observed, generation), true
			}
		}
	}
	if found && observed < obj.GetGeneration() {
		return &Verdict{Starting, fmt.Sprintf("its controller has not yet seen generation %d", obj.GetGeneration())}
	}
	return nil
}

// Finished reports whether a Job has ended, and whether it did so by failing.
func Finished(job *unstructured.Unstructured) (finished, failed bool) {
	failed = condition(job, "Failed").Status == "True"
	return failed || condition(job, "Complete").Status == "True", failed
}

func judgeJob(obj *unstructured.Unstructured) Verdict {
	if finished, _ := Finished(obj); finished {
		return Verdict{}
	}
	return Verdict{Starting, "the Job has not finished"}
}

func judgeService(obj *unstructured.Unstructured) Verdict {
	switch text(obj, "spec", "type") {
	case "ExternalName":
		return Verdict{State: Untracked}
	case "LoadBalancer":
		if ingress, _, _ := unstructured.NestedSlice(obj.Object, "status", "loadBalancer", "ingress"); len(ingress) == 0 {
			return Verdict{Starting, "the load balancer has no address"}
		}
	}
	return Verdict{}
}

// judgeCustom looks for evidence, since kstatus calls an object current when it finds none.
func judgeCustom(obj *unstructured.Unstructured) Verdict {
	if condition(obj, "Ready").Status != "" {
		return Verdict{}
	}
	switch available := condition(obj, "Available"); available.Status {
	case "True":
		return Verdict{}
	case "":
		if _, observed, _ := unstructured.NestedInt64(obj.Object, "status", "observedGeneration"); observed {
			return Verdict{}
		}
		return Verdict{State: Untracked}
	default:
		return Verdict{Starting, strings.TrimSpace("it is not available. " + available.Message)}
	}
}

func condition(obj *unstructured.Unstructured, conditionType string) status.BasicCondition {
	if parsed, err := status.GetObjectWithConditions(obj.Object); err == nil {
		for _, c := range parsed.Status.Conditions {
			if c.Type == conditionType {
				return c
			}
		}
	}
	return status.BasicCondition{}
}

func text(obj *unstructured.Unstructured, path ...string) string {
	value, _, _ := unstructured.NestedString(obj.Object, path...)
	return value
}
