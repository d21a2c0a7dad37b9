package readiness_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/services/internal/kube/readiness"
)

const (
	available = readiness.Available
	untracked = readiness.Untracked
	starting  = readiness.Starting
	failed    = readiness.Failed
)

// shape is an object at generation 2, and what is to be said of it.
type shape struct {
	name, spec, status string
	want               readiness.State
	says               string
}

func check(t *testing.T, kinds map[string][]shape) {
	for kind, shapes := range kinds {
		apiVersion, name, _ := strings.Cut(kind, " ")
		for _, s := range shapes {
			var obj unstructured.Unstructured
			text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {generation: 2}, spec: {%s}, status: {%s}}", apiVersion, name, s.spec, s.status)
			if err := yaml.Unmarshal([]byte(text), &obj); err != nil {
				t.Fatalf("%s, %s: %v", name, s.name, err)
			}
			if got := readiness.Judge(&obj); got.State != s.want || !strings.Contains(got.Message, s.says) {
				t.Errorf("%s, %s: got %+v, want state %d and %q", name, s.name, got, s.want, s.says)
			}
		}
	}
}

// conditions writes each "Type=Status" or "Type=Status@Generation" as a condition.
func conditions(list ...string) string {
	for i, c := range list {
		name, rest, _ := strings.Cut(c, "=")
		status, generation, _ := strings.Cut(rest, "@")
		list[i] = fmt.Sprintf("{type: %s, status: %q, message: because of %[1]s, observedGeneration: %[3]s}", name, status, generation+" ")
	}
	return "conditions: [" + strings.Join(list, ", ") + "]"
}

const seen = "observedGeneration: 2, "

func TestBuiltInWorkloads(t *testing.T) {
	const (
		two       = "replicas: 2, "
		onDelete  = "updateStrategy: {type: OnDelete}"
		partition = "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}"
		overdue   = `, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`
	)
	check(t, map[string][]shape{
		"apps/v1 Deployment": {
			{"new", two, "", starting, "not yet seen"},
			{"old status", two, "observedGeneration: 1, replicas: 2, updatedReplicas: 2, availableReplicas: 2", starting, "not yet seen"},
			{"done", two, seen + "replicas: 2, updatedReplicas: 2, availableReplicas: 2", available, ""},
			{"old pods serve", two, seen + "replicas: 3, updatedReplicas: 1, availableReplicas: 2", starting, "replaced"},
			{"last old pod serves", two, seen + "replicas: 3, updatedReplicas: 2, availableReplicas: 2", starting, "replaced"},
			{"recreating", two + "strategy: {type: Recreate}", seen, starting, "replaced"},
			{"scaled to zero", "replicas: 0", seen, available, ""},
			{"scaling down", two, seen + "replicas: 5, updatedReplicas: 5, availableReplicas: 5", available, ""},
			{"paused", two + "paused: true", seen + "replicas: 2, availableReplicas: 2", available, ""},
			{"paused and down", two + "paused: true", seen + "replicas: 2", starting, "available"},
			{"made paused", two + "paused: true", seen, untracked, ""},
			{"overdue", two, seen + "replicas: 3, updatedReplicas: 1, availableReplicas: 2" + overdue, failed, "deadline"},
			{"the template before was overdue", two, seen + "replicas: 2" + overdue, starting, ""},
		},
		"apps/v1 StatefulSet": {
			{"done", two, seen + "replicas: 2, readyReplicas: 2, updatedReplicas: 2", available, ""},
			{"half way", two, seen + "replicas: 2, readyReplicas: 2, updatedReplicas: 1", starting, "replaced"},
			{"within minReadySeconds", two + "minReadySeconds: 9", seen + "replicas: 2, readyReplicas: 2, updatedReplicas: 2, availableReplicas: 1", starting, ""},
			{"at its partition", partition, seen + "replicas: 3, readyReplicas: 3, updatedReplicas: 1", available, ""},
			{"before its partition", partition, seen + "replicas: 3, readyReplicas: 3", starting, ""},
			{"OnDelete", two + onDelete, seen + "replicas: 2, readyReplicas: 2", available, ""},
			{"OnDelete and down", two + onDelete, seen + "replicas: 2", starting, "available"},
			{"scaling down", two, seen + "replicas: 3, readyReplicas: 3, updatedReplicas: 3", starting, "stopping"},
		},
		"apps/v1 DaemonSet": {
			{"new", "", "desiredNumberScheduled: 0", starting, ""},
			{"no node matches", "", seen + "desiredNumberScheduled: 0", available, ""},
			{"half way", "", seen + "desiredNumberScheduled: 2, numberAvailable: 2, updatedNumberScheduled: 1", starting, "replaced"},
			{"OnDelete", onDelete, seen + "desiredNumberScheduled: 2, numberAvailable: 2", available, ""},
			{"OnDelete and down", onDelete, seen + "desiredNumberScheduled: 2, numberAvailable: 1", starting, ""},
		},
		"apps/v1 ReplicaSet":       {{"up", two, seen + "availableReplicas: 2", available, ""}, {"down", two, seen, starting, ""}},
		"v1 ReplicationController": {{"up", two, seen + "availableReplicas: 2", available, ""}, {"down", two, seen, starting, ""}},
		"batch/v1 CronJob":         {{"never run", "", "", available, ""}},
		"batch/v1 Job": {
			{"no parallelism", "parallelism: 0", "", available, ""},
			{"failed", "", conditions("Failed=True"), failed, "because of Failed"},
		},
		"v1 Pod": {
			{"ready", "", "phase: Running, " + conditions("Ready=True"), available, ""},
			{"not ready", "", "phase: Running, " + conditions("Ready=False"), starting, ""},
			{"done", "", "phase: Succeeded", available, ""},
			{"evicted", "", "phase: Failed, reason: Evicted", failed, "Evicted"},
		},
		"v1 PersistentVolumeClaim": {{"lost", "", "phase: Lost", failed, ""}, {"bound", "", "phase: Bound", available, ""}},
		"v1 PersistentVolume":      {{"unclaimed", "", "phase: Available", available, ""}, {"failed", "", "phase: Failed", failed, ""}},
	})
}

func TestOperators(t *testing.T) {
	const pods = "replicas: 2, template: {spec: {containers: [{name: c}]}}"
	check(t, map[string][]shape{
		"argoproj.io/v1alpha1 Rollout": {
			{"healthy", "", `observedGeneration: "2", phase: Healthy, ` + conditions("Available=True", "Healthy=True"), available, ""},
			{"old status", "", `observedGeneration: "1", phase: Healthy`, starting, "not yet seen"},
			{"the stable pods serve", "", `observedGeneration: "2", phase: Progressing, ` + conditions("Available=True"), starting, "Progressing"},
			{"at a step", "", `observedGeneration: "2", phase: Paused, message: CanaryPauseStep, ` + conditions("Available=True"), starting, "CanaryPauseStep"},
			{"aborted", "", `observedGeneration: "2", phase: Degraded, message: RolloutAborted, ` + conditions("Available=True"), failed, "RolloutAborted"},
			{"a hash for a generation", "", `observedGeneration: 7f9c8d, phase: Healthy`, untracked, ""},
		},
		"argoproj.io/v1alpha1 Application": {
			{"healthy", "", "health: {status: Healthy}", untracked, ""},
			{"degraded", "", "health: {status: Degraded}", failed, ""},
		},
		"helm.toolkit.fluxcd.io/v2 HelmRelease": {
			{"new", "", "observedGeneration: -1", starting, ""},
			{"ready", "", seen + conditions("Ready=True@2"), available, ""},
			{"upgrading", "", "observedGeneration: 1, " + conditions("Reconciling=True@2", "Ready=True@1"), starting, "Reconciling"},
			{"stalled", "", seen + conditions("Ready=False@2", "Stalled=True@2"), failed, "because of Stalled"},
			{"suspended", "suspend: true", "observedGeneration: 1", untracked, ""},
		},
		"source.toolkit.fluxcd.io/v1 HelmRepository": {{"static", "type: oci", "observedGeneration: -1", untracked, ""}},
		"cert-manager.io/v1 Certificate": {
			{"ready", "", conditions("Ready=True@2"), available, ""},
			{"only another condition is current", "", conditions("Ready=True@1", "Issuing=True@2"), untracked, ""},
		},
		"monitoring.coreos.com/v1 Prometheus": {
			{"available", "", conditions("Available=True@2", "Reconciled=True@2"), available, ""},
			{"partly", "", conditions("Available=Degraded@2", "Reconciled=True@2"), starting, "Degraded"},
			{"the old pods serve", "", conditions("Available=True@2", "Reconciled=False@2"), starting, "Reconciled"},
		},
		"s3.aws.upbound.io/v1beta1 Bucket": {{"the edit is refused", "", conditions("Ready=True", "Synced=False"), starting, "Synced"}},
		"kafka.strimzi.io/v1beta2 Kafka":   {{"not ready", "", seen + conditions("NotReady=True"), starting, "NotReady"}},
		"keda.sh/v1alpha1 ScaledObject":    {{"idle", "", conditions("Ready=True", "Active=False"), untracked, ""}},
		"bitnami.com/v1alpha1 SealedSecret": {
			{"opened", "", seen + conditions("Synced=True"), available, ""},
			{"wrong key", "", seen + conditions("Synced=False"), starting, ""},
		},
		"rabbitmq.com/v1beta1 RabbitmqCluster": {{"starting", "", seen + conditions("AllReplicasReady=False", "ReconcileSuccess=True"), starting, ""}},
		"tekton.dev/v1 PipelineRun": {
			{"running", "", conditions("Succeeded=Unknown"), starting, ""},
			{"failed", "", conditions("Succeeded=False"), failed, ""},
		},
		"elasticsearch.k8s.elastic.co/v1 Elasticsearch": {
			{"green", "", seen + "phase: Ready, health: green", available, ""},
			{"red", "", seen + "phase: Ready, health: red", starting, "red"},
			{"changing", "", seen + "phase: ApplyingChanges, health: green", starting, ""},
		},
		"gateway.networking.k8s.io/v1 Gateway": {
			{"programmed", "", conditions("Accepted=True@2", "Programmed=True@2"), available, ""},
			{"no address", "", conditions("Accepted=True@2", "Programmed=False@2"), starting, "Programmed"},
		},
		"gateway.networking.k8s.io/v1 HTTPRoute": {
			{"attached", "", "parents: [{" + conditions("Accepted=True@2", "ResolvedRefs=True@2") + "}]", available, ""},
			{"old status", "", "parents: [{" + conditions("Accepted=True@1") + "}]", starting, "not yet seen"},
			{"no backend", "", "parents: [{" + conditions("Accepted=True@2", "ResolvedRefs=False@2") + "}]", starting, "ResolvedRefs"},
		},
		"apps.kruise.io/v1alpha1 CloneSet": {
			{"up", pods, seen + "replicas: 2, readyReplicas: 2", available, ""},
			{"down", pods, seen + "replicas: 2", starting, ""},
		},
	})
}
