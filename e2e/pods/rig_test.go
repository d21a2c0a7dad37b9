package pods

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

func TestAClusterHasServicesNamesVolumesAndAWayToTheTest(t *testing.T) {
	ctx := t.Context()
	c := rig.Must(rig.ForTest(t).PodCluster(ctx, "east", rig.PodOptions{}))(t)
	rig.Check(t, c.AddImage(ctx, rig.Image{Name: "example.test/web:2", Files: map[string]string{"/www/index.html": "two"}, User: "1000"}))
	rig.Must(c.Apply(ctx, `
{apiVersion: v1, kind: Namespace, metadata: {name: trial}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: trial}
spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: web, namespace: trial}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      securityContext: {fsGroup: 1000}
      containers:
      - name: web
        image: example.test/web:2
        readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}
        volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`))(t)
	prints := func(want, script string) {
		t.Helper()
		rig.Eventually(t, func() error {
			got, err := c.Kubectl(ctx, "exec", "--namespace", "trial", "web-0", "--", "timeout", "5", "sh", "-c", script)
			if err == nil && got != want {
				err = fmt.Errorf("%s printed %q, want %q", script, got, want)
			}
			return err
		})
	}
	prints("two", "wget -qO- http://web")
	prints("kept", "printf kept >/data/file && cat /data/file")

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "outside") }))
	defer server.Close()
	rig.Check(t, c.Reach(8000, server.Listener.Addr().String()))
	prints("outside", "wget -qO- http://server.test:8000")
	rig.Check(t, c.Reach(8001, rig.Must(c.Expose(ctx, "trial", "web", 80))(t)))
	prints("two", "wget -qO- http://balancer.test:8001")
}
