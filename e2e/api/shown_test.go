package api_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

const podTemplate = `template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a, ports: [{containerPort: 80}],
 readinessProbe: {grpc: {port: 80}}}], volumes: [{name: a, azureDisk: {diskName: a, diskURI: a}}]}}`

// sparseSpecs have what a kind needs and none of its defaults. Every other kind is tried with a name alone.
var sparseSpecs = map[string]string{
	"Deployment":            `spec: {selector: {matchLabels: {a: b}}, ` + podTemplate + `}`,
	"ReplicaSet":            `spec: {selector: {matchLabels: {a: b}}, ` + podTemplate + `}`,
	"DaemonSet":             `spec: {selector: {matchLabels: {a: b}}, ` + podTemplate + `}`,
	"StatefulSet":           `spec: {selector: {matchLabels: {a: b}}, volumeClaimTemplates: [{metadata: {name: a}}], ` + podTemplate + `}`,
	"ReplicationController": `spec: {` + podTemplate + `}`,
	"Job":                   `spec: {` + podTemplate + `}`,
	"CronJob":               `spec: {schedule: "@daily", jobTemplate: {spec: {` + podTemplate + `}}}`,
	"Service":               `spec: {type: LoadBalancer, ports: [{port: 80}]}`,
	"Ingress":               `spec: {rules: [{http: {paths: [{pathType: Prefix, path: /, backend: {service: {name: bare, port: {number: 80}}}}]}}]}`,
	"NetworkPolicy":         `spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}], egress: [{ports: [{port: 80}]}]}`,
	"EndpointSlice":         `addressType: IPv4, ports: [{port: 80}], endpoints: [{addresses: [192.0.2.1]}]`,
	"PersistentVolume":      `spec: {hostPath: {path: /a}}`,
	"HorizontalPodAutoscaler": `spec: {maxReplicas: 2, scaleTargetRef: {kind: Deployment, name: bare},
 behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 1}]}, scaleDown: {stabilizationWindowSeconds: 1}}}`,
}

// madeApart lists the kinds that the test makes first, or that a name alone does not make.
var madeApart = []string{"Namespace", "CustomResourceDefinition", "CertificateSigningRequest"}

func TestWhatAReadShows(t *testing.T) {
	r := rig.ForTest(t)
	h := hub{rig.Must(r.Hub(t.Context()))(t), r}
	t.Run("what clients look for", h.landmarks)
	t.Run("describe", h.describe)
	t.Run("defaults stay on the hub", h.defaultsStayOnTheHub)
}

func (h hub) landmarks(t *testing.T) {
	h.kubectl(t, "get namespace kube-system", "Active")
	h.refuses(t, "", "delete namespace kube-system", "may not be deleted")
	h.kubectl(t, "auth can-i --list", "*.*")
	rig.Must(h.Apply(t.Context(), `---
{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: a, labels: {pennant.dev/hub-policy: "true"}},
 rules: [{apiGroups: [apps], resources: [daemonsets], verbs: [get]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a, labels: {pennant.dev/hub-policy: "true"}},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: a}, subjects: [{kind: User, name: reader}]}`))(t)
	h.kubectl(t, "auth can-i --list --as reader", "daemonsets.apps", "/openapi")
	if out := h.kubectl(t, "auth can-i --list --as reader -n kube-system"); strings.Contains(out, "daemonsets") || strings.Contains(out, "*.*") {
		t.Errorf("another namespace lists:\n%s", out)
	}
}

func (h hub) describe(t *testing.T) {
	manifests := []string{"---\n{apiVersion: v1, kind: Namespace, metadata: {name: bare}}\n"}
	for line := range strings.Lines(h.kubectl(t, "api-resources --verbs create,list --no-headers")) {
		words := strings.Fields(line)
		version, kind := words[len(words)-3], words[len(words)-1]
		if !strings.Contains(version, "kubernetes-fleet.io") && !strings.Contains(version, "pennant.dev") && !slices.Contains(madeApart, kind) {
			manifests = append(manifests, fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: bare, labels: {kubernetes.io/service-name: bare}}, %s}\n", version, kind, sparseSpecs[kind]))
		}
	}
	created := rig.Must(h.KubectlWithInput(t.Context(), strings.Join(manifests, ""), "-n", "bare", "create", "-o", "name", "-f", "-"))(t)
	h.kubectl(t, "-n bare describe "+created)
	h.kubectl(t, "-n bare describe deployment bare", "1 desired", "RollingUpdate", "NotPlaced")
}

func (h hub) defaultsStayOnTheHub(t *testing.T) {
	h.kubectl(t, "create namespace sparse")
	for _, kind := range []string{"apps/v1 Deployment", "apps/v1 StatefulSet", "apps/v1 DaemonSet", "batch/v1 Job", "v1 Service"} {
		version, kind, _ := strings.Cut(kind, " ")
		rig.Must(h.Apply(t.Context(), fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: a, namespace: sparse, labels: {edit: before}}, %s}", version, kind, sparseSpecs[kind])))(t)
	}
	const all = "-n sparse %s deployment/a statefulset/a daemonset/a job/a service/a"
	t.Setenv("KUBE_EDITOR", "sed -i.bak s/before$/after/")
	h.kubectl(t, fmt.Sprintf(all, "edit"), "edited")
	for _, command := range []string{"replace", "apply", "apply --server-side --force-conflicts"} {
		read := h.kubectl(t, fmt.Sprintf(all, "get -o yaml"), "replicas: 1", "maxSurge: 25%", "partition: 0", "backoffLimit: 6", "clusterIP: 0.0.0.0")
		rig.Must(h.KubectlWithInput(t.Context(), strings.ReplaceAll(read, "image: a", "image: aa"), append(strings.Fields(command), "-f", "-")...))(t)
	}
	rig.Must(h.PennantWithInput(t.Context(), h.kubectl(t, fmt.Sprintf(all, "get -o yaml")), "apply", "-f", "-"))(t)
	rig.Must(h.Apply(t.Context(), strings.ReplaceAll(placement, "app", "sparse")))(t)
	h.kubectl(t, "wait --for=create crs/sparse-0-snapshot")
	placed := h.kubectl(t, "get crs sparse-0-snapshot -o yaml", "edit: after", "image: aaaa")
	for _, shown := range []string{"replicas", "trategy", "backoffLimit", "clusterIP", "service:", "fsType"} {
		if strings.Contains(placed, shown) {
			t.Errorf("members would get %s:\n%s", shown, placed)
		}
	}
}
