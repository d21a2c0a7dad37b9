package api_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pennant-fleet/pennant/events"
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

func BenchmarkListPlacements(b *testing.B) {
	h := startHub(b)
	var docs []string
	for i := range 1000 {
		docs = append(docs, crp(fmt.Sprint("p", i), "none"))
	}
	check(b, h.publisher(b, "admin").publish(b, docs...).Err())
	for name, accept := range map[string]string{"table": "application/json;as=Table;v=v1;g=meta.k8s.io", "objects": "application/json"} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(h.Discovery().RESTClient().Get().AbsPath("/apis", crps.Group, crps.Version, crps.Resource).SetHeader("Accept", accept).DoRaw(b.Context()))(b)
			}
		})
	}
}
