package pods

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// hookChart's hooks call the test with their name and the chart's value, and fail if that is "bad".
const hookChart = `
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data: {v: {{ .Values.v | quote }}}
{{- range list "pre-install" "post-install" "pre-upgrade" "pre-rollback" "pre-delete" "test" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ . }}
  annotations: {helm.sh/hook: {{ . }}, helm.sh/hook-delete-policy: "before-hook-creation,hook-succeeded"}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 0
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: hook
        image: ` + rig.ShellImage + `
        command: [sh, -c, 'wget -qO- "http://calls.test:8000/{{ . }}:{{ $.Values.v }}:$WORD" && test {{ $.Values.v }} != bad || exit 3']
        envFrom: [{secretRef: {name: word}}]
{{- end }}
---
apiVersion: v1
kind: Secret
metadata: {name: word, annotations: {helm.sh/hook: pre-install}}
stringData: {WORD: sealed}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: hook, annotations: {helm.sh/hook: pre-install}}
`

func TestHelmAgainstTheHubLeavesItsHooksToTheMembers(t *testing.T) {
	ctx, r := t.Context(), rig.ForTest(t)
	hub := rig.Must(r.Hub(ctx))(t)
	east := rig.Must(r.PodCluster(ctx, "east", rig.PodOptions{}))(t)
	rig.Must(hub.Join(ctx, east.Cluster))(t)

	var mu sync.Mutex
	var calls []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		calls = append(calls, strings.TrimSuffix(request.URL.Path[1:], ":sealed"))
	}))
	defer server.Close()
	rig.Check(t, east.Reach(8000, server.Listener.Addr().String()))

	chart := t.TempDir()
	rig.Check(t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	rig.Check(t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: app, version: 0.1.0}"), 0o600))
	rig.Check(t, os.WriteFile(filepath.Join(chart, "templates", "all.yaml"), []byte(hookChart), 0o600))
	helm := func(args ...string) string {
		t.Helper()
		command := []string{"-c", `"$0" "$@" 2>&1`, rig.Must(rig.Tool("helm"))(t), "--kubeconfig", hub.Kubeconfig, "--namespace", "shop", "--timeout", "2m"}
		return rig.Must(rig.Run(ctx, "", "sh", append(command, args...)...))(t)
	}
	// expect waits for a status, and for the hooks that have run since the last call and the value on the member.
	expect := func(status, wantCalls, wantValue string) {
		t.Helper()
		rig.Eventually(t, func() error {
			shown, err := hub.Pennant(ctx, "status", "shop")
			if err != nil {
				return err
			}
			value, err := east.Kubectl(ctx, "get", "configmap/app", "--namespace", "shop", "--ignore-not-found", "-o", "jsonpath={.data.v}")
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			if got := strings.Join(calls, " "); got != wantCalls || value != wantValue || !strings.Contains(shown, status) {
				return fmt.Errorf("hooks %q ran and the value is %q; want %q, %q and %q in:\n%s", got, value, wantCalls, wantValue, status, shown)
			}
			calls = nil
			return nil
		})
	}
	rig.Must(hub.Apply(ctx, `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: shop},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}]}}`))(t)
	expect("shop: Available", "", "")

	if printed := helm("install", "app", chart, "--set", "v=one"); !strings.Contains(printed, "leaves it to each member") {
		t.Errorf("Helm was not told what became of its hooks:\n%s", printed)
	}
	expect("shop: Available", "pre-install:one post-install:one", "one")
	rig.Must(east.Kubectl(ctx, "get", "clusterrole/hook"))(t)
	helm("upgrade", "app", chart, "--set", "v=two")
	expect("shop: Available", "pre-upgrade:two", "two")
	helm("upgrade", "app", chart, "--set", "v=bad")
	expect("container hook exited with code 3", "pre-upgrade:bad", "two")
	helm("rollback", "app", "1")
	expect("shop: Available", "pre-rollback:one", "one")
	helm("uninstall", "app")
	expect("pennant rollout confirm", "", "one")
	rig.Must(hub.Pennant(ctx, "rollout", "confirm", "shop"))(t)
	expect("shop: Available", "pre-delete:one", "")
	helm("install", "app", chart, "--set", "v=three", "--no-hooks")
	expect("shop: Available", "", "three")
	if left := rig.Must(east.Kubectl(ctx, "get", "secret/word", "clusterrole/hook", "--namespace", "shop", "--ignore-not-found"))(t); left != "" {
		t.Errorf("hooks have left:\n%s", left)
	}
}
