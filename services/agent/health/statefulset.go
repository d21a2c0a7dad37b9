package health

import (
	"context"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/services/agent/kube"
)

// dueForUpdate reports whether a StatefulSet's rolling update has yet to replace a pod.
func dueForUpdate(set *kube.Object, p *pod) bool {
	ordinal, err := strconv.ParseInt(strings.TrimPrefix(p.name, set.GetName()+"-"), 10, 64)
	first := count(set, "spec", "ordinals", "start") + count(set, "spec", "updateStrategy", "rollingUpdate", "partition")
	return err == nil && ordinal >= first && p.revision != text(set, "status", "updateRevision")
}

// replaceAbandoned deletes a pod that keeps a StatefulSet from leaving a bad revision.
// Kubernetes waits for every pod to be ready before it replaces any, also for
// one that never will be. The pod's claims stay, and its successor gets them.
func (e *Examiner) replaceAbandoned(ctx context.Context, set *kube.Object, pods []*pod, now time.Time) error {
	if text(set, "spec", "updateStrategy", "type") == "OnDelete" || text(set, "status", "updateRevision") == "" {
		return nil
	}
	for _, p := range pods {
		if p.ready || p.owner != set.GetUID() || !dueForUpdate(set, p) || !e.abandoned(set, p, now) || !e.Turn.Current() {
			continue
		}
		// The watch brings another turn, so pods go one at a time.
		err := e.Client.Delete(ctx, kube.Pods, kube.Pods.Key(set.GetNamespace(), p.name), p.uid)
		if apierrors.IsConflict(err) {
			return nil // It has been replaced already.
		}
		return err
	}
	return nil
}

// abandoned reports whether a pod that is due for an update is of a revision that did not work.
func (e *Examiner) abandoned(set *kube.Object, p *pod, now time.Time) bool {
	if p.revision != text(set, "status", "currentRevision") {
		return !p.everReady || p.trouble.goesOn(now) && e.failed(p.trouble, now)
	}
	// A set's first revision counts as current without ever having run. Any other pod
	// of the current revision may be recovering, and is left to do so.
	return count(set, "status", "readyReplicas") == 0 && (!p.everReady || p.trouble.crash) && p.trouble.goesOn(now) && e.failed(p.trouble, now)
}
