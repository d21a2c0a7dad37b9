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
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/api/helm"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
)

// HubPolicyLabel, set to "true", makes an RBAC object count on the hub and stay there.
const HubPolicyLabel = "pennant.dev/hub-policy"

// ApplySetLabel marks the object that tracks an ApplySet. It stays on the hub, whose objects it lists.
const ApplySetLabel = "applyset.kubernetes.io/id"

// isBuiltin is true of the kinds that client-go has a type for. That leaves out
// CRDs, which Helm's packages add to its scheme in the programs that link them.
func isBuiltin(gvk schema.GroupVersionKind) bool {
	return scheme.Scheme.Recognizes(gvk) && gvk.Group != "apiextensions.k8s.io"
}

// Manifests is [Write.Manifests] where nothing is known of the request.
func Manifests(obj *unstructured.Unstructured) ([]events.Manifest, error) {
	return Write{}.Manifests(obj)
}

// Manifests returns an object's placed form: one manifest, an envelope's
// contents sorted by key, or none if the object stays on the hub.
func (w Write) Manifests(obj *unstructured.Unstructured) ([]events.Manifest, error) {
	if obj.GetDeletionTimestamp() != nil {
		return nil, nil
	}
	if err := checkPolicyLabel(obj, false); err != nil {
		return nil, err
	}
	gvk := obj.GroupVersionKind()
	switch {
	case gvk.Group == placement.Group && (gvk.Kind == placement.KindResourceEnvelope || gvk.Kind == placement.KindClusterResourceEnvelope):
		return checkedContents(obj)
	case StaysOnHub(obj):
		return nil, nil
	}
	obj = obj.DeepCopy()
	if isBuiltin(gvk) {
		matchZeros(obj.Object, scheme.Scheme.AllKnownTypes()[gvk], w.root(obj))
	} else if w.Schema != nil {
		dropDefaults(obj.Object, w.Schema, w.root(obj))
	}
	stripCommon(obj)
	if strip := strippers[gvk.GroupKind().String()]; strip != nil {
		strip(obj)
	}
	if gvk.GroupKind().String() == "Service" {
		w.stripAllocated(obj)
	}
	manifest, err := events.NewManifest(obj)
	return []events.Manifest{manifest}, err
}

// checkedContents is Contents for an envelope that is being written.
func checkedContents(envelope *unstructured.Unstructured) ([]events.Manifest, error) {
	for name, value := range child(envelope.Object, "data") {
		fields, _ := value.(map[string]any)
		if err := checkPolicyLabel(&unstructured.Unstructured{Object: fields}, true); err != nil {
			return nil, fmt.Errorf("data[%s]: %w", name, err)
		}
	}
	return Contents(envelope)
}

// Contents returns what an envelope holds. It is placed as written, whatever its kind: that is what an envelope is for.
func Contents(envelope *unstructured.Unstructured) ([]events.Manifest, error) {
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
		if envelope.GetAnnotations()[pennant.AnnotationTenantWritten] == "true" {
			events.MarkTenantWritten(content.Object)
		}
		manifest, err := events.NewManifest(content)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, manifest)
	}
	slices.SortFunc(manifests, func(a, b events.Manifest) int { return strings.Compare(string(a.Key), string(b.Key)) })
	return manifests, nil
}

// StaysOnHub is true of the hub's own objects and of what each cluster makes for itself.
func StaysOnHub(obj *unstructured.Unstructured) bool {
	// A hook is listed for the member to run, whatever its kind.
	if annotations := hook.Annotations(obj.GetAnnotations()); annotations.IsHook() {
		return hubsOwn(obj) || !annotations.EverRuns() || annotations[helm.StandInAnnotation] != ""
	}
	return hubsOwn(obj) || clustersOwn(obj) != ""
}

// hubsOwn is true of what is written for the hub, and not for members.
func hubsOwn(obj *unstructured.Unstructured) bool {
	kind, labels := obj.GroupVersionKind().GroupKind(), obj.GetLabels()
	if labels[ApplySetLabel] != "" {
		return true
	}
	switch kind.Group {
	case placement.Group, cluster.Group, "pennant.dev", "events.k8s.io", "metrics.k8s.io":
		return true
	case rbacv1.GroupName:
		return labels[HubPolicyLabel] == "true"
	case "networking.fleet.azure.com":
		return slices.Contains([]string{"ServiceImport", "TrafficManagerProfile", "TrafficManagerBackend"}, kind.Kind)
	}
	switch kind.String() {
	case "Event":
		return true
	case "ConfigMap":
		return labels["owner"] == "helm" && strings.HasPrefix(obj.GetName(), "sh.helm.release.")
	case "Secret":
		return obj.Object["type"] == "helm.sh/release.v1"
	}
	return false
}

// clustersOwn says why an object is left to each cluster, or returns "" if it is not.
func clustersOwn(obj *unstructured.Unstructured) (why string) {
	kind, labels := obj.GroupVersionKind().GroupKind(), obj.GetLabels()
	switch name := kind.String(); {
	case kind.Group == "coordination.k8s.io":
		return "a lease belongs to the cluster in which it is held"
	case name == "Pod":
		return "a bare Pod belongs to one cluster"
	case name == "Node", name == "ConfigMap" && obj.GetName() == "kube-root-ca.crt", name == "ServiceAccount" && obj.GetName() == "default":
		return "each cluster makes its own"
	case (name == "ReplicaSet.apps" || name == "ControllerRevision.apps") && len(obj.GetOwnerReferences()) > 0,
		name == "Endpoints" && (labels["endpoints.kubernetes.io/managed-by"] != "" || obj.GetAnnotations()[corev1.EndpointsLastChangeTriggerTime] != ""),
		name == "EndpointSlice.discovery.k8s.io" && slices.Contains(sliceControllers, labels[discoveryv1.LabelManagedBy]):
		return "a controller of each cluster makes its own"
	}
	return ""
}

// sliceControllers are Kubernetes' own. A slice that a user writes should name some other manager.
var sliceControllers = []string{"endpointslice-controller.k8s.io", "endpointslicemirroring-controller.k8s.io"}
