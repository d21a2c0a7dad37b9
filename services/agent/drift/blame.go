package drift

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/apply"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// writers says who made the changes of one drift. Removing a field leaves no trace of who did.
type writers struct {
	// names lists the field managers, the latest to write last.
	names []string
	// byPath is set unless one manager, or none, accounts for every field.
	byPath map[string]string
}

func (w writers) last() string {
	if len(w.names) == 0 {
		return ""
	}
	return w.names[len(w.names)-1]
}

// blame finds the field manager that last wrote each field.
func blame(d *apply.Desired, live *kube.Object, diffs []events.FieldDiff) (w writers) {
	entries := slices.DeleteFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == kube.Manager })
	slices.SortStableFunc(entries, olderFirst)
	byPath := map[string]string{}
	for _, entry := range slices.Backward(entries) {
		name := entry.Manager
		if entry.Subresource != "" {
			name += " (" + entry.Subresource + ")"
		}
		for _, diff := range diffs {
			if byPath[diff.Path] == "" && wrote(entry, d, diff) {
				byPath[diff.Path] = name
				if !slices.Contains(w.names, name) {
					w.names = slices.Insert(w.names, 0, name)
				}
			}
		}
	}
	if len(w.names) > 1 || len(w.names) == 1 && len(byPath) < len(diffs) {
		w.byPath = byPath
	}
	return w
}

// olderFirst puts last the entries that have no time, as a write to /scale leaves them.
func olderFirst(a, b metav1.ManagedFieldsEntry) int {
	switch {
	case a.Time != nil && b.Time != nil:
		return a.Time.Compare(b.Time.Time)
	case a.Time != nil:
		return -1
	case b.Time != nil:
		return 1
	}
	return 0
}

func wrote(entry metav1.ManagedFieldsEntry, d *apply.Desired, diff events.FieldDiff) bool {
	path, err := fields.ParsePath(diff.Path)
	return err == nil && diff.Member != "" && fields.Owns(entry, path, d.Object)
}

// person reports whether a field manager is someone at a terminal.
func person(manager string) bool { return strings.HasPrefix(manager, "kubectl") }
