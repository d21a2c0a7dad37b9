package debugtest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/pennant-fleet/pennant/services/agent/daemon"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/api/pods"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// BenchmarkListing lists ten pods on each of a thousand simulated members.
func BenchmarkListing(b *testing.B) {
	const clusters, each = 1000, 10
	var list wire.PodList
	for i := range each {
		list.Pods = append(list.Pods, wire.Pod{Namespace: "shop", Name: fmt.Sprint("web-", i), Status: "Running", Containers: []wire.Container{{Name: "app"}}})
	}
	body := must(json.Marshal(list))(b)
	f := fleetOf(b, hubtest.Start(b))
	for i := range clusters {
		m := simulated.New(simulated.Options{Read: func(context.Context, wire.Read) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(body))}, nil
		}})
		must(m, m.Start(b.Context(), f.hub.Config, fmt.Sprint("c", i), nil))(b)
	}
	f.apply(shop)
	hub := must(rpc.NewClient(f.hub.Config))(b)
	listAll := func() error {
		listing := must(pods.List.Ask(b.Context(), hub, pods.Request{Placement: "shop"}))(b)
		if len(listing.Pods) != clusters*each {
			return fmt.Errorf("%d pods are listed; missing: %v", len(listing.Pods), listing.Missing)
		}
		return nil
	}
	eventually(b, listAll)
	for b.Loop() {
		must(hub, listAll())(b)
	}
}

// BenchmarkEditBehindLogs times an edit until the member has reported on it, while
// endless logs fill the agent's uplink of 1 MiB a second.
func BenchmarkEditBehindLogs(b *testing.B) {
	for _, logs := range []int{0, 50} {
		b.Run(fmt.Sprint(logs, " logs"), func(b *testing.B) {
			f := fleetOf(b, hubtest.Start(b))
			east := f.join("east", daemon.Options{}, "--bus-url", "tls://"+slowUplink(b, strings.TrimPrefix(f.hub.Bus.URLs("")[0], "tls://")))
			f.apply(shop)
			east.awaitShop()
			east.endlessLog("web-1-a")
			f.apply(`---
{apiVersion: v1, kind: Namespace, metadata: {name: config}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: config},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: config}]}}`)
			client := f.on("east")
			for range logs {
				log := must(client.CoreV1().Pods("shop").GetLogs("web-1-a", &corev1.PodLogOptions{}).Stream(b.Context()))(b)
				go func() { _, _ = io.Copy(io.Discard, log) }() // It ends with the benchmark.
			}
			for i := 0; b.Loop(); i++ {
				f.apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: config}, data: {edit: "%d"}}`, i), "--wait")
			}
		})
	}
}

// slowUplink returns the address of a relay to the bus that passes on 1 MiB a second from its client.
func slowUplink(b *testing.B, bus string) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(b)
	b.Cleanup(func() { _ = listener.Close() })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			server, err := net.Dial("tcp", bus)
			if err != nil {
				return
			}
			go func() { _, _ = io.Copy(client, server) }() // The agent notices a broken connection.
			go func() { _, _ = io.Copy(slowWriter{server}, client) }()
		}
	}()
	return listener.Addr().String()
}

type slowWriter struct{ io.Writer }

func (w slowWriter) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(len(p)) * time.Second / (1 << 20))
	return w.Writer.Write(p)
}
