package pods

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

const (
	atFirstFailure = "autoRollback: {failureThreshold: 1}, rollingUpdate: {maxUnavailable: 1, minHealthySeconds: 1}"
	badImage       = "image: example.test/none:1"
	lateCrash      = "sleep 10; exit 3"
	generation     = "get deployment web -n NS -o jsonpath={.metadata.generation}"
)

// rollsBack returns a case in which a workload goes from healthy to bad. The reason must show
// in status, must count as a failure, and the cluster must come back.
func rollsBack(kind, container, pod, reason string, onMembers ...string) func(ward) {
	return func(w ward) {
		w.place(atFirstFailure, workload(kind, "", ""))
		w.good(0)
		if len(onMembers) > 0 {
			w.onMembers(onMembers...)
		}
		w.apply(workload(kind, container, pod))
		w.shows("status NS", reason)
		w.shows("rollout status NS", "rolled back to 0: it failed on east", reason)
		w.shows("rollout status NS -o json", `"phase": "RolledBack"`)
	}
}

const (
	baseline = "{apiVersion: v1, kind: Namespace, metadata: {name: NS, labels: {pod-security.kubernetes.io/enforce: baseline}}}"
	cpuQuota = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: cpu, namespace: NS}, spec: {hard: {requests.ephemeral-storage: 1Mi}}}"
)

func TestAPodsOwnReasonShowsAndCountsAsAFailure(t *testing.T) {
	startWard(t, "east").each(map[string]func(ward){
		"image":           rollsBack("Deployment", badImage, "", "container app cannot pull its image example.test/none:1"),
		"crash":           rollsBack("Deployment", script("exit 7"), "", "container app exited with code 7"),
		"secret-variable": rollsBack("Deployment", "envFrom: [{secretRef: {name: absent}}]", "", `secret "absent" not found`),
		"secret-volume": rollsBack("Deployment", "volumeMounts: [{name: v, mountPath: /v}]", "volumes: [{name: v, secret: {secretName: absent}}]",
			`secret "absent" not found`),
		"security": rollsBack("DaemonSet", "securityContext: {privileged: true}", "", "violates PodSecurity", baseline),
		"quota":    rollsBack("Deployment", "resources: {requests: {ephemeral-storage: 1Gi}}", "", "exceeded quota: cpu", cpuQuota),
		// Kubernetes leaves this pod broken after the rollback.
		"statefulset": rollsBack("StatefulSet", badImage, "", "cannot pull its image"),
		"claim": func(w ward) {
			w.place("", `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: nightly, namespace: NS},
 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`)
			w.good(0)
			w.has(0, "get pvc nightly -n NS -o jsonpath={.status.phase}", "Pending")
		},
	})
}

func TestALateCrashStopsAtTheFirstCluster(t *testing.T) {
	startWard(t, "east", "west").each(map[string]func(ward){
		"unset": func(w ward) {
			w.place("", workload("Deployment", "", ""))
			w.good(0)
			w.apply(workload("Deployment", script(lateCrash), ""))
			w.shows("rollout status NS", "east", "container app exited with code 3")
			// Longer than minHealthySeconds, in which the pod is ready twice more.
			time.Sleep(35 * time.Second)
			w.has(1, generation, "1")
			w.good(0)
		},
		"stuck-everywhere": func(w ward) {
			stuck := strings.ReplaceAll(workload("Deployment", badImage, ""), "web", "stuck")
			w.place("", workload("Deployment", "", ""), stuck)
			for i := range w.clusters {
				w.has(i, "get deployment web -n NS -o jsonpath={.status.availableReplicas}", "1")
			}
			w.apply(workload("Deployment", "image: example.test/none:2", ""))
			w.shows("rollout status NS", "east", "example.test/none:2")
			w.has(1, generation, "1")
			w.place("rollingUpdate: {minHealthySeconds: 1}", workload("Deployment", "args: []", ""), strings.ReplaceAll(workload("Deployment", "", ""), "web", "stuck"))
			w.good(2)
		},
	})
}

func TestSlowerFailuresOfPods(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes minutes")
	}
	startWard(t, "east").each(map[string]func(ward){
		"unschedulable": rollsBack("Deployment", "resources: {requests: {cpu: '999'}}", "", "Insufficient cpu"),
		"init":          rollsBack("Deployment", "", "initContainers: [{name: migrate, image: "+rig.ShellImage+", "+script("exit 4")+"}]", "container migrate exited with code 4"),
		"no-program":    rollsBack("DaemonSet", "command: [/absent]", "", "/absent"),
		"stateful-loop": rollsBack("StatefulSet", script("exit 5"), "", "exited with code 5"),
		"after-completion": func(w ward) {
			w.place(atFirstFailure, workload("Deployment", "", ""))
			w.good(0)
			w.apply(workload("Deployment", script(lateCrash), ""))
			w.shows("log --placement NS", "revision 1 is good")
			w.shows("rollout status NS", "exited with code 3")
			w.shows("log --placement NS", "revision 1 is not good after all")
			w.shows("rollout status NS", "revision 1 rolled back to 0")
			w.good(0)
		},
		"first-statefulset": func(w ward) {
			w.place(atFirstFailure, workload("StatefulSet", badImage, ""))
			w.shows("status NS", "cannot pull its image")
			w.apply(workload("StatefulSet", "", ""))
			w.good(1)
		},
		"probe": func(w ward) {
			w.place("", workload("Deployment", "readinessProbe: {httpGet: {path: /absent, port: 8080}, periodSeconds: 1}", ""))
			w.shows("status NS", "Readiness probe failed", "404")
		},
		"job": func(w ward) {
			w.place("", `{apiVersion: batch/v1, kind: Job, metadata: {name: once, namespace: NS}, spec: {backoffLimit: 0,
 template: {spec: {restartPolicy: Never, containers: [{name: app, image: `+rig.ShellImage+`, `+script("exit 9")+`}]}}}}`)
			w.shows("status NS", "the Job failed", "exited with code 9")
		},
		"restart": func(w ward) {
			w.place("", workload("Deployment", script("while ! rm /tmp/v/stop; do sleep 1; done; exit 6")+", volumeMounts: [{name: v, mountPath: /tmp/v}]", "volumes: [{name: v, emptyDir: {}}]"))
			w.good(0)
			w.has(0, "exec -n NS deployment/web -- touch /tmp/v/stop", "")
			w.shows("log --placement NS -o json", "exited with code 6")
			w.shows("rollout status NS -o json", `"phase": "Complete"`)
		},
	})
}

func TestARollbackGoesPastARecreation(t *testing.T) {
	w := startWard(t, "east")
	w.name = "shop"
	first := workload("Deployment", "", "")
	relabelled := func(container string) string {
		return strings.NewReplacer("app: web", "app: shop", "namespace: NS}", `namespace: NS, annotations: {pennant.dev/recreate: "true"}}`).
			Replace(workload("Deployment", container, ""))
	}
	const selector = "get deployment web -n NS -o jsonpath={.spec.selector.matchLabels.app}"
	w.place("rollingUpdate: {minHealthySeconds: 0}", first)
	w.good(0)
	w.apply(relabelled(badImage))
	w.has(0, selector, "shop")
	w.shows("rollout undo NS")
	w.shows("rollout status NS -o json", `"phase": "RolledBack"`)
	w.has(0, selector, "web")

	// The same by writing the old manifest again.
	w.apply(relabelled(""))
	w.good(2)
	w.apply(first)
	w.good(3)
	w.has(0, selector, "web")

	w.apply(strings.ReplaceAll(first, "app: web", "app: other"))
	w.shows("status NS", "immutable", "pennant.dev/recreate")
}

func TestAWebhookThatIsDownForAMomentFailsNoRevision(t *testing.T) {
	w := startWard(t, "east")
	w.name = "shop"
	config := func(version string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: NS}, data: {version: " + version + "}}"
	}
	w.place(atFirstFailure, config("one"))
	w.good(0)
	w.onMembers(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: policy}, webhooks: [{
 name: policy.example.com, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: 1, clientConfig: {service: {namespace: NS, name: policy}},
 namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}}, rules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [configmaps]}]}]}`)
	rig.Eventually(t, func() error {
		_, err := w.clusters[0].Kubectl(t.Context(), w.words("create configmap probe -n NS --dry-run=server")...)
		if err == nil {
			return errWebhookUnused
		}
		return nil
	})
	w.apply(config("two"))
	w.shows("status NS", "failed calling webhook")
	rig.Must(w.clusters[0].Kubectl(t.Context(), "delete", "validatingwebhookconfiguration", "policy"))(t)
	w.good(1)
}

var errWebhookUnused = errors.New("the API server does not call the webhook yet")

func TestAClusterWithoutAUsableNodeHasNoCapacity(t *testing.T) {
	r, ctx := rig.ForTest(t), t.Context()
	c := rig.Must(r.PodCluster(ctx, "east", rig.PodOptions{ControllerFlags: []string{"--node-monitor-grace-period=15s"}}))(t)
	w := ward{T: t, hub: rig.Must(r.Hub(ctx))(t)}
	rig.Must(w.hub.Join(ctx, c.Cluster))(t)
	none := func() {
		t.Helper()
		w.shows("status", "NoCapacity")
		w.shows("doctor", "no node is ready and schedulable: east")
		free := rig.Must(w.hub.Kubectl(ctx, "get", "membercluster", "east", "-o", "jsonpath={.status.resourceUsage.available.cpu}"))(t)
		if free != "0" {
			t.Errorf("the cluster has %s CPUs free", free)
		}
	}
	node := strings.TrimSpace(rig.Must(c.Kubectl(ctx, "get", "nodes", "-o", "name"))(t))
	rig.Must(c.Kubectl(ctx, "cordon", node))(t)
	none()
	rig.Must(c.Kubectl(ctx, "uncordon", node))(t)
	w.shows("doctor", "1 of 1 clusters are ready")
	if !testing.Short() {
		rig.Must(c.OnNode(ctx, "sh", "-c", "kill -STOP $(cat /run/kubelet.pid)"))(t)
		none()
	}
}
