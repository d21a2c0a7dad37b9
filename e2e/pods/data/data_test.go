// Package data_test shows, with real pods and volumes, that data outlives its placement.
package data_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

const (
	placement = `
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: shop}
spec:
  resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}]
`
	// The web server has a claim of its own and scratch space. The database's claim goes with its set.
	application = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: uploads, namespace: shop}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: web, image: IMAGE, volumeMounts: [{name: data, mountPath: /data}, {name: scratch, mountPath: /scratch}]}
      volumes:
      - {name: data, persistentVolumeClaim: {claimName: uploads}}
      - name: scratch
        ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: IMAGE, volumeMounts: [{name: data, mountPath: /data}]}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
`
)

func TestDataOutlivesItsPlacement(t *testing.T) {
	ctx, r := t.Context(), rig.ForTest(t)
	hub := rig.Must(r.Hub(ctx))(t)
	east := rig.Must(r.PodCluster(ctx, "east", rig.PodOptions{}))(t)
	rig.Must(hub.Join(ctx, east.Cluster))(t)
	// shows waits until a command's output, or its error, has each text.
	shows := func(run func(context.Context, ...string) (string, error), args string, texts ...string) {
		t.Helper()
		rig.Eventually(t, func() error {
			out, err := run(ctx, strings.Fields(args)...)
			for _, text := range texts {
				if !strings.Contains(fmt.Sprint(out, err), text) {
					return fmt.Errorf("%s: no %q in %s", args, text, fmt.Sprint(out, err))
				}
			}
			t.Logf("$ %s\n%s", args, out)
			return nil
		})
	}
	apply := func(documents string) {
		t.Helper()
		rig.Must(hub.PennantWithInput(ctx, strings.ReplaceAll(documents, "IMAGE", rig.ShellImage), "apply", "-f", "-", "--wait"))(t)
	}
	workloads := []string{"deployment/web", "statefulset/db"}

	apply(application + "---" + placement)
	for _, workload := range workloads {
		rig.Must(east.Kubectl(ctx, "exec", "-n", "shop", workload, "--", "sh", "-c", "echo precious >/data/file"))(t)
	}

	shows(hub.Kubectl, "delete crp/shop", "deleted")
	shows(east.Kubectl, "get -n shop deployment/web", "NotFound")
	shows(east.Kubectl, "get -n shop pods -l app=web -o jsonpath={.items}", "[]")
	shows(hub.Pennant, "status", "Kept")
	shows(hub.Pennant, "status shop", "Namespace/shop", "PersistentVolumeClaim/shop/uploads", "StatefulSet.apps/shop/db")
	shows(hub.Pennant, "kept", "it holds data", "deleting it would delete PersistentVolumeClaim/shop/data-db-0")

	apply(placement)
	for _, workload := range workloads {
		shows(east.Kubectl, "exec -n shop "+workload+" -- cat /data/file", "precious")
	}
	shows(hub.Pennant, "kept", "nothing is kept")

	shows(hub.Kubectl, "delete crp/shop", "deleted")
	shows(hub.Pennant, "status", "Kept")
	shows(hub.Pennant, "kept delete shop", "to delete 3 kept objects, add --yes")
	shows(hub.Pennant, "kept delete shop PersistentVolumeClaim/shop/upload --yes", "is not kept")
	shows(hub.Pennant, "kept delete shop --yes", "StatefulSet.apps/shop/db on east: delete ordered")
	shows(east.Kubectl, "get namespace/shop", "NotFound")
	shows(hub.Pennant, "status", "No placements")
}
