package health

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

// Pods knows the member's pods that are not ready or have restarted, by the
// workload that they belong to. A pod that has always been well costs nothing.
type Pods struct {
	// changed is called for a workload whose pods are not as they were.
	changed func(events.Key)
	// tried is closed after the first attempt to list pods. Run waits for the other two.
	tried, customJudged, unwellSeen chan struct{}

	mu         sync.Mutex
	byWorkload map[events.Key]map[events.Key]*pod
	workloads  map[events.Key]events.Key
	// operators maps each workload that has an owner to it, and operated is the reverse.
	operators map[events.Key]events.Key
	operated  map[events.Key]map[events.Key]bool
}

// NewPods returns pods that are kept up to date through Handler.
func NewPods(changed func(workload events.Key)) *Pods {
	return &Pods{
		changed: changed, tried: make(chan struct{}), customJudged: make(chan struct{}), unwellSeen: make(chan struct{}),
		byWorkload: map[events.Key]map[events.Key]*pod{}, workloads: map[events.Key]events.Key{},
		operators: map[events.Key]events.Key{}, operated: map[events.Key]map[events.Key]bool{},
	}
}

// closeOnce needs the lock.
func closeOnce(c chan struct{}) {
	select {
	case <-c:
	default:
		close(c)
	}
}

func controllerOf(item kube.Item) *metav1.OwnerReference {
	return metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: item.OwnerReferences})
}

func ownerKey(owner *metav1.OwnerReference, namespace string) events.Key {
	return events.NewKey(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group, owner.Kind, namespace, owner.Name)
}

// Handler takes what a watch of all pods sees.
func (p *Pods) Handler() kube.Handler {
	return kube.Handler{
		Item: func(item kube.Item) { p.see(item, time.Now()) },
		Listed: func(keys map[events.Key]bool, err error) {
			p.mu.Lock()
			defer p.mu.Unlock()
			for key := range p.workloads {
				if err == nil && !keys[key] {
					p.set(key, "", nil)
				}
			}
			closeOnce(p.tried)
		},
	}
}

func (p *Pods) see(item kube.Item, now time.Time) {
	var decoded podStatus
	err := json.Unmarshal(item.JSON, &decoded)
	labels, phase := decoded.Metadata.Labels, decoded.Status.Phase
	next, workload := &pod{name: item.Name, uid: item.UID, revision: cmp.Or(labels.Generation, labels.Revision)}, item.Key
	if owner := controllerOf(item); owner != nil {
		next.owner, next.ownerName = owner.UID, owner.Name
		workload = ownerKey(owner, item.Namespace)
		// A ReplicaSet is named after its own owner and the hash in its pods' label, so it need not be watched.
		if name, found := strings.CutSuffix(owner.Name, "-"+labels.Template); found && owner.Kind == "ReplicaSet" {
			workload = events.NewKey("apps", "Deployment", item.Namespace, name)
		} else if name, found := strings.CutSuffix(owner.Name, "-"+labels.Rollout); found && owner.Kind == "ReplicaSet" {
			workload, next.revision = events.NewKey("argoproj.io", "Rollout", item.Namespace, name), labels.Rollout
		}
	}
	// Other controllers replace a pod that has failed, and may leave it lying for days.
	over := phase == corev1.PodSucceeded || phase == corev1.PodFailed && workload != item.Key && workload.GroupKind() != kube.JobKind

	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil || item.Gone || item.DeletionTimestamp != "" || over {
		p.set(item.Key, "", nil)
		return
	}
	before := p.byWorkload[p.workloads[item.Key]][item.Key]
	if before != nil && before.uid != item.UID {
		before = nil
	}
	next.read(&decoded.Status, before, item.Listed, now)
	if next.trouble.what == "" {
		next.trouble = trouble{}
	}
	if next.ready && next.restarts == 0 {
		next = nil
	}
	p.set(item.Key, workload, next)
}

// set replaces what is known of a pod. A nil pod is forgotten.
func (p *Pods) set(key, workload events.Key, next *pod) {
	former := p.workloads[key]
	before := p.byWorkload[former][key]
	if before != nil && next != nil && *before == *next {
		return
	}
	if before != nil {
		delete(p.workloads, key)
		delete(p.byWorkload[former], key)
		if len(p.byWorkload[former]) == 0 {
			delete(p.byWorkload, former)
		}
		p.touch(former)
	}
	if next != nil {
		if p.byWorkload[workload] == nil {
			p.byWorkload[workload] = map[events.Key]*pod{}
		}
		p.workloads[key], p.byWorkload[workload][key] = workload, next
		p.touch(workload)
		closeOnce(p.unwellSeen)
	}
}

// of returns a workload's pods that are not ready or have restarted, by name. They never change.
// It waits for the first list, so that an agent that has just started calls no crashing workload healthy.
func (p *Pods) of(ctx context.Context, workload events.Key) []*pod {
	select {
	case <-p.tried:
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if custom(workload) {
		closeOnce(p.customJudged)
	}
	pods := slices.Collect(maps.Values(p.byWorkload[workload]))
	for owned := range p.operated[workload] {
		pods = slices.AppendSeq(pods, maps.Values(p.byWorkload[owned]))
	}
	slices.SortFunc(pods, func(a, b *pod) int { return cmp.Compare(a.name, b.name) })
	return pods
}
