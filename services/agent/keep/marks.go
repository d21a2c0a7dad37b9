package keep

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotation is Pennant's own mark. "false" lets an object go although it holds
// data. Any other value, also a mistyped one, makes the object stay.
const Annotation = "pennant.dev/keep"

// argoOptions holds a list, with commas, of Argo CD's options for an object.
const argoOptions = "argocd.argoproj.io/sync-options"

// foreignMarks are the labels and annotations with which other tools are told to
// leave an object. Argo CD tells pruning from deleting; either counts for both here.
var foreignMarks = []struct{ key, value string }{
	{"helm.sh/resource-policy", "keep"},
	{"kustomize.toolkit.fluxcd.io/prune", "disabled"},
	{"kustomize.toolkit.fluxcd.io/reconcile", "disabled"},
	{"kustomize.toolkit.fluxcd.io/ssa", "Ignore"},
	{argoOptions, "Prune=false"},
	{argoOptions, "Prune=confirm"},
	{argoOptions, "Delete=false"},
	{argoOptions, "Delete=confirm"},
	{"cli-utils.sigs.k8s.io/on-remove", "keep"},
	{"client.lifecycle.config.k8s.io/deletion", "detach"},
}

// mark returns the label or annotation that asks for an object to stay, or "".
func mark(obj metav1.Object) string {
	for _, marks := range []map[string]string{obj.GetAnnotations(), obj.GetLabels()} {
		if value, ok := marks[Annotation]; ok && value != "false" {
			return Annotation
		}
		for _, m := range foreignMarks {
			for value := range strings.SplitSeq(marks[m.key], ",") {
				if strings.EqualFold(strings.TrimSpace(value), m.value) {
					return m.key + ": " + m.value
				}
			}
		}
	}
	return ""
}

// OptedOut reports whether an object may go although it holds data. A mark to stay overrules that.
func OptedOut(obj metav1.Object) bool {
	return obj.GetAnnotations()[Annotation] == "false" && mark(obj) == ""
}
