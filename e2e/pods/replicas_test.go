package pods

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// divide writes the namespace, a placement of it with a policy in flow style, and objects.
func (w ward) divide(policy string, objects ...string) {
	w.Helper()
	w.apply(append([]string{`{apiVersion: v1, kind: Namespace, metadata: {name: NS}}`,
		`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: NS},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: NS}], policy: {` + policy + `}}}`}, objects...)...)
}

// withSpec adds fields to the spec of a workload.
func withSpec(workload, fields string) string {
	return strings.Replace(workload, "spec: {", "spec: {"+fields+", ", 1)
}

func onlyOn(cluster string) string {
	return "replicas: {division: Weighted, weights: [{clusterSelector: {matchLabels: {kubernetes-fleet.io/member-name: " + cluster + "}}, weight: 1}]}"
}

// readyPods counts a cluster's pods of web that are ready and not being deleted.
func (w ward) readyPods(ctx context.Context, cluster int) (n int, err error) {
	pods, err := w.clusters[cluster].Client.CoreV1().Pods(w.name).List(ctx, metav1.ListOptions{LabelSelector: "app=web"})
	if err != nil {
		return 0, err
	}
	for _, pod := range pods.Items {
		if pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		}) {
			n++
		}
	}
	return n, nil
}

// runs waits until each cluster has exactly so many ready pods.
func (w ward) runs(want ...int) {
	w.Helper()
	rig.Eventually(w, func() (err error) {
		got := make([]int, len(want))
		for i := range want {
			if got[i], err = w.readyPods(w.Context(), i); err != nil {
				return err
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the clusters have %v ready pods, want %v", got, want)
		}
		return nil
	})
}

// fewestDuring counts the fleet's ready pods over and over while a function runs, and returns the least.
func (w ward) fewestDuring(run func()) int {
	ctx, stop := context.WithCancel(w.Context())
	defer stop()
	fewest := make(chan int, 1)
	go func() {
		least := math.MaxInt
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			sum := 0
			// The cluster that grows is the last, and is counted first, so that a count is never too high.
			for i := range slices.Backward(w.clusters) {
				n, err := w.readyPods(w.Context(), i)
				if err != nil && ctx.Err() == nil {
					w.Error(err)
				}
				sum += n
			}
			least = min(least, sum)
		}
		fewest <- least
	}()
	run()
	stop()
	return <-fewest
}

func (w ward) available() {
	w.Helper()
	w.shows("status NS", w.name+": Available")
}

func (w ward) kubectl(cluster int, line string) string {
	w.Helper()
	return rig.Must(w.clusters[cluster].Kubectl(w.Context(), w.words(line)...))(w)
}

func TestReplicasAreDividedAndSurviveTheLossOfACluster(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs three clusters")
	}
	r, ctx := rig.ForTest(t), t.Context()
	w := ward{T: t, name: "shop", hub: rig.Must(r.Hub(ctx))(t), clusters: rig.Must(r.PodClusters(ctx, "a", "b", "c"))(t)}
	var agent *rig.Process
	for _, c := range w.clusters {
		agent = rig.Must(w.hub.Join(ctx, c.Cluster))(t)
	}
	w.each(map[string]func(ward){
		"room": roomIsCountedOnNodes, "stuck": unschedulableReplicasMove, "claims": aMoveKeepsClaimsAndRunsNoHook,
		"scaled": anAutoscalerMovesWithItsWorkload, "job": aJobsCompletionsAddUp,
	})

	rig.Must(w.hub.Kubectl(ctx, "patch", "membercluster", "c", "--type=merge", "--patch", `{"spec": {"heartbeatPeriodSeconds": 5}}`))(t)
	// A pod takes some seconds to become ready, so that shrinking too early would show.
	web := withSpec(workload("Deployment", "readinessProbe: {httpGet: {port: 8080}, initialDelaySeconds: 4, periodSeconds: 2, timeoutSeconds: 30}", ""), "replicas: 12")
	w.divide("failover: {afterSeconds: 5}, replicas: {division: Weighted}", web)
	w.runs(4, 4, 4)
	w.available()

	// The cluster dies with its pods, so its last report to the hub is no longer true.
	agent.Kill()
	w.kubectl(2, "cordon c")
	w.kubectl(2, "delete pods --namespace NS --all")
	w.runs(6, 6, 0)

	fewest := w.fewestDuring(func() {
		rig.Must(agent.Again())(t)
		w.has(2, "get deployment web --namespace NS -o jsonpath={.spec.replicas}", "0")
		w.kubectl(2, "uncordon c")
		rig.Must(w.hub.Pennant(ctx, "rebalance", w.name, "--wait"))(t)
		w.runs(4, 4, 4)
	})
	if fewest != 12 {
		t.Errorf("at the worst moment %d pods were ready, want 12", fewest)
	}
	t.Log(w.shows("explain NS", "12 of 12 replicas placed"))
}

func roomIsCountedOnNodes(w ward) {
	offer := func(cluster, slots int) {
		w.kubectl(cluster, fmt.Sprintf(`patch node %s --subresource=status --type=merge --patch {"status":{"capacity":{"example.test/slot":"%d"}}}`, w.clusters[cluster].Name, slots))
	}
	offer(0, 2)
	offer(1, 1)
	w.divide("replicas: {division: Capacity}", withSpec(workload("Deployment", "resources: {limits: {example.test/slot: 1}}", ""), "replicas: 4"))
	w.runs(2, 1, 0)
	w.Log(w.shows("status NS", "no cluster can take 1 of its 4 replicas"))
	offer(2, 5)
	w.runs(2, 1, 1)
}

func unschedulableReplicasMove(w ward) {
	w.kubectl(0, "label node a disk=fast")
	w.kubectl(1, "label node b disk=fast")
	w.divide("replicas: {division: Weighted, moveUnavailable: {afterSeconds: 45}}", withSpec(workload("Deployment", "", "nodeSelector: {disk: fast}"), "replicas: 3"))
	w.has(2, "get deployment web --namespace NS -o jsonpath={.spec.replicas}", "1")
	w.has(2, "get deployment web --namespace NS -o jsonpath={.spec.replicas}", "0")
	w.available()
	w.shows("explain NS", "3 of 3 replicas placed", "replicas stayed unavailable there")
}

func aMoveKeepsClaimsAndRunsNoHook(w ward) {
	set := withSpec(workload("StatefulSet", "volumeMounts: [{name: data, mountPath: /data}]", ""), `persistentVolumeClaimRetentionPolicy: {whenScaled: Delete},
 volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]`)
	hook := `{apiVersion: v1, kind: ConfigMap, metadata: {name: migration, namespace: NS, annotations: {argocd.argoproj.io/hook: PreSync}}}`
	w.divide(onlyOn("a"), set, hook)
	w.runs(1, 0, 0)
	w.available()
	const identities = "get pvc/data-web-0 configmap/migration --namespace NS -o jsonpath={.items[*].metadata['uid','deletionTimestamp','ownerReferences']}"
	before := w.kubectl(0, identities)
	w.divide(onlyOn("b"))
	w.runs(0, 1, 0)
	w.available()
	w.has(0, "get pods --namespace NS -o name", "")
	if after := w.kubectl(0, identities); after != before {
		w.Errorf("the claim and the hook were %s, and are %s", before, after)
	}
}

func anAutoscalerMovesWithItsWorkload(w ward) {
	const bounds = "get hpa --namespace NS -o jsonpath={.items[*].spec['minReplicas','maxReplicas']}"
	w.divide(onlyOn("a"), workload("Deployment", "", ""), `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: NS},
 spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 9}}`)
	w.runs(2, 0, 0)
	w.has(0, bounds, "2 9")
	if fewest := w.fewestDuring(func() {
		w.divide(onlyOn("c"))
		w.runs(0, 0, 2)
	}); fewest != 2 {
		w.Errorf("at the worst moment %d pods were ready, want 2", fewest)
	}
	w.has(0, bounds, "")
	w.has(2, bounds, "2 9")
}

func aJobsCompletionsAddUp(w ward) {
	job := func(parallelism int) string {
		return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: batch, namespace: NS}, spec: {parallelism: %d, completions: 5,
 template: {spec: {restartPolicy: Never, containers: [{name: app, image: %s, %s}]}}}}`, parallelism, rig.ShellImage, script("sleep 2"))
	}
	w.divide("replicas: {division: Weighted}", job(2))
	w.shows("explain NS", "2 of 2 replicas placed")
	// A member would refuse other completions, so neither the plan nor the edit may bring any.
	plan, _ := w.hub.PennantWithInput(w.Context(), w.documents([]string{job(4)}), "plan", "-f", "-") // It exits with 1 for a change.
	if !strings.Contains(plan, "1 -> 2 on") || strings.Contains(plan, "FAIL") {
		w.Errorf("the plan is:\n%s", plan)
	}
	w.apply(job(4))
	w.shows("status NS", w.name+": Available, revision 1")
	var succeeded []string
	for i := range w.clusters {
		succeeded = append(succeeded, w.kubectl(i, "get jobs --namespace NS -o jsonpath={.items[*].status.succeeded}"))
	}
	if slices.Sort(succeeded); !slices.Equal(succeeded, []string{"", "2", "3"}) {
		w.Errorf("the clusters completed %q", succeeded)
	}
}
