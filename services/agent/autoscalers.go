package agent

import (
	"context"
	"encoding/json"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

var replicasPath = fields.Path{"spec", "replicas"}

// autoscalers knows which objects the member's HorizontalPodAutoscalers target, placed or not.
type autoscalers struct {
	// tried is nil until the watch starts, and closed after its first attempt to list.
	tried   chan struct{}
	targets map[events.Key]events.Key
	counts  map[events.Key]int
}

// autoscaled reports whether an autoscaler targets the task's object.
func (t *task) autoscaled(ctx context.Context, obj fields.Map) (bool, error) {
	r, served := t.catalog.Served().Find("HorizontalPodAutoscaler.autoscaling", "")
	if !served || t.key.Group() != "apps" && replicasPath.In(obj) == nil && !t.hadReplicas() {
		return false, nil
	}
	t.mu.Lock()
	if t.scaled.tried == nil {
		t.followAutoscalers(ctx, r)
	}
	tried := t.scaled.tried
	t.mu.Unlock()
	select {
	case <-tried:
	case <-ctx.Done():
		return false, ctx.Err()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.scaled.counts[t.key] > 0, nil
}

// hadReplicas reports whether the manifest that is being replaced set replicas.
func (t *task) hadReplicas() bool {
	if c, _ := t.claims.of(t.record.Owner); t.previous == nil || t.previous == c.manifest {
		return false
	}
	obj, _ := decode(t.previous)
	return replicasPath.In(obj) != nil
}

func (a *Agent) followAutoscalers(ctx context.Context, r kube.Resource) {
	a.scaled = autoscalers{tried: make(chan struct{}), targets: map[events.Key]events.Key{}, counts: map[events.Key]int{}}
	tried := sync.OnceFunc(func() { close(a.scaled.tried) })
	handler := kube.Handler{
		Item: func(item kube.Item) {
			target := targetOf(item)
			a.mu.Lock()
			defer a.mu.Unlock()
			a.retarget(item.Key, target)
		},
		Listed: func(keys map[events.Key]bool, err error) {
			a.mu.Lock()
			defer a.mu.Unlock()
			for key := range a.scaled.targets {
				if err == nil && !keys[key] {
					a.retarget(key, "")
				}
			}
			// Going on without an answer would reset replicas, but a lasting refusal must not stop all work.
			if err == nil || !kube.Transient(err) {
				tried()
			}
		},
	}
	a.running.Go(func() { a.client.Follow(ctx, kube.Scope{Resource: r}, handler) })
}

func (a *Agent) retarget(autoscaler, target events.Key) {
	before := a.scaled.targets[autoscaler]
	if before == target {
		return
	}
	delete(a.scaled.targets, autoscaler)
	if a.scaled.counts[before]--; a.scaled.counts[before] <= 0 {
		delete(a.scaled.counts, before)
	}
	if target != "" {
		a.scaled.targets[autoscaler] = target
		a.scaled.counts[target]++
	}
	for _, key := range []events.Key{before, target} {
		if a.objects[key] != nil {
			a.queue.Add(key)
		}
	}
}

func targetOf(item kube.Item) events.Key {
	var autoscaler struct {
		Spec struct {
			ScaleTargetRef struct{ APIVersion, Kind, Name string } `json:"scaleTargetRef"`
		} `json:"spec"`
	}
	if item.Gone || json.Unmarshal(item.JSON, &autoscaler) != nil {
		return ""
	}
	ref := autoscaler.Spec.ScaleTargetRef
	return events.NewKey(schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group, ref.Kind, item.Namespace, ref.Name)
}
