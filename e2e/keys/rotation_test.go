// Package keys replaces all of a hub's keys while it rolls changes out to real members.
package keys

import (
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

const shop = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: steady, namespace: shop}, stringData: {v: swordfish}}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: shop}
spec:
  resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}]
  strategy: {rollingUpdate: {maxUnavailable: 1}}
`

var onServers = flag.Bool("servers", false, "also rotate on three NATS servers, which restarts each three times")

func TestAllKeysAreRotatedDuringARollout(t *testing.T) {
	t.Run("embedded", func(t *testing.T) {
		r := rig.ForTest(t)
		hub := rig.Must(r.Hub(t.Context()))(t)
		rotate(t, r, filepath.Join(hub.Data, "keys"), func() {}, hub)
	})
	t.Run("three servers", func(t *testing.T) {
		if !*onServers {
			t.Skip("it takes minutes; run make rotation")
		}
		r := rig.ForTest(t)
		servers := rig.Must(r.NATSCluster(t.Context()))(t)
		first := rig.Must(r.Hub(t.Context(), servers.Flags()...))(t)
		second := rig.Must(r.Hub(t.Context(), append(servers.Flags(), "--services", "api,members")...))(t)
		rotate(t, r, servers.Keys, func() { rig.Check(t, servers.Restart(t.Context())) }, first, second)
	})
}

// writer keeps changing one Secret, so that a rollout is always under way.
type writer struct {
	name  string
	write func(ctx context.Context, manifest string) error
	// done counts the writes, and is the Secret's value.
	done atomic.Int64
}

func (w *writer) next(ctx context.Context) error {
	err := w.write(ctx, fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: shop}, stringData: {v: "%d"}}`, w.name, w.done.Load()+1))
	if err == nil {
		w.done.Add(1)
	}
	return err
}

// overHTTPS uses a plain HTTP client, since Kubernetes' own hides failures by trying again.
func overHTTPS(hub *rig.Hub) *writer {
	return &writer{name: "https", write: func(_ context.Context, manifest string) error {
		api, err := rig.Connect(hub.Kubeconfig)
		if err != nil {
			return err
		}
		client, err := rest.HTTPClientFor(api.Config)
		if err != nil {
			return err
		}
		request, err := http.NewRequest(http.MethodPatch, api.Config.Host+"/api/v1/namespaces/shop/secrets/https?fieldManager=test", strings.NewReader(manifest))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/apply-patch+yaml")
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		if response.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("%s: %s", response.Status, body)
		}
		return err
	}}
}

func overTheBus(hub *rig.Hub) *writer {
	return &writer{name: "bus", write: func(ctx context.Context, manifest string) error {
		_, err := hub.PennantWithInput(ctx, manifest, "apply", "-f", "-")
		return err
	}}
}

// placed returns the values and the UIDs of the Secrets on a member, by name.
func placed(t *testing.T, member *rig.Cluster) (values, uids map[string]string) {
	values, uids = map[string]string{}, map[string]string{}
	for _, secret := range rig.Must(member.Client.CoreV1().Secrets("shop").List(t.Context(), metav1.ListOptions{}))(t).Items {
		values[secret.Name], uids[secret.Name] = string(secret.Data["v"]), string(secret.UID)
	}
	return values, uids
}

// rotate takes the three steps, and calls deliver after each.
func rotate(t *testing.T, r *rig.Rig, keys string, deliver func(), hubs ...*rig.Hub) {
	ctx, hub := t.Context(), hubs[0]
	pennant := func(args ...string) string { return rig.Must(hub.Pennant(ctx, args...))(t) }
	var members []*rig.Cluster
	var agents []*rig.Process
	for _, name := range []string{"east", "west"} {
		members = append(members, rig.Must(r.Cluster(ctx, name, rig.ClusterOptions{}))(t))
		agents = append(agents, rig.Must(hub.Join(ctx, members[len(members)-1]))(t))
	}
	rig.Must(hub.PennantWithInput(ctx, shop, "apply", "-f", "-"))(t)
	writers := []*writer{overHTTPS(hubs[len(hubs)-1]), overTheBus(hub)}
	for _, w := range writers {
		rig.Check(t, w.next(ctx))
	}
	converge := func() (uids []map[string]string) {
		want := map[string]string{"steady": "swordfish", "https": fmt.Sprint(writers[0].done.Load()), "bus": fmt.Sprint(writers[1].done.Load())}
		for _, member := range members {
			rig.Eventually(t, func() error {
				if values, _ := placed(t, member); !maps.Equal(values, want) {
					return fmt.Errorf("%s has %v, and not %v", member.Name, values, want)
				}
				return nil
			})
			_, own := placed(t, member)
			uids = append(uids, own)
		}
		return uids
	}
	before, leaked := converge(), t.TempDir()
	rig.Check(t, os.CopyFS(leaked, os.DirFS(keys)))

	load, stop := context.WithCancel(ctx)
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop()
	for _, w := range writers {
		writing.Go(func() {
			for ; load.Err() == nil; time.Sleep(100 * time.Millisecond) {
				if err := w.next(ctx); err != nil {
					t.Errorf("write %d over %s: %v", w.done.Load()+1, w.name, err)
				}
			}
		})
	}
	for _, step := range []string{"start", "switch", "retire"} {
		pennant("rotate", step, "--keys", keys)
		deliver()
		// Two more writes end, so one has begun with the kubeconfig of this step.
		for _, w := range writers {
			target := w.done.Load() + 2
			rig.Eventually(t, func() error {
				if w.done.Load() < target {
					return fmt.Errorf("no write over %s after %s", w.name, step)
				}
				return nil
			})
		}
	}
	rig.Eventually(t, func() error {
		if status := pennant("rotate", "status"); strings.Contains(status, "behind") || strings.Contains(status, "accepted") {
			return fmt.Errorf("the rotation has not ended:\n%s", status)
		}
		return nil
	})
	stop()
	writing.Wait()
	t.Logf("%d writes over HTTPS, and %d over the bus", writers[0].done.Load(), writers[1].done.Load())

	// An agent that starts again has only what it stored, and the join file with the old CA.
	rig.Must(agents[0].Again())(t)
	rig.Check(t, writers[0].next(ctx))
	for i, after := range converge() {
		if !maps.Equal(before[i], after) {
			t.Errorf("%s had the objects %v, and has %v", members[i].Name, before[i], after)
		}
	}
	thief := filepath.Join(leaked, "kubeconfig")
	pennant("user", "thief", "--group", "system:masters", "--keys", leaked, "--out", thief)
	api := rig.Must(rig.Connect(thief))(t)
	if _, err := api.Kubectl(ctx, "get", "--raw", "/api/v1/secrets", "--insecure-skip-tls-verify"); !strings.Contains(fmt.Sprint(err), "Unauthorized") {
		t.Errorf("a certificate from the retired CA gave %v", err)
	}
}
