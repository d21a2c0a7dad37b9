package health

import (
	"context"
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

const (
	deploymentKind  = "Deployment.apps"
	statefulSetKind = "StatefulSet.apps"
	daemonSetKind   = "DaemonSet.apps"
	rolloutKind     = "Rollout.argoproj.io"
	claimKind       = "PersistentVolumeClaim"
)

var (
	replicaSets    = kube.Resource{Group: "apps", Version: "v1", Kind: "ReplicaSet", Plural: "replicasets", Namespaced: true}
	storageClasses = kube.Resource{Group: "storage.k8s.io", Version: "v1", Kind: "StorageClass", Plural: "storageclasses"}
)

// custom reports whether an object is namespaced, and of a kind that Kubernetes does not define.
func custom(key events.Key) bool {
	return key.Namespace() != "" && strings.Contains(key.Group(), ".") && !strings.HasSuffix(key.Group(), ".k8s.io")
}

func mayRunPods(key events.Key) bool {
	kind := key.GroupKind()
	return key.Group() == "apps" || kind == kube.JobKind || kind == "Pod" || kind == "ReplicationController" || custom(key)
}

func text(live *kube.Object, path ...string) string {
	value, _ := fields.Path(path).In(live.Object).(string)
	return value
}

func count(live *kube.Object, path ...string) int64 {
	value, _ := fields.Path(path).In(live.Object).(int64)
	return value
}

// current leaves out the pods that the workload's controller is about to replace.
// Their troubles are those of an earlier revision, and must not count against its fix.
func (e *Examiner) current(ctx context.Context, live *kube.Object, pods []*pod) []*pod {
	onDelete := text(live, "spec", "updateStrategy", "type") == "OnDelete"
	outdated := func(p *pod) bool {
		return p.ownerName == live.GetName() && p.owner != live.GetUID() && !custom(e.Turn.Key)
	}
	switch kind := e.Turn.Key.GroupKind(); {
	case kind == deploymentKind:
		outdated = e.inOldReplicaSet(ctx, live)
	case kind == rolloutKind:
		outdated = func(p *pod) bool { return p.revision != text(live, "status", "currentPodHash") }
	case kind == statefulSetKind && !onDelete:
		outdated = func(p *pod) bool { return dueForUpdate(live, p) }
	case kind == daemonSetKind && !onDelete && count(live, "status", "updatedNumberScheduled") < count(live, "status", "currentNumberScheduled"):
		outdated = func(p *pod) bool {
			return p.revision != kube.Annotation(live.Object, "deprecated.daemonset.template.generation")
		}
	}
	return slices.DeleteFunc(pods, outdated)
}

// inOldReplicaSet returns a test of a Deployment's pods. It reads a ReplicaSet only while the Deployment has several.
func (e *Examiner) inOldReplicaSet(ctx context.Context, deployment *kube.Object) func(*pod) bool {
	const revision = "deployment.kubernetes.io/revision"
	updated, old := count(deployment, "status", "updatedReplicas"), map[string]bool{}
	paused := fields.Path{"spec", "paused"}.In(deployment.Object) == true
	return func(p *pod) bool {
		if paused || updated == 0 || updated == count(deployment, "status", "replicas") {
			return updated == 0 && !paused
		}
		if _, known := old[p.ownerName]; !known {
			set, err := e.Client.Get(ctx, replicaSets, replicaSets.Key(deployment.GetNamespace(), p.ownerName))
			if err != nil {
				e.Turn.LookAgain(lasting)
			}
			old[p.ownerName] = set == nil || kube.Annotation(set.Object, revision) != kube.Annotation(deployment.Object, revision)
		}
		return old[p.ownerName]
	}
}

// awaitsConsumer reports whether a claim is unbound only because no pod has needed it yet.
func (e *Examiner) awaitsConsumer(ctx context.Context, claim *kube.Object) bool {
	name := text(claim, "spec", "storageClassName")
	if name == "" || text(claim, "spec", "volumeName") != "" || kube.Annotation(claim.Object, "volume.kubernetes.io/selected-node") != "" {
		return false
	}
	// After an error the claim stays unavailable, and inquire has it looked at again.
	class, _ := e.Client.Get(ctx, storageClasses, storageClasses.Key("", name))
	return class != nil && text(class, "volumeBindingMode") == "WaitForFirstConsumer"
}
