// Package api_test drives the hub's Kubernetes API with real kubectl and Helm.
package api_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

type hub struct {
	*rig.Hub
	rig *rig.Rig
}

func contains(t *testing.T, what, out string, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(out, text) {
			t.Errorf("%s lacks %q:\n%s", what, text, out)
		}
	}
}

// kubectl runs a command line that must succeed and print each wanted text.
func (h hub) kubectl(t *testing.T, line string, want ...string) string {
	t.Helper()
	out := rig.Must(h.Kubectl(t.Context(), strings.Fields(line)...))(t)
	contains(t, "kubectl "+line, out, want...)
	return out
}

// refuses runs a command line that must fail with the wanted text.
func (h hub) refuses(t *testing.T, stdin, line, want string) {
	t.Helper()
	out, err := h.KubectlWithInput(t.Context(), stdin, strings.Fields(line)...)
	if err == nil {
		t.Errorf("kubectl %s succeeded:\n%s", line, out)
	}
	contains(t, "kubectl "+line, fmt.Sprint(out, err), want)
}

func TestKubernetesAPI(t *testing.T) {
	r := rig.ForTest(t)
	h := hub{rig.Must(r.Hub(t.Context()))(t), r}
	t.Run("discovery", h.discovery)
	t.Run("workload", h.workload)
	t.Run("placement", h.placement)
	t.Run("helm", h.helm)
	t.Run("one command is one revision", h.oneCommandIsOneRevision)
	t.Run("restart", h.restart)
}

func (h hub) discovery(t *testing.T) {
	h.kubectl(t, "version", "Server Version: v1.")
	h.kubectl(t, "api-resources", "crp", "deploy", "memberclusters")
	h.kubectl(t, "explain deployment.spec.replicas", "Number of desired pods")
	h.kubectl(t, "explain crp.spec.policy.placementType", "PickN")
	h.kubectl(t, "auth can-i create deployments", "yes")
	h.kubectl(t, "auth whoami", "system:authenticated")
	h.kubectl(t, "get namespace default", "Active")
}

func (h hub) workload(t *testing.T) {
	h.kubectl(t, "apply -k testdata/app", "deployment.apps/web created")
	h.kubectl(t, "apply -k testdata/app", "deployment.apps/web unchanged", "service/web unchanged")
	h.kubectl(t, "diff -k testdata/app")
	h.kubectl(t, "-n app get all", "deployment.apps/web", "service/web", "0/2")
	h.kubectl(t, "-n app describe deployment web", "web:1")
	h.kubectl(t, "-n app describe secrets", "password:  19 bytes")

	watch := rig.Must(h.rig.Start("watch", rig.Must(rig.Tool("kubectl"))(t), "--kubeconfig", h.Kubeconfig, "-n", "app", "get", "deploy", "-w"))(t)
	defer watch.Kill()
	sees := func(text string) {
		rig.Eventually(t, func() error {
			if !strings.Contains(watch.Output(), text) {
				return fmt.Errorf("the watch lacks %q: %s", text, watch.Output())
			}
			return nil
		})
	}
	sees("0/2")
	h.kubectl(t, "-n app scale deployment web --replicas 5", "scaled")
	sees("0/5")

	h.kubectl(t, "-n app set image deployment/web web=web:2", "image updated")
	h.kubectl(t, `-n app patch deployment web -p {"spec":{"template":{"spec":{"containers":[{"name":"side","image":"side"}]}}}}`, "patched")
	t.Setenv("KUBE_EDITOR", "sed -i.bak s/web:2/web:3/")
	h.kubectl(t, "-n app edit deployment web", "edited")
	h.kubectl(t, "-n app get deployment web -o jsonpath={..image}", "side", "web:3")
	h.refuses(t, "", "diff -k testdata/app", "+  replicas: 2")
	h.refuses(t, "", "apply --server-side -k testdata/app", "conflict")
	h.kubectl(t, "apply --server-side --force-conflicts -k testdata/app", "serverside-applied")
	h.kubectl(t, "-n app create configmap extra --from-literal a=b", "created")
	h.kubectl(t, "-n app autoscale deployment web --max 4", "autoscaled")
	h.refuses(t, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"date":{}}`, "apply -f -", `unknown field "date"`)
}

const placement = `
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: app}
spec:
  resourceSelectors: [{group: "", version: v1, kind: Namespace, name: app}]
`

func (h hub) placement(t *testing.T) {
	rig.Must(h.Apply(t.Context(), placement))(t)
	h.kubectl(t, "wait --for=condition=ClusterResourcePlacementScheduled --timeout=60s crp/app")
	rig.Must(h.Apply(t.Context(), placement))(t)
	if log := rig.Must(h.Pennant(t.Context(), "log"))(t); strings.Count(log, "fleet.io/app applied") != 1 {
		t.Errorf("applying the placement again was logged:\n%s", log)
	}
	h.kubectl(t, "get crp -o wide", "SCHEDULED", "PickAll", "True")
	h.kubectl(t, "describe crp app", "Selected Resources", "Deployment")
	h.kubectl(t, "get crs -l kubernetes-fleet.io/parent-CRP=app", "app-0-snapshot")
	h.kubectl(t, "get fleet", "clusterresourceplacement.placement.kubernetes-fleet.io/app")
	h.refuses(t, placement+"  revisionHistoryLimit: 0\n", "apply -f -", "spec.revisionHistoryLimit")
	h.refuses(t, "", "delete crd clusterresourceplacements.placement.kubernetes-fleet.io", "cannot be changed or deleted")
}

func (h hub) helm(t *testing.T) {
	t.Setenv("HELM_CACHE_HOME", t.TempDir())
	helm := func(line string) string {
		t.Helper()
		args := append([]string{"--kubeconfig", h.Kubeconfig, "-n", "shop"}, strings.Fields(line)...)
		return rig.Must(rig.Run(t.Context(), "", rig.Must(rig.Tool("helm"))(t), args...))(t)
	}
	const greetings = "-n shop get configmap/shop widget/shop -o jsonpath={..greeting}"
	helm("install shop testdata/chart --create-namespace")
	h.kubectl(t, greetings, "hello hello")
	helm("upgrade shop testdata/chart --set greeting=hi,extra=true")
	h.kubectl(t, greetings, "hi hi")
	h.kubectl(t, "-n shop get secret extra")
	helm("rollback shop 1")
	h.kubectl(t, greetings, "hello hello")
	h.refuses(t, "", "-n shop get secret extra", "not found")
	contains(t, "helm history", helm("history shop"), "Rollback to 1")
	helm("uninstall shop")
	if left := h.kubectl(t, "-n shop get configmaps,secrets,widgets -o name"); left != "" {
		t.Errorf("left after uninstall: %s", left)
	}
}

func (h hub) restart(t *testing.T) {
	const secrets = "-n app get secrets -o jsonpath={.items[0].data.password}/{.items[0].metadata.resourceVersion}"
	password := []byte("kustomized-password")
	encoded := base64.StdEncoding.AppendEncode(nil, password)
	before := h.kubectl(t, secrets, string(encoded))
	output := h.Process.Output()
	rig.Check(t, h.Restart(t.Context()))
	h.kubectl(t, secrets, before)

	check := func(where string, content []byte) {
		if bytes.Contains(content, password) || bytes.Contains(content, encoded) {
			t.Errorf("a Secret's value is in %s", where)
		}
	}
	check("the hub's output", []byte(output))
	rig.Check(t, filepath.WalkDir(h.Data, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && !strings.Contains(path, "kubectl-cache") {
			content, _ := os.ReadFile(path) // the running hub may have removed it
			check(path, content)
		}
		return nil
	}))

	h.kubectl(t, "delete namespace app", "deleted")
	if left := h.kubectl(t, "get all,secrets -A -o name"); left != "" {
		t.Errorf("left after the namespace: %s", left)
	}
}
