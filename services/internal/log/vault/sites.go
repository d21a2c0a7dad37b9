package vault

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// site is a place in an object that holds a secret value.
type site struct {
	path *field.Path
	// name tells the site from most others, and survives the reordering of a list.
	name         string
	hasVariables bool
}

type replacer func(at site, value any) any

// copyAnnotations are where tools keep a copy of the whole manifest.
var copyAnnotations = []string{corev1.LastAppliedConfigAnnotation, "kapp.k14s.io/original"}

var (
	secretKind = schema.GroupKind{Kind: "Secret"}
	finders    = map[schema.GroupKind]func(map[string]any, replacer){
		secretKind: func(obj map[string]any, replace replacer) { inSecret(obj, nil, replace) },
		{Group: placement.Group, Kind: placement.KindResourceEnvelope}:        inEnvelope,
		{Group: placement.Group, Kind: placement.KindClusterResourceEnvelope}: inEnvelope,
		{Group: placement.Group, Kind: placement.KindResourceOverride}:        inOverride,
		{Group: placement.Group, Kind: placement.KindClusterResourceOverride}: inOverride,
		{Group: pennant.Group, Kind: pennant.KindBundle}:                      inBundle,
		{Group: pennant.Group, Kind: pennant.KindClusterBundle}:               inBundle,
	}
)

// Holds reports whether objects of a kind can hold secret values.
func Holds(kind schema.GroupKind) bool { return finders[kind] != nil }

func replaceSecrets(obj *unstructured.Unstructured, replace replacer) {
	if find := finders[obj.GroupVersionKind().GroupKind()]; find != nil {
		find(obj.Object, replace)
	}
}

func inAnnotations(obj map[string]any, path *field.Path, replace replacer) {
	annotations := object(object(obj["metadata"])["annotations"])
	for _, name := range copyAnnotations {
		if value, ok := annotations[name]; ok {
			annotations[name] = replace(site{path: path.Child("metadata", "annotations").Key(name), name: name}, value)
		}
	}
}

func inSecret(secret map[string]any, path *field.Path, replace replacer) {
	inAnnotations(secret, path, replace)
	for _, name := range []string{"data", "stringData"} {
		if value, ok := secret[name]; ok {
			secret[name] = inValues(value, site{path: path.Child(name)}, replace)
		}
	}
}

// inValues covers a Secret's map of values.
func inValues(value any, at site, replace replacer) any {
	values := object(value)
	if values == nil {
		return replace(at, value)
	}
	for key, value := range values {
		values[key] = replace(site{path: at.path.Key(key), name: key, hasVariables: at.hasVariables}, value)
	}
	return values
}

func inEnvelope(envelope map[string]any, replace replacer) {
	inAnnotations(envelope, nil, replace)
	for key, content := range object(envelope["data"]) {
		inManifest(content, field.NewPath("data").Key(key), replace)
	}
}

func inBundle(bundle map[string]any, replace replacer) {
	inAnnotations(bundle, nil, replace)
	for i, content := range list(object(bundle["spec"])["manifests"]) {
		inManifest(content, field.NewPath("spec", "manifests").Index(i), replace)
	}
}

// inManifest covers an object that another holds.
func inManifest(content any, path *field.Path, replace replacer) {
	if manifest := (unstructured.Unstructured{Object: object(content)}); manifest.GroupVersionKind().GroupKind() == secretKind {
		inSecret(manifest.Object, path, replace)
	}
}

// inOverride covers the patches that can reach a Secret's values. An override
// of a Namespace reaches every object inside, so it counts too.
func inOverride(override map[string]any, replace replacer) {
	inAnnotations(override, nil, replace)
	spec := object(override["spec"])
	selectors := slices.Concat(list(spec["resourceSelectors"]), list(spec["clusterResourceSelectors"]))
	if !slices.ContainsFunc(selectors, reachesSecrets) {
		return
	}
	for i, rule := range list(object(spec["policy"])["overrideRules"]) {
		for j, item := range list(object(rule)["jsonPatchOverrides"]) {
			path := field.NewPath("spec", "policy", "overrideRules").Index(i).Child("jsonPatchOverrides").Index(j).Child("value")
			inPatch(object(item), path, replace)
		}
	}
}

func reachesSecrets(selector any) bool {
	kind := object(selector)["kind"]
	return kind == secretKind.Kind || kind == "Namespace"
}

func inPatch(patch map[string]any, path *field.Path, replace replacer) {
	value, ok := patch["value"]
	pointer, _ := patch["path"].(string)
	root, key, hasKey := strings.Cut(strings.TrimPrefix(pointer, "/"), "/")
	if !ok || root != "data" && root != "stringData" {
		return
	}
	at := site{path: path, name: key, hasVariables: true}
	if hasKey {
		patch["value"] = replace(at, value)
	} else {
		patch["value"] = inValues(value, at, replace)
	}
}

func object(value any) map[string]any {
	m, _ := value.(map[string]any)
	return m
}

func list(value any) []any {
	items, _ := value.([]any)
	return items
}
