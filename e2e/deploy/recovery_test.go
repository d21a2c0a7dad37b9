package deploy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

func configMap(namespace, name, value string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: %s, name: %s}, data: {k: %s}}\n", namespace, name, value)
}

// placement places a namespace with one ConfigMap, all of one name.
func placement(name, value string) string {
	return fmt.Sprintf(`---
{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: %[1]s}
spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: %[1]s}]}
`, name) + configMap(name, name, value)
}

func awaitValue(t *testing.T, c *rig.Cluster, name, want string) {
	t.Helper()
	rig.Eventually(t, func() error {
		got, err := c.Client.CoreV1().ConfigMaps(name).Get(t.Context(), name, metav1.GetOptions{})
		if err == nil && got.Data["k"] != want {
			return fmt.Errorf("%s has %q; want %q", name, got.Data["k"], want)
		}
		return err
	})
}

// stamp tells an object from one that was written again or made anew.
type stamp struct {
	uid     types.UID
	version string
}

// stamps returns every ConfigMap of a cluster's applications.
func stamps(t *testing.T, c *rig.Cluster) map[string]stamp {
	found := map[string]stamp{}
	for _, m := range rig.Must(c.Client.CoreV1().ConfigMaps("").List(t.Context(), metav1.ListOptions{}))(t).Items {
		if !strings.HasPrefix(m.Namespace, "kube-") {
			found[m.Namespace+"/"+m.Name] = stamp{m.UID, m.ResourceVersion}
		}
	}
	return found
}

func applyAndWait(t *testing.T, hub *rig.Hub, manifests string) {
	t.Helper()
	rig.Must(hub.PennantWithInput(t.Context(), manifests, "apply", "-f", "-", "--wait"))(t)
}

func TestAHubThatIsBehindItsMembersDestroysNothing(t *testing.T) {
	// Each way saves a hub, and returns how to put the copy in its place.
	for way, save := range map[string]func(*testing.T, *rig.Hub) func(){
		"restore": func(t *testing.T, hub *rig.Hub) func() {
			file := filepath.Join(t.TempDir(), "hub.backup")
			rig.Must(hub.Pennant(t.Context(), "backup", "--out", file))(t)
			return func() {
				rig.Check(t, os.RemoveAll(filepath.Join(hub.Data, "nats")))
				rig.Must(hub.Pennant(t.Context(), "restore", file, "--data", hub.Data))(t)
			}
		},
		"older folder": func(t *testing.T, hub *rig.Hub) func() {
			saved := t.TempDir()
			hub.Process.Stop()
			rig.Check(t, os.CopyFS(saved, os.DirFS(hub.Data)))
			rig.Check(t, hub.Restart(t.Context()))
			return func() {
				rig.Check(t, os.RemoveAll(hub.Data))
				rig.Check(t, os.CopyFS(hub.Data, os.DirFS(saved)))
			}
		},
	} {
		t.Run(way, func(t *testing.T) {
			ctx, r := t.Context(), rig.ForTest(t)
			east, hub := rig.Must(r.Cluster(ctx, "east", rig.ClusterOptions{}))(t), rig.Must(r.Hub(ctx))(t)
			rig.Must(hub.Join(ctx, east))(t)
			applyAndWait(t, hub, placement("shop", "one"))
			putBack := save(t, hub)
			applyAndWait(t, hub, placement("shop", "two")+configMap("shop", "added", "x")+placement("later", "one"))
			before := stamps(t, east)
			hub.Process.Kill()
			putBack()
			rig.Check(t, hub.Restart(ctx))
			checkHeld(t, hub)
			if after := stamps(t, east); fmt.Sprint(after) != fmt.Sprint(before) {
				t.Fatalf("the held cluster went from %v to %v", before, after)
			}

			rig.Must(hub.Pennant(ctx, "resume", "--all"))(t)
			applyAndWait(t, hub, placement("shop", "three"))
			awaitValue(t, east, "shop", "three")
			if after := stamps(t, east); after["shop/shop"].uid != before["shop/shop"].uid || after["later/later"] != before["later/later"] {
				t.Errorf("the resume went from %v to %v", before, after)
			}
		})
	}
}

func checkHeld(t *testing.T, hub *rig.Hub) {
	t.Helper()
	rig.Eventually(t, func() error {
		out, _ := hub.Pennant(t.Context(), "status")
		for _, want := range []string{"held", "later", "only on the cluster", "would be replaced"} {
			if !strings.Contains(strings.ToLower(out), want) {
				return fmt.Errorf("the status does not say %q:\n%s", want, out)
			}
		}
		return nil
	})
	if out, err := hub.Pennant(t.Context(), "doctor"); err == nil || !strings.Contains(out, "held: east") {
		t.Errorf("doctor gave %v:\n%s", err, out)
	}
}

func TestANewHubTakesOverWhatTheOldOnePlaced(t *testing.T) {
	ctx, r := t.Context(), rig.ForTest(t)
	east, old := rig.Must(r.Cluster(ctx, "east", rig.ClusterOptions{}))(t), rig.Must(r.Hub(ctx))(t)
	adopted := "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n" + configMap("shop", "adopted", "x")
	rig.Must(east.Apply(ctx, adopted))(t)
	agent := rig.Must(old.Join(ctx, east))(t)
	manifests := placement("shop", "one") + configMap("shop", "adopted", "x") + configMap("shop", "late", "x") + placement("other", "one")
	applyAndWait(t, old, manifests)
	before := stamps(t, east)
	old.Process.Kill()
	agent.Stop()

	hub := rig.Must(r.Hub(ctx))(t)
	rig.Must(hub.Join(ctx, east))(t)
	// A part of the manifests, as when `kubectl apply` is half way, prunes nothing.
	applyAndWait(t, hub, placement("shop", "one"))
	applyAndWait(t, hub, manifests)
	if after := stamps(t, east); fmt.Sprint(after) != fmt.Sprint(before) {
		t.Fatalf("the new hub took the cluster from %v to %v", before, after)
	}

	rig.Must(hub.Kubectl(ctx, "delete", "clusterresourceplacement", "shop"))(t)
	rig.Eventually(t, func() error {
		if _, present := stamps(t, east)["shop/shop"]; present {
			return errors.New("what the old hub created is still there")
		}
		return nil
	})
	if after := stamps(t, east); after["shop/adopted"].uid != before["shop/adopted"].uid {
		t.Errorf("what the old hub adopted is gone: %v", after)
	}
}
