package readiness

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The messages here count no pods. Each new message is an event in the hub's log,
// and a workload with hundreds of pods would write one for each.
var (
	notUpdated = starting("its pods are being replaced")
	notReady   = starting("not all of its pods are available")
	notGone    = starting("its old pods are still stopping")
)

func (o object) replicas() int64 {
	if n, set := field[int64](o.Object, "spec", "replicas"); set {
		return n
	}
	return 1
}

// observed reports whether a controller has written a workload's status at all.
func (o object) observed() bool { return o.count("status", "observedGeneration") > 0 }

func judgeDeployment(obj object) Verdict {
	wanted, all, updated := obj.replicas(), obj.count("status", "replicas"), obj.count("status", "updatedReplicas")
	available, progress := obj.count("status", "availableReplicas"), obj.condition("Progressing")
	// A paused Deployment replaces nothing, so only the pods that it has are judged.
	paused := obj.flag("spec", "paused")
	switch {
	case !obj.observed():
		return obj.unseen()
	case paused && all == 0:
		return Verdict{State: Untracked}
	case available >= wanted && (paused || updated >= wanted && all <= updated):
		return Verdict{}
	case progress.Reason == "ProgressDeadlineExceeded" && !paused && (updated > 0 || all == 0):
		// Until a pod of the present template exists, the condition may be about the one before.
		return Verdict{Failed, "its progress deadline is exceeded"}
	case paused || updated >= wanted && all <= updated:
		return notReady
	}
	return notUpdated
}

func judgeStatefulSet(obj object) Verdict {
	wanted := obj.replicas()
	due := wanted - obj.count("spec", "updateStrategy", "rollingUpdate", "partition")
	available := obj.count("status", "readyReplicas")
	if obj.count("spec", "minReadySeconds") > 0 {
		available = obj.count("status", "availableReplicas")
	}
	switch {
	case !obj.observed():
		return obj.unseen()
	case obj.text("spec", "updateStrategy", "type") != "OnDelete" && obj.count("status", "updatedReplicas") < due:
		return notUpdated
	case available < wanted:
		return notReady
	case obj.count("status", "replicas") > wanted:
		return notGone
	}
	return Verdict{}
}

func judgeDaemonSet(obj object) Verdict {
	wanted := obj.count("status", "desiredNumberScheduled")
	switch {
	case !obj.observed():
		return obj.unseen()
	case obj.text("spec", "updateStrategy", "type") != "OnDelete" && obj.count("status", "updatedNumberScheduled") < wanted:
		return notUpdated
	case obj.count("status", "numberAvailable") < wanted:
		return notReady
	}
	return Verdict{}
}

func judgeReplicaSet(obj object) Verdict {
	switch {
	case !obj.observed():
		return obj.unseen()
	case obj.count("status", "availableReplicas") < obj.replicas():
		return notReady
	}
	return Verdict{}
}

// Refusal returns why a workload's controller cannot create pods, if its status says so.
func Refusal(workload *unstructured.Unstructured) string {
	obj := object{workload}
	if c := obj.condition("ReplicaFailure"); c.holds() {
		return c.Message
	}
	if c := obj.condition("Progressing"); c.Reason == "ReplicaSetCreateError" {
		return c.Message
	}
	return ""
}

// Stuck reports whether an object is a Deployment that has exceeded its progress deadline.
func Stuck(live *unstructured.Unstructured) bool {
	return live.GetKind() == "Deployment" && judgeDeployment(object{live}).State == Failed
}

// Behind reports whether an object's controller has yet to see its latest change.
func Behind(live *unstructured.Unstructured) bool { return object{live}.evidence() == stale }

// Finished reports whether a Job has ended, and whether it did so by failing.
func Finished(job *unstructured.Unstructured) (finished, failed bool) {
	failed = object{job}.condition("Failed").holds()
	return failed || object{job}.condition("Complete").holds(), failed
}

func judgeJob(obj object) Verdict {
	switch failed := obj.condition("Failed"); {
	case failed.holds():
		return Verdict{Failed, Sentence("the Job failed", cmp.Or(failed.Message, failed.Reason))}
	case obj.condition("Complete").holds(), obj.flag("spec", "suspend"):
		return Verdict{}
	}
	if parallelism, set := field[int64](obj.Object, "spec", "parallelism"); set && parallelism == 0 {
		return Verdict{}
	}
	return starting("the Job has not finished")
}

func judgePod(obj object) Verdict {
	switch phase := obj.text("status", "phase"); {
	case phase == "Failed":
		return Verdict{Failed, Sentence("the pod failed", obj.text("status", "reason"))}
	case phase == "Succeeded", obj.condition("Ready").holds():
		return Verdict{}
	}
	return starting("the pod is not ready")
}
