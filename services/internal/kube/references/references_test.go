package references

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
)

type store map[events.Digest]*events.Manifest

func (s store) add(t *testing.T, apiVersion, kind, name, fields string) events.ManifestRef {
	object := new(unstructured.Unstructured)
	if err := yaml.Unmarshal([]byte(fields), &object.Object); err != nil {
		t.Fatal(err)
	}
	namespace, name, _ := strings.Cut(name, "/")
	object.SetAPIVersion(apiVersion)
	object.SetKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	manifest, err := events.NewManifest(object)
	if err != nil {
		t.Fatal(err)
	}
	s[manifest.Digest] = &manifest
	return manifest.Ref()
}

func (s store) manifests() Manifests { return func(d events.Digest) *events.Manifest { return s[d] } }

// needs lists what one object refers to, with a question mark after what is optional.
func (s store) needs(ref events.ManifestRef) string {
	var names []string
	for _, need := range s.manifests().Follow([]events.ManifestRef{ref}, nil).Needs {
		name := string(need.Key)
		if !need.Missing {
			name += "?"
		}
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

func TestEveryReferenceOfEveryWorkload(t *testing.T) {
	pods := map[string]string{
		`serviceAccountName: x`:             "ServiceAccount/shop/x",
		`serviceAccount: x`:                 "ServiceAccount/shop/x",
		`serviceAccountName: default`:       "",
		`imagePullSecrets: [{name: x}, {}]`: "Secret/shop/x",
		`volumes: [{configMap: {name: x}}, {configMap: {name: z, optional: true}}]`:                             "ConfigMap/shop/x ConfigMap/shop/z?",
		`volumes: [{secret: {secretName: x, optional: false}}, {secret: {secretName: z, optional: true}}]`:      "Secret/shop/x Secret/shop/z?",
		`volumes: [{projected: {sources: [{configMap: {name: x}}, {secret: {name: z, optional: true}}]}}]`:      "ConfigMap/shop/x Secret/shop/z?",
		`volumes: [{projected: {sources: [{configMap: {name: kube-root-ca.crt}}, {serviceAccountToken: {}}]}}]`: "",
		`volumes: [{persistentVolumeClaim: {claimName: x}}, {emptyDir: {}}, null]`:                              "PersistentVolumeClaim/shop/x",
		`volumes: [{csi: {nodePublishSecretRef: {name: x}}}, {csi: {}}]`:                                        "Secret/shop/x",
		`volumes: [{azureFile: {secretName: x}}]`:                                                               "Secret/shop/x",
		`containers: 7, serviceAccountName: x`:                                                                  "ServiceAccount/shop/x",
		`ServiceAccountName: x`:                                                                                 "",
	}
	for _, driver := range []string{"cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"} {
		pods["volumes: [{"+driver+": {secretRef: {name: x}}}]"] = "Secret/shop/x"
	}
	for _, list := range []string{"containers", "initContainers", "ephemeralContainers"} {
		pods[list+`: [{envFrom: [{configMapRef: {name: x}}, {secretRef: {name: z, optional: true}}]}]`] = "ConfigMap/shop/x Secret/shop/z?"
		pods[list+`: [{env: [{value: v}, {valueFrom: {configMapKeyRef: {name: x, optional: true}}}, {valueFrom: {secretKeyRef: {name: z}}}]}]`] = "ConfigMap/shop/x? Secret/shop/z"
	}
	const template = "spec: {template: {spec: {%s}}}"
	for _, workload := range [][3]string{
		{"v1", "Pod", "spec: {%s}"},
		{"v1", "ReplicationController", template},
		{"apps/v1", "Deployment", template},
		{"apps/v1", "ReplicaSet", template},
		{"apps/v1", "StatefulSet", template},
		{"apps/v1", "DaemonSet", template},
		{"batch/v1", "Job", template},
		{"batch/v1", "CronJob", "spec: {jobTemplate: {" + template + "}}"},
	} {
		for pod, want := range pods {
			s := store{}
			if got := s.needs(s.add(t, workload[0], workload[1], "shop/web", fmt.Sprintf(workload[2], pod))); got != want {
				t.Errorf("a %s with %s needs %q, want %q", workload[1], pod, got, want)
			}
		}
	}
}

func TestOtherReferences(t *testing.T) {
	for _, c := range [][5]string{
		{"apps/v1", "StatefulSet", "shop/db", `spec: {volumeClaimTemplates: [{metadata: {name: data}}], template: {spec: {volumes: [
  {name: a, persistentVolumeClaim: {claimName: data}}, {name: data, persistentVolumeClaim: {claimName: replaced}},
  {name: b, persistentVolumeClaim: {claimName: shared}}]}}}`, "PersistentVolumeClaim/shop/shared"},
		{"networking.k8s.io/v1", "Ingress", "shop/web", `spec: {tls: [{secretName: tls}, {}], defaultBackend: {service: {name: a}},
  rules: [{host: h}, {http: {paths: [{backend: {service: {name: b}}}, {backend: {resource: {name: c}}}]}}]}`, "Secret/shop/tls Service/shop/a Service/shop/b"},
		{"v1", "ServiceAccount", "shop/web", `imagePullSecrets: [{name: registry}]`, "Secret/shop/registry"},
		{"example.com/v1", "Deployment", "shop/web", `spec: {template: {spec: {serviceAccountName: x}}}`, ""},
		{"v1", "Pod", "/web", `spec: {imagePullSecrets: [{name: other/x}]}`, ""},
	} {
		s := store{}
		if got := s.needs(s.add(t, c[0], c[1], c[2], c[3])); got != c[4] {
			t.Errorf("the %s %s needs %q, want %q", c[1], c[2], got, c[4])
		}
	}
}

func TestWhatPointsAtAWorkload(t *testing.T) {
	s := store{}
	web := s.add(t, "apps/v1", "Deployment", "shop/web", `spec: {template: {metadata: {labels: {app: web, tier: front}}}}`)
	const hpa, target = "HorizontalPodAutoscaler", "{apiVersion: apps/v1, kind: Deployment, name: web}"
	for _, c := range []struct {
		apiVersion, kind, name, spec string
		want                         bool
	}{
		{"v1", "Service", "shop/a", `selector: {app: web}`, true},
		{"v1", "Service", "blog/a", `selector: {app: web}`, false},
		{"v1", "Service", "shop/a", `selector: {app: web, tier: back}`, false},
		{"v1", "Service", "shop/a", `selector: {}`, false},
		{"serving.knative.dev/v1", "Service", "shop/a", `selector: {app: web}`, false},
		{"policy/v1", "PodDisruptionBudget", "shop/a", `selector: {matchExpressions: [{key: tier, operator: In, values: [front]}]}`, true},
		{"policy/v1", "PodDisruptionBudget", "shop/a", `selector: {matchExpressions: [{key: tier, operator: Odd}]}`, false},
		{"policy/v1", "PodDisruptionBudget", "shop/a", `selector: {}`, true},
		{"policy/v1", "PodDisruptionBudget", "shop/a", `minAvailable: 1`, false},
		{"autoscaling/v1", hpa, "shop/a", "scaleTargetRef: " + target, true},
		{"autoscaling/v2", hpa, "blog/a", "scaleTargetRef: " + target, false},
		{"autoscaling/v2", hpa, "shop/a", "scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: web}", false},
		{"autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "shop/a", "targetRef: " + target, true},
		{"keda.sh/v1alpha1", "ScaledObject", "shop/a", "scaleTargetRef: {name: web}", true},
	} {
		pointer := s.add(t, c.apiVersion, c.kind, c.name, "spec: {"+c.spec+"}")
		taken := s.manifests().Follow([]events.ManifestRef{web}, []events.ManifestRef{pointer}).Taken
		if got := slices.Contains(taken, pointer); got != c.want {
			t.Errorf("%s with %s: taken is %v", pointer.Key, c.spec, got)
		}
	}
}
