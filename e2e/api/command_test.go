package api_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// configMaps returns a Namespace's worth of ConfigMaps that all hold a value.
func configMaps(namespace string, n int, value string) string {
	var docs strings.Builder
	for i := range n {
		fmt.Fprintf(&docs, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d, namespace: %s}, data: {v: \"%s\"}}\n", i, namespace, value)
	}
	return docs.String()
}

func (h hub) oneCommandIsOneRevision(t *testing.T) {
	rig.Must(h.Apply(t.Context(), strings.ReplaceAll(placement, "name: app", "name: whole")+"---\n{apiVersion: v1, kind: Namespace, metadata: {name: whole}}"))(t)
	revisions := 0
	expectOneMore := func(what string) {
		t.Helper()
		revisions++
		h.kubectl(t, fmt.Sprintf("wait --for=jsonpath={.status.observedResourceIndex}=%d --timeout=60s crp/whole", revisions-1))
		rig.Eventually(t, func() error {
			log := rig.Must(h.Pennant(t.Context(), "log", "--type", "object", "--type", "revision.cut"))(t)
			if last := log[strings.LastIndex(strings.TrimSpace(log), "\n"):]; !strings.Contains(last, "whole: revision cut") && !strings.Contains(last, "sh.helm.release") {
				return fmt.Errorf("the selector has yet to answer %s", last)
			}
			return nil
		})
		if log := rig.Must(h.Pennant(t.Context(), "log", "--type", "revision.cut", "--placement", "whole"))(t); strings.Count(log, "revision cut") != revisions {
			t.Fatalf("after %s there should be %d revisions:\n%s", what, revisions, log)
		}
	}
	expectOneMore("the placement")
	for _, value := range []string{"created", "edited"} {
		rig.Must(h.KubectlWithInput(t.Context(), configMaps("whole", 15, value), "apply", "-f", "-"))(t)
		expectOneMore("kubectl apply")
	}
	rig.Must(h.KubectlWithInput(t.Context(), configMaps("whole", 15, ""), "delete", "-f", "-"))(t)
	expectOneMore("kubectl delete")

	chart := t.TempDir()
	for name, text := range map[string]string{
		"Chart.yaml":          "{apiVersion: v2, name: whole, version: 1.0.0}",
		"templates/maps.yaml": configMaps("whole", 15, "{{ .Values.v }}"),
	} {
		path := filepath.Join(chart, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("HELM_CACHE_HOME", t.TempDir())
	for _, line := range []string{"install whole " + chart + " --set v=1", "upgrade whole " + chart + " --set v=2 --wait", "rollback whole 1", "uninstall whole"} {
		args := append([]string{"--kubeconfig", h.Kubeconfig, "-n", "whole"}, strings.Fields(line)...)
		rig.Must(rig.Run(t.Context(), "", rig.Must(rig.Tool("helm"))(t), args...))(t)
		expectOneMore("helm " + line)
	}

	// A client that stays connected, and keeps asking, holds nothing for long.
	config := rig.Must(clientcmd.BuildConfigFromFlags("", h.Kubeconfig))(t)
	client := rig.Must(kubernetes.NewForConfig(config))(t).CoreV1().RESTClient()
	const lingering = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "lingering"}}`
	rig.Must(client.Post().Namespace("whole").Resource("configmaps").SetHeader("Kubectl-Session", "one").Body([]byte(lingering)).DoRaw(t.Context()))(t)
	rig.Eventually(t, func() error {
		rig.Must(client.Get().Namespace("whole").Resource("configmaps").SetHeader("Kubectl-Session", "one").DoRaw(t.Context()))(t)
		_, err := h.Kubectl(t.Context(), "get", "crs", fmt.Sprintf("whole-%d-snapshot", revisions))
		return err
	})
}
