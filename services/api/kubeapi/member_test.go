package kubeapi_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/services/api/kubeapi"
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type clients struct {
	*kubernetes.Clientset
	dynamic *dynamic.DynamicClient
	config  *rest.Config
}

func (c clients) apply(t *testing.T, resource, manifest string) (*unstructured.Unstructured, error) {
	t.Helper()
	u := &unstructured.Unstructured{}
	check(t, yaml.Unmarshal([]byte(manifest), u))
	gvr := u.GroupVersionKind().GroupVersion().WithResource(resource)
	return c.dynamic.Resource(gvr).Namespace(u.GetNamespace()).Apply(t.Context(), u.GetName(), u, metav1.ApplyOptions{FieldManager: "test"})
}

func TestMember(t *testing.T) {
	member := must(kubeapi.StartMember(t.Context(), kubeapi.MemberOptions{Version: "v1.34.1"}))(t)
	c := clients{kubernetes.NewForConfigOrDie(member.Config), dynamic.NewForConfigOrDie(member.Config), member.Config}
	for name, test := range map[string]func(*testing.T, clients){
		"discovery": testDiscovery, "workload": testWorkload, "namespaces": testNamespaces, "informer": testInformer,
		"custom resources": testCustomResources, "names": testNames, "secrets": testSecrets, "anonymous": testAnonymous,
		"autoscaler versions": testAutoscalerVersions, "OpenAPI": testOpenAPIFollowsTheCRDs,
	} {
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
	check(t, member.Stop())
}

func testDiscovery(t *testing.T, c clients) {
	if v := must(c.Discovery().ServerVersion())(t); v.GitVersion != "v1.34.1" || v.Minor != "34" {
		t.Errorf("version is %+v", v)
	}
	for _, discovery := range []interface {
		ServerPreferredResources() ([]*metav1.APIResourceList, error)
	}{c.Discovery(), c.Discovery().WithLegacy()} {
		var found []string
		for _, list := range must(discovery.ServerPreferredResources())(t) {
			for _, r := range list.APIResources {
				found = append(found, strings.Join(slices.Concat([]string{list.GroupVersion, r.Name}, r.ShortNames, r.Categories), " "))
			}
		}
		for _, want := range []string{"apps/v1 deployments deploy all", "v1 configmaps cm", "apiregistration.k8s.io/v1 apiservices"} {
			if !slices.Contains(found, want) {
				t.Errorf("discovery lacks %q", want)
			}
		}
	}
}

const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: default}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web, resources: {limits: {cpu: "0.5"}}}]}`

func testWorkload(t *testing.T, c clients) {
	ctx, deployments := t.Context(), c.AppsV1().Deployments("default")
	first := must(c.apply(t, "deployments", deployment))(t)
	time.Sleep(time.Second) // managedFields hold times in seconds
	if again := must(c.apply(t, "deployments", deployment))(t); again.GetResourceVersion() != first.GetResourceVersion() {
		t.Error("applying the same manifest wrote the object")
	}

	d := must(deployments.Get(ctx, "web", metav1.GetOptions{}))(t)
	d.Spec.Paused, d.Status = true, appsv1.DeploymentStatus{ReadyReplicas: 2}
	d = must(deployments.UpdateStatus(ctx, d, metav1.UpdateOptions{}))(t)
	if d.Spec.Paused || d.Status.ReadyReplicas != 2 || d.Generation != 1 {
		t.Errorf("after a status update: %+v", d)
	}

	scale := must(deployments.GetScale(ctx, "web", metav1.GetOptions{}))(t)
	scale.Spec.Replicas = 5
	must(deployments.UpdateScale(ctx, "web", scale, metav1.UpdateOptions{FieldManager: "scaler"}))(t)
	d = must(deployments.Get(ctx, "web", metav1.GetOptions{}))(t)
	if *d.Spec.Replicas != 5 || d.Generation != 2 || d.Status.ReadyReplicas != 2 {
		t.Errorf("after scaling: %+v", d)
	}
	if _, err := c.apply(t, "deployments", deployment); !apierrors.IsConflict(err) || !strings.Contains(err.Error(), "scaler") {
		t.Errorf("applying over the scaler's field: %v", err)
	}
}

func testNamespaces(t *testing.T, c clients) {
	const configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}`
	if _, err := c.apply(t, "configmaps", configMap); !apierrors.IsNotFound(err) {
		t.Errorf("writing to a missing namespace: %v", err)
	}
	must(c.apply(t, "namespaces", `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`))(t)
	must(c.apply(t, "configmaps", configMap))(t)
	check(t, c.CoreV1().Namespaces().Delete(t.Context(), "shop", metav1.DeleteOptions{}))
	if _, err := c.CoreV1().ConfigMaps("shop").Get(t.Context(), "a", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("the contents of a deleted namespace: %v", err)
	}
	if err := c.CoreV1().Namespaces().Delete(t.Context(), "default", metav1.DeleteOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("deleting default: %v", err)
	}
	if err := c.CoreV1().RESTClient().Delete().Resource("namespaces").Do(t.Context()).Error(); !apierrors.IsForbidden(err) {
		t.Errorf("deleting all namespaces: %v", err)
	}
}

func testInformer(t *testing.T, c clients) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	factory := informers.NewSharedInformerFactoryWithOptions(c, 0, informers.WithTweakListOptions(func(o *metav1.ListOptions) { o.LabelSelector = "watched" }))
	seen := make(chan string, 4)
	must(factory.Core().V1().ServiceAccounts().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(any) { seen <- "added" },
		DeleteFunc: func(any) { seen <- "deleted" },
	}))(t)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	for _, step := range []struct{ labels, want string }{{"{watched: a}", "added"}, {"{other: a}", "deleted"}} {
		must(c.apply(t, "serviceaccounts", `{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, namespace: default, labels: `+step.labels+`}}`))(t)
		select {
		case got := <-seen:
			if got != step.want {
				t.Fatalf("labels %s: %s, want %s", step.labels, got, step.want)
			}
		case <-ctx.Done():
			t.Fatalf("labels %s: no event", step.labels)
		}
	}
}

func testCustomResources(t *testing.T, c clients) {
	var calls atomic.Int32
	webhook := httptest.NewUnstartedServer(nil)
	webhook.Config.ConnState = func(net.Conn, http.ConnState) { calls.Add(1) }
	webhook.StartTLS()
	defer webhook.Close()
	definition := `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {plural: widgets, kind: Widget}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: "` + webhook.URL + `"}}}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {size: {type: integer}}}}}
  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object, properties: {width: {type: integer}}}}}`
	crd := must(c.apply(t, "customresourcedefinitions", definition))(t)
	if strategy, _, _ := unstructured.NestedString(crd.Object, "spec", "conversion", "strategy"); strategy != "Webhook" {
		t.Errorf("the conversion strategy reads %q", strategy)
	}
	clash := strings.ReplaceAll(definition, "widgets", "gadgets")
	if _, err := c.apply(t, "customresourcedefinitions", clash); !apierrors.IsForbidden(err) {
		t.Errorf("a second CRD of the same kind: %v", err)
	}

	ctx := t.Context()
	at := func(version string) dynamic.ResourceInterface {
		return c.dynamic.Resource(schema.GroupVersionResource{Group: "example.com", Version: version, Resource: "widgets"})
	}
	must(c.apply(t, "widgets", `{apiVersion: example.com/v2, kind: Widget, metadata: {name: a}, width: 3}`))(t)
	must(at("v1").Patch(ctx, "a", types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`), metav1.PatchOptions{}))(t)
	if w := must(at("v2").Get(ctx, "a", metav1.GetOptions{}))(t); w.Object["width"] != int64(3) || w.GetLabels()["a"] != "b" || w.GetGeneration() != 1 {
		t.Errorf("after a label through v1: %v", w)
	}
	if calls.Load() != 0 {
		t.Error("the conversion webhook was called")
	}

	crds := c.dynamic.Resource(crd.GroupVersionKind().GroupVersion().WithResource("customresourcedefinitions"))
	check(t, crds.Delete(ctx, crd.GetName(), metav1.DeleteOptions{}))
	if left := must(crds.List(ctx, metav1.ListOptions{}))(t); len(left.Items) != 0 {
		t.Errorf("CRDs left: %v", left.Items)
	}
	must(c.apply(t, "customresourcedefinitions", definition))(t)
	if left := must(at("v2").List(ctx, metav1.ListOptions{}))(t); len(left.Items) != 0 {
		t.Errorf("objects outlived their CRD: %v", left.Items)
	}
}

func testAutoscalerVersions(t *testing.T, c clients) {
	ctx := t.Context()
	must(c.apply(t, "horizontalpodautoscalers", `{apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, metadata: {name: a, namespace: default},
 spec: {scaleTargetRef: {kind: Deployment, name: web}, maxReplicas: 3, targetCPUUtilizationPercentage: 50}}`))(t)
	v1, v2 := c.AutoscalingV1().HorizontalPodAutoscalers("default"), c.AutoscalingV2().HorizontalPodAutoscalers("default")
	must(v2.Patch(ctx, "a", types.MergePatchType, []byte(`{"spec":{"behavior":{"scaleUp":{"selectPolicy":"Min"}}}}`), metav1.PatchOptions{}))(t)
	older := must(v1.List(ctx, metav1.ListOptions{}))(t).Items[0]
	*older.Spec.TargetCPUUtilizationPercentage += 10
	must(v1.Update(ctx, &older, metav1.UpdateOptions{}))(t)
	newer := must(v2.Get(ctx, "a", metav1.GetOptions{}))(t)
	if newer.Spec.Behavior == nil || len(newer.Spec.Metrics) != 1 || *newer.Spec.Metrics[0].Resource.Target.AverageUtilization != 60 || len(newer.Annotations) > 0 {
		t.Errorf("after an update through v1: %v", newer)
	}
}

func testNames(t *testing.T, c clients) {
	for _, tc := range []struct {
		resource, manifest string
		valid              bool
	}{
		{"configmaps", `{apiVersion: v1, kind: ConfigMap, metadata: {name: Bad_Name, namespace: default}}`, false},
		{"configmaps", `{apiVersion: v1, kind: ConfigMap, metadata: {name: a.b, namespace: default}}`, true},
		{"configmaps", `{apiVersion: v1, kind: ConfigMap, metadata: {name: keys, namespace: default}, data: {a/b: c}}`, false},
		{"services", `{apiVersion: v1, kind: Service, metadata: {name: a.b, namespace: default}}`, false},
		{"clusterroles", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "system:View"}}`, true},
	} {
		if _, err := c.apply(t, tc.resource, tc.manifest); tc.valid && err != nil || !tc.valid && !apierrors.IsInvalid(err) {
			t.Errorf("%s: %v", tc.manifest, err)
		}
	}
}

func testSecrets(t *testing.T, c clients) {
	must(c.apply(t, "secrets", `{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: default}, stringData: {k: v}}`))(t)
	must(c.apply(t, "secrets", `{apiVersion: v1, kind: Secret, metadata: {name: b, namespace: default}, type: other}`))(t)
	list := must(c.CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeOpaque)}))(t)
	if len(list.Items) != 1 || string(list.Items[0].Data["k"]) != "v" || list.Items[0].StringData != nil {
		t.Errorf("opaque Secrets: %v", list.Items)
	}
}

func testAnonymous(t *testing.T, c clients) {
	anonymous := kubernetes.NewForConfigOrDie(rest.AnonymousClientConfig(c.config)).Discovery().RESTClient()
	check(t, anonymous.Get().AbsPath("/readyz").Do(t.Context()).Error())
	for _, path := range []string{"/api/v1/namespaces", "/metrics", "/apis"} {
		if err := anonymous.Get().AbsPath(path).Do(t.Context()).Error(); !apierrors.IsUnauthorized(err) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
