package api_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

var kilobyte = strings.Repeat("x", 1024)

func BenchmarkWrite(b *testing.B) {
	h := startHub(b)
	var n atomic.Int64
	for name, manifest := range map[string]func(id string) string{
		"ConfigMap edit": func(id string) string { return configMap("default", "a", id+kilobyte) },
		"placement":      func(id string) string { return crp("p"+id, "none") },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(h.apply(b, manifest(fmt.Sprint(n.Add(1)))))(b)
			}
		})
	}
	b.Run("64 writers", func(b *testing.B) {
		b.SetParallelism(32)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				if _, err := h.apply(b, configMap("default", fmt.Sprint("c", n.Add(1)), kilobyte)); err != nil {
					b.Error(err)
				}
			}
		})
	})
}

func BenchmarkPublish(b *testing.B) {
	p := startHub(b).publisher(b, "admin")
	for _, size := range []int{1, 1000} {
		b.Run(fmt.Sprint(size, " ConfigMaps"), func(b *testing.B) {
			for b.Loop() {
				request, value := &events.Apply{}, rand.Text()+kilobyte
				for i := range size {
					request.Objects = append(request.Objects, fmt.Appendf(nil, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"c%d"},"data":{"k":%q}}`, i, value))
				}
				check(b, p.send(b, rand.Text(), request).Err())
			}
		})
	}
}

// largeFleet has 1,000 placements, each picked for 100 clusters.
func largeFleet(b *testing.B) *hub {
	h, docs, joined := startHub(b, selector.Decider, scheduler.Decider), []string{namespace("app")}, &events.ClustersObserved{}
	for i := range 100 {
		name := fmt.Sprint("c", i)
		docs = append(docs, `{apiVersion: cluster.kubernetes-fleet.io/v1, kind: MemberCluster, metadata: {name: `+name+`}, spec: {identity: {kind: User, name: a}}}`)
		joined.Clusters = append(joined.Clusters, events.Observation{Name: name, Facts: events.Facts{Healthy: true}})
	}
	for i := range 1000 {
		docs = append(docs, crp(fmt.Sprint("p", i), "app"))
	}
	check(b, h.publisher(b, "admin").publish(b, docs...).Err())
	must(h.runner.Writer("members").Write(b.Context(), func(*state.State) ([]*events.Event, error) { return []*events.Event{{Data: joined}}, nil }))(b)
	check(b, wait.PollUntilContextTimeout(b.Context(), 50*time.Millisecond, 2*time.Minute, true, func(context.Context) (done bool, _ error) {
		h.runner.Read(func(s *state.State) { done = len(s.PlacementsOn("c0")) == 1000 })
		return done, nil
	}))
	return h
}

func BenchmarkListPlacements(b *testing.B) {
	h := largeFleet(b)
	for name, accept := range map[string]string{"table": "application/json;as=Table;v=v1;g=meta.k8s.io", "objects": "application/json"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(h.Discovery().RESTClient().Get().AbsPath("/apis", crps.Group, crps.Version, crps.Resource).SetHeader("Accept", accept).DoRaw(b.Context()))(b)
			}
		})
	}
}
