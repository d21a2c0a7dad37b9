package apply

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// An object keeps at most maxWarnings warnings of maxWarningText bytes each.
const maxWarnings, maxWarningText = 10, 400

// warnings returns, one to a line, what the member said of a manifest that it has just taken, and what it left out.
func (w *Writer) warnings(d *Desired, live *kube.Object) string {
	var lines []string
	if w.Turn.Record.Digest == d.Manifest.Digest && w.Turn.Record.Warnings != "" {
		// The server repeats a warning only if the part concerned changes, which a repair may not do.
		lines = strings.Split(w.Turn.Record.Warnings, "\n")
	}
	if paths := discarded(d, live); len(paths) > 0 {
		named := paths[:min(len(paths), 3)]
		lines = append(lines, "the member discarded "+strings.Join(named, ", ")+prose.AndMore(len(paths)-len(named))+
			"; its feature may be off there, or a webhook removed it")
	}
	if len(live.Warnings) > 0 && w.Turn.Secret() {
		lines = append(lines, "the member gave a warning, whose text is withheld as it may quote a secret value")
	} else {
		lines = append(lines, live.Warnings...)
	}
	for i, line := range lines {
		lines[i] = fields.Clip(strings.ReplaceAll(line, "\n", " "), maxWarningText)
	}
	slices.Sort(lines)
	lines = slices.Compact(lines)
	return strings.Join(lines[:min(len(lines), maxWarnings)], "\n")
}

// discarded lists the manifest's fields that the member accepted and did not store.
func discarded(d *Desired, live *kube.Object) (pointers []string) {
	paths := fields.Lacking(d.Object, live.Object)
	if len(paths) == 0 {
		return nil
	}
	// A built-in kind omits most false and zero values from its JSON, and that loses nothing.
	meant := d.Object
	if typed, err := scheme.Scheme.New(live.GroupVersionKind()); err == nil && runtime.DefaultUnstructuredConverter.FromUnstructured(d.Object, typed) == nil {
		meant, _ = runtime.DefaultUnstructuredConverter.ToUnstructured(typed) // It was just made from JSON.
	}
	for _, path := range paths {
		if path[0] != "status" && path.In(meant) != nil && !d.Comparison(false).Ignores(path) {
			pointers = append(pointers, path.String())
		}
	}
	return pointers
}
