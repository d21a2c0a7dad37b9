package watch

import (
	"context"
	"encoding/json"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

// Autoscalers knows which objects the member's HorizontalPodAutoscalers target, placed or not.
type Autoscalers struct {
	set   *Set
	start sync.Once
	// tried is closed after the watch's first attempt to list.
	tried chan struct{}

	mu sync.Mutex
	// targets maps each autoscaler to its target, and counts says how many autoscalers each target has.
	targets map[events.Key]events.Key
	counts  map[events.Key]int
}

// NewAutoscalers returns autoscalers that are watched from the first call of Target on.
func NewAutoscalers(set *Set) *Autoscalers {
	return &Autoscalers{set: set, tried: make(chan struct{}), targets: map[events.Key]events.Key{}, counts: map[events.Key]int{}}
}

// Target reports whether an autoscaler targets an object. r is the resource of autoscalers.
func (a *Autoscalers) Target(ctx context.Context, r kube.Resource, key events.Key) (bool, error) {
	a.start.Do(func() { a.follow(ctx, r) })
	select {
	case <-a.tried:
	case <-ctx.Done():
		return false, ctx.Err()
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.counts[key] > 0, nil
}

func (a *Autoscalers) follow(ctx context.Context, r kube.Resource) {
	tried := sync.OnceFunc(func() { close(a.tried) })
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
			for key := range a.targets {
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
	a.set.running.Go(func() { a.set.client.Follow(ctx, kube.Scope{Resource: r}, handler) })
}

func (a *Autoscalers) retarget(autoscaler, target events.Key) {
	before := a.targets[autoscaler]
	if before == target {
		return
	}
	delete(a.targets, autoscaler)
	a.counts[before]--
	if a.counts[before] <= 0 {
		delete(a.counts, before)
	}
	if target != "" {
		a.targets[autoscaler] = target
		a.counts[target]++
	}
	a.set.touch(before)
	a.set.touch(target)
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
