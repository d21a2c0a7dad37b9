package kubeapi

import (
	"context"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// strategy is how every built-in kind is created and updated. Through the main
// resource the status cannot change; through /status the spec cannot.
type strategy struct {
	runtime.ObjectTyper
	names.NameGenerator
	kind     builtin
	onStatus bool
}

func fieldOf(obj runtime.Object, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}

func (s strategy) PrepareForCreate(_ context.Context, obj runtime.Object) {
	if s.kind.has("Status") && s.kind.plural != "nodes" { // a node registers with its status
		fieldOf(obj, "Status").SetZero()
	}
	var generation int64
	if s.kind.has("Spec") {
		generation = 1
	}
	obj.(metav1.Object).SetGeneration(generation)
	if ns, ok := obj.(*corev1.Namespace); ok {
		ns.Status.Phase = corev1.NamespaceActive
		metav1.SetMetaDataLabel(&ns.ObjectMeta, corev1.LabelMetadataName, ns.Name)
	}
}

func (s strategy) PrepareForUpdate(_ context.Context, obj, old runtime.Object) {
	// Decoding clears the kind on some paths, and that must not count as a change.
	obj.GetObjectKind().SetGroupVersionKind(old.GetObjectKind().GroupVersionKind())
	if kept := s.keptField(); s.kind.has(kept) {
		fieldOf(obj, kept).Set(fieldOf(old, kept))
	}
	if s.kind.has("Spec") && !equality.Semantic.DeepEqual(fieldOf(obj, "Spec").Interface(), fieldOf(old, "Spec").Interface()) {
		obj.(metav1.Object).SetGeneration(old.(metav1.Object).GetGeneration() + 1)
	}
	if ns, ok := obj.(*corev1.Namespace); ok {
		metav1.SetMetaDataLabel(&ns.ObjectMeta, corev1.LabelMetadataName, ns.Name)
	}
}

func (s strategy) keptField() string {
	if s.onStatus {
		return "Spec"
	}
	return "Status"
}

func (s strategy) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	kept := "status"
	if s.onStatus {
		kept = "spec"
	}
	return map[fieldpath.APIVersion]*fieldpath.Set{
		fieldpath.APIVersion(s.kind.gvk.GroupVersion().String()): fieldpath.NewSet(fieldpath.MakePathOrDie(kept)),
	}
}

func (s strategy) Validate(_ context.Context, obj runtime.Object) field.ErrorList {
	errs := apivalidation.ValidateObjectMetaAccessor(obj.(metav1.Object), s.kind.namespaced, s.kind.checkName, field.NewPath("metadata"))
	return append(errs, checkDataKeys(obj)...)
}

func (strategy) ValidateUpdate(_ context.Context, obj, _ runtime.Object) field.ErrorList {
	return checkDataKeys(obj)
}

func (s strategy) NamespaceScoped() bool                                   { return s.kind.namespaced }
func (strategy) AllowCreateOnUpdate(context.Context) bool                  { return false }
func (strategy) AllowUnconditionalUpdate(context.Context) bool             { return true }
func (strategy) Canonicalize(runtime.Object)                               {}
func (strategy) WarningsOnCreate(context.Context, runtime.Object) []string { return nil }

func (strategy) WarningsOnUpdate(_ context.Context, _, _ runtime.Object) []string { return nil }

// longestName bounds the names that Kubernetes does not.
const longestName = 1024

// checkName applies the rule that Kubernetes has for the kind's names.
func (k builtin) checkName(name string, prefix bool) []string {
	within := func(limit int) []string {
		if len(name) > limit {
			return []string{validation.MaxLenError(limit)}
		}
		return apivalidation.NameIsDNSSubdomain(name, prefix)
	}
	switch k.plural {
	case "namespaces", "services", "statefulsets":
		return apivalidation.NameIsDNSLabel(name, prefix)
	case "cronjobs":
		return within(52)
	case "jobs":
		return within(63)
	case "roles", "rolebindings", "clusterroles", "clusterrolebindings", "certificatesigningrequests",
		"clustertrustbundles", "csidrivers", "events", "ipaddresses", "poddisruptionbudgets":
		if len(name) > longestName {
			return []string{validation.MaxLenError(longestName)}
		}
		return nil // any path segment, which the registry checks
	}
	return apivalidation.NameIsDNSSubdomain(name, prefix)
}

func checkDataKeys(obj runtime.Object) (errs field.ErrorList) {
	var keys []string
	switch o := obj.(type) {
	case *corev1.ConfigMap:
		keys = slices.Sorted(maps.Keys(o.Data))
	case *corev1.Secret:
		keys = slices.Sorted(maps.Keys(o.Data))
	}
	for _, key := range keys {
		for _, problem := range validation.IsConfigMapKey(key) {
			errs = append(errs, field.Invalid(field.NewPath("data").Key(key), key, problem))
		}
	}
	return errs
}
