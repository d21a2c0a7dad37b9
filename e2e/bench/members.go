package main

import (
	"bytes"
	"context"
	"fmt"
	"sync"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// sightings counts how often the members' ConfigMaps have taken on each mark.
type sightings struct {
	mu     sync.Mutex
	counts map[string]int
	news   chan struct{}
}

func watchConfigMaps(ctx context.Context, members []rig.API) (*sightings, error) {
	seen := &sightings{counts: map[string]int{}, news: make(chan struct{}, 1)}
	mark := func(obj any) string { return obj.(*corev1.ConfigMap).Data["mark"] }
	for _, member := range members {
		factory := informers.NewSharedInformerFactory(member.Client, 0)
		_, err := factory.Core().V1().ConfigMaps().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
			AddFunc: func(obj any) { seen.add(mark(obj)) },
			UpdateFunc: func(old, obj any) {
				if mark(old) != mark(obj) {
					seen.add(mark(obj))
				}
			},
		})
		if err != nil {
			return nil, err
		}
		factory.Start(ctx.Done())
		factory.WaitForCacheSync(ctx.Done())
	}
	return seen, nil
}

func (s *sightings) add(mark string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[mark]++
	select {
	case s.news <- struct{}{}:
	default:
	}
}

// await uses up n sightings of a mark.
func (s *sightings) await(ctx context.Context, mark string, n int) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		s.mu.Lock()
		count := s.counts[mark]
		if count >= n {
			s.counts[mark] -= n
		}
		s.mu.Unlock()
		if count >= n {
			return nil
		}
		select {
		case <-s.news:
		case <-ctx.Done():
			return fmt.Errorf("saw %d of %d ConfigMaps marked %s: %w", count, n, mark, ctx.Err())
		}
	}
}

// requestsForPlacedKinds sums the members' own counts of requests, other than
// watches, for ConfigMaps and Namespaces.
func requestsForPlacedKinds(ctx context.Context, members []rig.API) (sum float64, err error) {
	for _, member := range members {
		text, err := member.Client.CoreV1().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
		if err != nil {
			return 0, err
		}
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
		if err != nil {
			return 0, err
		}
		for _, metric := range families["apiserver_request_total"].GetMetric() {
			labels := map[string]string{}
			for _, pair := range metric.GetLabel() {
				labels[pair.GetName()] = pair.GetValue()
			}
			if (labels["resource"] == "configmaps" || labels["resource"] == "namespaces") && labels["verb"] != "WATCH" {
				sum += metric.GetCounter().GetValue()
			}
		}
	}
	return sum, nil
}
