package pods

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// waitedChart leaves out the defaults that clients depend on.
const waitedChart = `
{{- range list "Deployment" "StatefulSet" "DaemonSet" }}
---
apiVersion: apps/v1
kind: {{ . }}
metadata: {name: web}
spec:
  selector: {matchLabels: {app: {{ . }}}}
  template:
    metadata: {labels: {app: {{ . }}}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: app, image: {{ $.Values.image | quote }}, imagePullPolicy: Never}]
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: Deployment}, ports: [{port: 8080}]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: fill}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: fill, image: ` + rig.ShellImage + `, command: [touch, /data/file], volumeMounts: [{name: data, mountPath: /data}]}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
`

func TestClientsOfTheHubWaitForTheWholeFleet(t *testing.T) {
	w := startWard(t, "east", "west")
	w.name = "shop"
	w.place("rollingUpdate: {maxUnavailable: 100%}")
	chart := t.TempDir()
	rig.Check(t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	rig.Check(t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte("{apiVersion: v2, name: app, version: 0.1.0}"), 0o600))
	rig.Check(t, os.WriteFile(filepath.Join(chart, "templates", "all.yaml"), []byte(waitedChart), 0o600))
	helm := func(image, timeout string) error {
		_, err := rig.Run(t.Context(), "", rig.Must(rig.Tool("helm"))(t), "--kubeconfig", w.hub.Kubeconfig, "--namespace", w.name,
			"upgrade", "--install", "app", chart, "--set", "image="+image, "--wait", "--timeout", timeout)
		return err
	}
	kubectl := func(line string) (string, error) { return w.hub.Kubectl(t.Context(), w.words("-n NS "+line)...) }
	waits := []string{
		"rollout status deployment/web", "rollout status statefulset/web", "rollout status daemonset/web",
		"wait --for=condition=Available deployment/web", "wait --for=condition=Ready statefulset/web",
	}
	// running does not wait: the pods must be there by the time that a client has returned.
	running := func(image string) {
		t.Helper()
		for _, c := range w.clusters {
			got := rig.Must(c.Kubectl(t.Context(), w.words(`-n NS get pods -l app -o jsonpath={.items[*].status.containerStatuses[?(@.ready==true)].image}`)...))(t)
			if strings.Count(got, image) != 3 {
				t.Fatalf("%s has ready pods of %q, want three of %s", c.Name, got, image)
			}
		}
	}

	rig.Check(t, helm(rig.ShellImage, "3m"))
	running(rig.ShellImage)
	for _, line := range append(waits, "wait --for=condition=Complete job/fill", "wait --for=jsonpath={.status.phase}=Bound pvc/data") {
		rig.Must(kubectl(line + " --timeout=2m"))(t)
	}
	if got := strings.Fields(rig.Must(kubectl("get deployment web --no-headers"))(t)); got[1] != "1/1" {
		t.Errorf("kubectl get printed %q", got)
	}

	// West lacks the next image.
	const next = "example.test/web:2"
	rig.Check(t, w.clusters[0].AddImage(t.Context(), rig.Image{Name: next, Files: map[string]string{"/www/index.html": "two"}}))
	if err := helm(next, "15s"); err == nil || !strings.Contains(err.Error(), "Deployment") {
		t.Fatalf("with one cluster broken, Helm returned %v", err)
	}
	for _, condition := range []string{"Available deployment", "Ready statefulset", "Ready daemonset"} {
		name, kind, _ := strings.Cut(condition, " ")
		rig.Must(kubectl(`wait --timeout=2m --for=condition=` + name + `=false ` + kind + "/web"))(t)
	}
	rig.Eventually(t, func() error {
		message, err := kubectl("get deployment web -o jsonpath={.status.conditions[0].message}")
		if err == nil && (!strings.HasPrefix(message, "ready on 1 of 2 clusters; west: ") || !strings.Contains(message, "mage")) {
			err = errors.New(message)
		}
		return err
	})
	for _, line := range waits {
		if out, err := kubectl(line + " --timeout=2s"); err == nil || !strings.Contains(err.Error(), "timed out") {
			t.Errorf("with one cluster broken, kubectl %s returned %v:\n%s", line, err, out)
		}
	}

	// The statuses outlast the hub, and a wait ends when the cluster is mended.
	rig.Check(t, w.hub.Restart(t.Context()))
	rig.Check(t, w.clusters[1].AddImage(t.Context(), rig.Image{Name: next, Files: map[string]string{"/www/index.html": "two"}}))
	for _, line := range waits {
		rig.Must(kubectl(line + " --timeout=3m"))(t)
	}
	running(next)
	rig.Check(t, helm(next, "3m"))
}
