package helm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
)

// Envelopes returns the release's hooks in one envelope for each namespace, and one for the
// cluster-scoped. Members need them all, though Helm creates only those of the command at hand.
func (r *Release) Envelopes(namespace string, scope func(schema.GroupKind) (namespaced, served bool)) ([]*unstructured.Unstructured, error) {
	marks := map[string]string{hook.ReleaseAnnotation: namespace + "/" + r.Name, hook.RevisionAnnotation: strconv.Itoa(r.Version)}
	if r.skippedHooks() {
		return nil, nil
	}
	if r.event() == hook.Rollback {
		marks[hook.RollbackAnnotation] = "true"
	}
	contents := map[string]map[string]any{}
	for _, h := range r.Hooks {
		obj := &unstructured.Unstructured{}
		if utilyaml.Unmarshal([]byte(h.Manifest), &obj.Object) != nil { // The error could quote a secret value.
			return nil, fmt.Errorf("the hook in %s is not valid YAML", h.Path)
		}
		annotations, _, _ := unstructured.NestedNullCoercingStringMap(obj.Object, "metadata", "annotations")
		if !hook.Annotations(annotations).EverRuns() {
			continue
		}
		maps.Copy(annotations, marks)
		obj.SetAnnotations(annotations)
		kind := obj.GroupVersionKind().GroupKind()
		if namespaced, served := scope(kind); served && !namespaced {
			obj.SetNamespace("")
		} else {
			obj.SetNamespace(cmp.Or(obj.GetNamespace(), namespace))
		}
		if contents[obj.GetNamespace()] == nil {
			contents[obj.GetNamespace()] = map[string]any{}
		}
		name := kind.String() + "." + obj.GetName()
		if contents[obj.GetNamespace()][name] != nil {
			return nil, fmt.Errorf("two hooks are named %s %s; give one both events, or name them apart", kind.Kind, obj.GetName())
		}
		contents[obj.GetNamespace()][name] = obj.Object
	}
	var envelopes []*unstructured.Unstructured
	for _, in := range slices.Sorted(maps.Keys(contents)) {
		envelope := &unstructured.Unstructured{Object: map[string]any{"data": contents[in]}}
		envelope.SetGroupVersionKind(EnvelopeKind(in))
		envelope.SetNamespace(in)
		envelope.SetName(hook.EnvelopeName(namespace, r.Name))
		envelopes = append(envelopes, envelope)
	}
	return envelopes, nil
}

// EnvelopeKind returns the kind of envelope for a namespace, or for none.
func EnvelopeKind(namespace string) schema.GroupVersionKind {
	kind := schema.GroupVersionKind{Group: placement.Group, Version: "v1beta1", Kind: placement.KindResourceEnvelope}
	if namespace == "" {
		kind.Kind = placement.KindClusterResourceEnvelope
	}
	return kind
}

// event tells by Helm's description which command has made the release.
func (r *Release) event() hook.Event {
	switch {
	case strings.HasPrefix(r.Info.Description, "Rollback to "):
		return hook.Rollback
	case r.Info.Description == "Install complete":
		return hook.Install
	}
	return hook.Upgrade
}

// skippedHooks detects --no-hooks. The record does not name the flag, but in the end it shows a hook that was due and has not run.
func (r *Release) skippedHooks() bool {
	for _, h := range r.Hooks {
		due := slices.ContainsFunc(h.Events, func(name string) bool { return strings.HasSuffix(name, "-"+string(r.event())) })
		if due && h.LastRun.Phase == "" && r.Info.Status == Deployed {
			return true
		}
	}
	return false
}

// StandInAnnotation marks the object that Helm makes for a hook. It stays on the hub, since an envelope has the hook.
const StandInAnnotation = "pennant.dev/left-to-members"

// StandInMessage tells Helm's user what has become of a hook.
const StandInMessage = "the hub does not run this hook, and leaves it to each member at its turn in the rollout"

// MakeStandIn marks a hook's object, and gives it the status that Helm waits for.
func MakeStandIn(obj *unstructured.Unstructured) {
	annotations := obj.GetAnnotations()
	annotations[StandInAnnotation] = "true"
	obj.SetAnnotations(annotations)
	const reason = "LeftToMembers"
	switch obj.GroupVersionKind().GroupKind().String() {
	case "Job.batch":
		obj.Object["status"] = map[string]any{"conditions": []any{
			map[string]any{"type": "Complete", "status": string(metav1.ConditionTrue), "reason": reason, "message": StandInMessage},
		}}
	case "Pod":
		obj.Object["status"] = map[string]any{"phase": "Succeeded", "reason": reason, "message": StandInMessage}
	}
}
