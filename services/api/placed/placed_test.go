package placed_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/services/api/placed"
)

// stored returns a manifest as the hub holds it: through its Go type, if it has one.
func stored(t *testing.T, manifest string) *unstructured.Unstructured {
	t.Helper()
	doc := []byte(compact(t, manifest))
	if typed, _, err := scheme.Codecs.UniversalDeserializer().Decode(doc, nil, nil); err == nil {
		if doc, err = json.Marshal(typed); err != nil {
			t.Fatal(err)
		}
	}
	obj := &unstructured.Unstructured{}
	if err := obj.UnmarshalJSON(doc); err != nil {
		t.Fatal(err)
	}
	return obj
}

func compact(t *testing.T, manifest string) string {
	t.Helper()
	doc, err := yaml.YAMLToJSON([]byte(manifest))
	if err != nil {
		t.Fatal(err)
	}
	return string(doc)
}

func expect(t *testing.T, manifest string, want ...string) {
	t.Helper()
	manifests, err := placed.Write{Body: []byte(manifest)}.Manifests(stored(t, manifest))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, m := range manifests {
		got = append(got, string(m.Body))
	}
	for i := range want {
		want[i] = compact(t, want[i])
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s\n got %s\nwant %s", manifest, got, want)
	}
}

func TestPlacedAsWritten(t *testing.T) {
	for _, manifest := range []string{
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 0, selector: {matchLabels: {a: ""}}, template: {spec: {
 automountServiceAccountToken: false, volumes: [{name: a, emptyDir: {}}],
 containers: [{name: a, args: [""], env: [{name: a, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]}]}}}}`,
		`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: a}, spec: {volumeClaimTemplates: [{metadata: {name: a}, spec: {resources: {requests: {storage: "0"}}}}]}}`,
		`{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {clusterIP: None, ports: [{port: 80, nodePort: 30080}]}}`,
		`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}, spec: {podSelector: {}, ingress: [{}]}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, finalizers: [a/b]}, data: {empty: ""}}`,
		`{apiVersion: v1, kind: Endpoints, metadata: {name: external}}`,
		`{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: a, labels: {endpointslice.kubernetes.io/managed-by: staff}}, addressType: IPv4}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: a}, type: kubernetes.io/service-account-token}`,
		`{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {clusterIP: 10.0.0.10, sessionAffinity: None, healthCheckNodePort: 30001}}`,
		`{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {clusterIP: 10.0.0.10, clusterIPs: [10.0.0.10, "fd00::a"]}}`,
		`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a, labels: {}}, spec: {minReadySeconds: 0, template: {spec: {hostNetwork: false, tolerations: [],
 containers: [{name: a, resources: {}, env: [{name: a, value: ""}, {name: b}]}, {name: b}]}}}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}}`,
		`{apiVersion: example.com/v2, kind: Widget, metadata: {name: a}, spec: {size: 0, parts: {}}}`,
	} {
		expect(t, manifest, manifest)
	}
}

func TestExportedManifestsAreStripped(t *testing.T) {
	expect(t, `{apiVersion: v1, kind: Service, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}},
 metadata: {name: a, uid: u, resourceVersion: "1", generation: 2, creationTimestamp: "2026-01-01T00:00:00Z", ownerReferences: [{name: o}],
  annotations: {kubectl.kubernetes.io/last-applied-configuration: x}},
 spec: {type: LoadBalancer, clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], healthCheckNodePort: 30001}}`,
		`{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: LoadBalancer}}`)
	expect(t, `{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {selector: {matchLabels: {batch.kubernetes.io/controller-uid: u}},
 template: {metadata: {labels: {controller-uid: u, batch.kubernetes.io/controller-uid: u, job-name: a}}}}}`,
		`{apiVersion: batch/v1, kind: Job, metadata: {name: a}, spec: {template: {metadata: {labels: {job-name: a}}}}}`)
	expect(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a, annotations: {pv.kubernetes.io/bound-by-controller: "yes"}}, spec: {volumeName: pv}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}}`)
	expect(t, `{apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {kubernetes.io/metadata.name: a}}, spec: {finalizers: [kubernetes]}}`,
		`{apiVersion: v1, kind: Namespace, metadata: {name: a}}`)
}

func TestWhatAClusterFillsInIsLeftOut(t *testing.T) {
	expect(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a, namespace: ""}, spec: {volumeName: "", storageClassName: ""}}`,
		`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a}, spec: {storageClassName: ""}}`)
	const role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a}, aggregationRule: {}`
	expect(t, role+`, rules: []}`, role+`}`)
	const webhook = `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: a}, webhooks: [{name: a, clientConfig: {url: u`
	expect(t, webhook+`, caBundle: ""}}]}`, webhook+`}}]}`)
}

func TestOnlyUnwrittenDefaultsAreDropped(t *testing.T) {
	var schema apiextensionsv1.JSONSchemaProps
	if err := yaml.Unmarshal([]byte(`{properties: {parts: {items: {properties: {mode: {default: auto}}}}}}`), &schema); err != nil {
		t.Fatal(err)
	}
	widget := func(parts string) string {
		return compact(t, `{apiVersion: example.com/v1, kind: Widget, metadata: {name: mode}, parts: `+parts+`}`)
	}
	first, second, both := widget(`[{mode: auto}, {}]`), widget(`[{}, {mode: auto}]`), widget(`[{mode: auto}, {mode: auto}]`)
	for name, tc := range map[string]struct {
		style      placed.Style
		body, want string
	}{
		"an apply":            {placed.Apply, second, second},
		"a patch of the list": {placed.MergePatch, `{"parts":[{},{"mode":"auto"}]}`, second},
		"a patch elsewhere":   {placed.MergePatch, `{"metadata":{"name":"mode"}}`, first},
		"a JSON patch":        {placed.JSONPatch, `[{"op":"add","path":"/parts/1/mode","value":"auto"}]`, both},
		"a client-side apply": {placed.MergePatch, `{"metadata":{"annotations":{"kubectl.kubernetes.io/last-applied-configuration":` + strconv.Quote(both) + `}}}`, both},
		"writing back":        {placed.Replace, both, first},
		"an update":           {placed.Replace, widget(`[{}, {}]`), widget(`[{}, {}]`)},
	} {
		write := placed.Write{Style: tc.style, Body: []byte(tc.body), Stored: []byte(both), Placed: []byte(first), Schema: &schema}
		if got, err := write.Manifests(stored(t, both)); err != nil || string(got[0].Body) != tc.want {
			t.Errorf("%s gives %s, %v; want %s", name, got, err, tc.want)
		}
	}
}

func TestNeverPlaced(t *testing.T) {
	for _, manifest := range []string{
		`{apiVersion: v1, kind: Pod, metadata: {name: a}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, deletionTimestamp: "2026-01-01T00:00:00Z"}}`,
		`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: a}, type: helm.sh/release.v1}`,
		`{apiVersion: v1, kind: Endpoints, metadata: {name: a, labels: {endpoints.kubernetes.io/managed-by: endpoint-controller}}}`,
		`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: a, ownerReferences: [{name: o}]}}`,
		`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: a}}`,
		`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a, labels: {pennant.dev/hub-policy: "true"}}}`,
		`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ResourcePlacement, metadata: {name: a}}`,
	} {
		expect(t, manifest)
	}
}

func TestEnvelopesAreOpened(t *testing.T) {
	const service = `{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {clusterIP: 10.0.0.1}}`
	expect(t, `{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ResourceEnvelope, metadata: {name: a},
 data: {one: `+service+`, two: {apiVersion: v1, kind: Pod, metadata: {name: a, uid: u}, status: {}}}}`,
		`{apiVersion: v1, kind: Pod, metadata: {name: a}}`, service)
}
