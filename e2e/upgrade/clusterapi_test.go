package upgrade

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	capi1 "sigs.k8s.io/cluster-api/api/core/v1beta1" //nolint:staticcheck // Older management clusters serve only this version.
	capi "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// installClusterAPI serves one version of Cluster, with the schema that its published Go type gives.
func installClusterAPI(t *testing.T, c *rig.Cluster, version string) dynamic.ResourceInterface {
	dir := t.TempDir()
	rig.Must(rig.Run(t.Context(), "", rig.Must(rig.Tool("controller-gen"))(t),
		"crd", "paths=sigs.k8s.io/cluster-api/api/core/"+version, "output:crd:dir="+dir))(t)
	kubectl(t, c.API, "delete --ignore-not-found crd/clusters.cluster.x-k8s.io")
	kubectl(t, c.API, "create -f "+dir+"/cluster.x-k8s.io_clusters.yaml")
	kubectl(t, c.API, "wait --for=condition=Established --timeout=120s crd/clusters.cluster.x-k8s.io")
	resource := capi.GroupVersion.WithResource("clusters")
	resource.Version = version
	return c.Dynamic.Resource(resource).Namespace("default")
}

// write creates or updates a Cluster, and then sets its status as a controller would.
func write[T any](t *testing.T, clusters dynamic.ResourceInterface, cluster *T) {
	t.Helper()
	wanted := rig.Must(runtime.DefaultUnstructuredConverter.ToUnstructured(cluster))(t)
	options := metav1.ApplyOptions{FieldManager: "test", Force: true}
	rig.Eventually(t, func() error {
		_, err := clusters.Apply(t.Context(), "shop", &unstructured.Unstructured{Object: wanted}, options)
		return err
	})
	rig.Must(clusters.ApplyStatus(t.Context(), "shop", &unstructured.Unstructured{Object: wanted}, options))(t)
}

func conditions(generation int64, rollingOut metav1.ConditionStatus) []metav1.Condition {
	return []metav1.Condition{
		{Type: capi.ClusterTopologyReconciledCondition, Status: metav1.ConditionTrue, Reason: "ReconcileSucceeded", ObservedGeneration: generation, LastTransitionTime: metav1.Now()},
		{Type: capi.ClusterRollingOutCondition, Status: rollingOut, Reason: "Test", ObservedGeneration: generation, LastTransitionTime: metav1.Now()},
	}
}

// No Cluster API controller runs: the test does what they would.
func TestClusterAPIGetsTheVersion(t *testing.T) {
	r, ctx, target := rig.ForTest(t), t.Context(), newVersion(t)
	hub, shop := rig.Must(r.Hub(ctx))(t), oldCluster(t, r, "shop")
	management := rig.Must(r.Cluster(ctx, "management", rig.ClusterOptions{}))(t)
	join(t, hub, management, "role=management", "--upgrade-cluster-api", "default")
	join(t, hub, shop, "pennant.dev/fleet=prod --label pennant.dev/upgraded-by=management")
	rig.Must(hub.Apply(ctx, "apiVersion: pennant.dev/v1alpha1\nkind: RolloutSequence\nmetadata: {name: main}\nspec: {retryAfter: 1s, stages: [{fleets: [prod]}]}"))(t)
	topology := func() (string, error) {
		return management.Kubectl(ctx, "get", "--raw", "/apis/cluster.x-k8s.io/"+served(t, management)+"/namespaces/default/clusters/shop")
	}
	upgradeTo := func(version string, writeCluster func(rollingOut metav1.ConditionStatus)) string {
		writeCluster(metav1.ConditionTrue)
		name := "main-" + version[1:] + "-control-plane"
		pennant(t, hub, "upgrade start main --type control-plane --version "+version[1:])
		awaitUpgrade(t, hub, name, "shop 1 FAILED", "another change is unfinished: RollingOut")
		writeCluster(metav1.ConditionFalse)
		await(t, topology, `"version":"`+version+`"`)
		awaitUpgrade(t, hub, name, "shop 1 RUNNING")
		return name
	}

	clusters, current := installClusterAPI(t, management, "v1beta2"), versionOf(t, shop)
	name := upgradeTo(target, func(rollingOut metav1.ConditionStatus) {
		write(t, clusters, &capi.Cluster{
			TypeMeta: metav1.TypeMeta{APIVersion: capi.GroupVersion.String(), Kind: capi.ClusterKind}, ObjectMeta: metav1.ObjectMeta{Name: "shop"},
			Spec:   capi.ClusterSpec{Topology: capi.Topology{ClassRef: capi.ClusterClassRef{Name: "standard"}, Version: current}},
			Status: capi.ClusterStatus{Conditions: conditions(1, rollingOut)},
		})
	})
	progress := func(rollingOut metav1.ConditionStatus, versions ...capi.StatusVersion) {
		write(t, clusters, &capi.Cluster{
			TypeMeta: metav1.TypeMeta{APIVersion: capi.GroupVersion.String(), Kind: capi.ClusterKind}, ObjectMeta: metav1.ObjectMeta{Name: "shop"},
			Spec:   capi.ClusterSpec{Topology: capi.Topology{ClassRef: capi.ClusterClassRef{Name: "standard"}, Version: target}},
			Status: capi.ClusterStatus{Conditions: conditions(2, rollingOut), Workers: &capi.WorkersStatus{Versions: versions}},
		})
	}
	// The member has the version as soon as one API server has it, and the driver takes 10 s to trust a Cluster at rest.
	stillRuns := func() {
		t.Helper()
		time.Sleep(14 * time.Second)
		awaitUpgrade(t, hub, name, "shop 1 RUNNING")
	}
	progress(metav1.ConditionTrue)
	rig.Check(t, shop.Restart(ctx, ""))
	stillRuns()
	progress(metav1.ConditionFalse, capi.StatusVersion{Version: current, Replicas: 1}, capi.StatusVersion{Version: target, Replicas: 2})
	stillRuns()
	progress(metav1.ConditionFalse, capi.StatusVersion{Version: target, Replicas: 3})
	awaitUpgrade(t, hub, name, "State: COMPLETED", "shop 1 SUCCEEDED")

	clusters = installClusterAPI(t, management, "v1beta1")
	upgradeTo(target[:strings.LastIndex(target, ".")]+".99", func(rollingOut metav1.ConditionStatus) {
		write(t, clusters, &capi1.Cluster{
			TypeMeta: metav1.TypeMeta{APIVersion: capi1.GroupVersion.String(), Kind: capi1.ClusterKind}, ObjectMeta: metav1.ObjectMeta{Name: "shop"},
			Spec:   capi1.ClusterSpec{Topology: &capi1.Topology{Class: "standard", Version: target}},
			Status: capi1.ClusterStatus{V1Beta2: &capi1.ClusterV1Beta2Status{Conditions: conditions(1, rollingOut)}},
		})
	})
}

func served(t *testing.T, c *rig.Cluster) string {
	return kubectl(t, c.API, "get crd/clusters.cluster.x-k8s.io -o jsonpath={.spec.versions[0].name}")
}
