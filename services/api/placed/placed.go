// Package placed derives from an object on the hub what members receive of it.
package placed

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// HubPolicyLabel, set to "true", makes an RBAC object count on the hub and stay there.
const HubPolicyLabel = "pennant.dev/hub-policy"

// Manifests is [Write.Manifests] where nothing is known of the request.
func Manifests(obj *unstructured.Unstructured) ([]events.Manifest, error) {
	return Write{}.Manifests(obj)
}

// Manifests returns an object's placed form: one manifest, an envelope's
// contents sorted by key, or none if the object stays on the hub.
func (w Write) Manifests(obj *unstructured.Unstructured) ([]events.Manifest, error) {
	gvk := obj.GroupVersionKind()
	switch {
	case obj.GetDeletionTimestamp() != nil:
		return nil, nil
	case gvk.Group == placement.Group && (gvk.Kind == placement.KindResourceEnvelope || gvk.Kind == placement.KindClusterResourceEnvelope):
		return contents(obj)
	case staysOnHub(obj):
		return nil, nil
	}
	obj = obj.DeepCopy()
	if t, builtin := scheme.Scheme.AllKnownTypes()[gvk]; builtin {
		matchZeros(obj.Object, t, w.root(obj))
	} else if w.Schema != nil {
		dropDefaults(obj.Object, w.Schema, w.root(obj))
	}
	stripCommon(obj)
	if strip := strippers[gvk.GroupKind().String()]; strip != nil {
		strip(obj)
	}
	manifest, err := events.NewManifest(obj)
	return []events.Manifest{manifest}, err
}

// contents are placed as written, whatever their kind: that is what an envelope is for.
func contents(envelope *unstructured.Unstructured) ([]events.Manifest, error) {
	var manifests []events.Manifest
	for name, value := range child(envelope.Object, "data") {
		fields, ok := value.(map[string]any)
		if !ok {
			return nil, fmt.Errorf("data[%s] is not a manifest", name)
		}
		content := (&unstructured.Unstructured{Object: fields}).DeepCopy()
		if content.GetNamespace() != envelope.GetNamespace() {
			return nil, fmt.Errorf("data[%s] is not in the envelope's namespace", name)
		}
		stripCommon(content)
		manifest, err := events.NewManifest(content)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, manifest)
	}
	slices.SortFunc(manifests, func(a, b events.Manifest) int { return strings.Compare(string(a.Key), string(b.Key)) })
	return manifests, nil
}

// staysOnHub is true of the hub's own objects and of what each cluster makes for itself.
func staysOnHub(obj *unstructured.Unstructured) bool {
	kind, name, labels := obj.GroupVersionKind().GroupKind(), obj.GetName(), obj.GetLabels()
	switch kind.Group {
	case placement.Group, cluster.Group, "pennant.dev", "events.k8s.io", "coordination.k8s.io", "metrics.k8s.io":
		return true
	case rbacv1.GroupName:
		return labels[HubPolicyLabel] == "true"
	case "networking.fleet.azure.com":
		return slices.Contains([]string{"ServiceImport", "TrafficManagerProfile", "TrafficManagerBackend"}, kind.Kind)
	}
	switch kind.String() {
	case "Pod", "Node", "Event":
		return true
	case "ConfigMap":
		return name == "kube-root-ca.crt" || labels["owner"] == "helm" && strings.HasPrefix(name, "sh.helm.release.")
	case "ServiceAccount":
		return name == "default"
	case "Secret":
		return obj.Object["type"] == string(corev1.SecretTypeServiceAccountToken) || obj.Object["type"] == "helm.sh/release.v1"
	case "ReplicaSet.apps", "ControllerRevision.apps":
		return len(obj.GetOwnerReferences()) > 0
	case "Endpoints":
		return labels["endpoints.kubernetes.io/managed-by"] != "" || obj.GetAnnotations()[corev1.EndpointsLastChangeTriggerTime] != ""
	case "EndpointSlice.discovery.k8s.io":
		return labels[discoveryv1.LabelManagedBy] != ""
	}
	return false
}
