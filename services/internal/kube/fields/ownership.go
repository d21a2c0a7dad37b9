package fields

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// Superseded reports whether a field manager is a tool whose job the agent
// takes over when it adopts an object, as opposed to a controller.
func Superseded(manager string) bool {
	switch manager {
	case "helm", "argocd-controller", "argocd-application-controller", "kustomize-controller", "helm-controller":
		return true
	}
	return strings.HasPrefix(manager, "kubectl") || Retired(manager)
}

// Retired reports whether a field manager stands for nobody who still writes:
// KubeFleet's agent, or the server's name for fields that had no manager.
func Retired(manager string) bool {
	return manager == "work-api-agent" || manager == "before-first-apply"
}

// Drops reports whether next may lack a field or list element that previous has.
func Drops(previous, next any) bool {
	switch p := previous.(type) {
	case Map:
		n, _ := next.(Map)
		for key, v := range p {
			if v != nil && (n[key] == nil || Drops(v, n[key])) {
				return true
			}
		}
	case []any:
		n, _ := next.([]any)
		return len(n) < len(p) || !reflect.DeepEqual(p, n[:len(p)])
	}
	return false
}

// Disown takes the fields that previous has and next lacks away from superseded
// managers, with all beneath them. Server-side apply removes a dropped field only
// if nobody else owns it. Disown reports whether it changed any entry.
func Disown(entries []metav1.ManagedFieldsEntry, previous, next Map) (kept []metav1.ManagedFieldsEntry, changed bool) {
	for _, entry := range entries {
		if Superseded(entry.Manager) {
			owned := setOf(entry)
			rest := fieldpath.NewSet()
			owned.Iterate(func(path fieldpath.Path) {
				if !dropped(path, previous, next) {
					rest.Insert(path)
				}
			})
			if !rest.Equals(owned) {
				changed = true
				if rest.Empty() {
					continue
				}
				entry.FieldsV1 = encode(rest)
			}
		}
		kept = append(kept, entry)
	}
	return kept, changed
}

// dropped reports whether the path passes through a field that previous has and next lacks.
func dropped(path fieldpath.Path, previous, next any) bool {
	for _, step := range path {
		previous, next = descend(previous, step), descend(next, step)
		if previous == nil {
			return false
		}
		if next == nil {
			// The maps of labels and annotations are shared; only their keys are dropped.
			if name := step.FieldName; name == nil || *name != "labels" && *name != "annotations" {
				return true
			}
		}
	}
	return false
}

// Annex gives manager's applied entry the fields of the entries that from
// accepts, so that its next apply removes those that its manifest lacks.
func Annex(entries []metav1.ManagedFieldsEntry, manager string, from func(metav1.ManagedFieldsEntry) bool) (kept []metav1.ManagedFieldsEntry, changed bool) {
	gained := fieldpath.NewSet()
	for _, entry := range entries {
		if from(entry) {
			gained = gained.Union(setOf(entry))
		} else {
			kept = append(kept, entry)
		}
	}
	i := Applier(kept, manager)
	if i < 0 || gained.Empty() {
		return entries, false
	}
	kept[i].FieldsV1 = encode(setOf(kept[i]).Union(gained))
	return kept, true
}

// AsApplied moves the fields of manager's updates to its applied entry, so that
// its next apply removes those that the manifest lacks.
func AsApplied(entries []metav1.ManagedFieldsEntry, manager string) (kept []metav1.ManagedFieldsEntry, changed bool) {
	updated := func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationUpdate && entry.Subresource == ""
	}
	if i := slices.IndexFunc(entries, updated); i >= 0 && Applier(entries, manager) < 0 {
		kept = slices.Clone(entries)
		kept[i].Operation = metav1.ManagedFieldsOperationApply
		return kept, true
	}
	return Annex(entries, manager, updated)
}

// Dispossessed names the managers that own fewer fields after a write than before it.
func Dispossessed(before, after []metav1.ManagedFieldsEntry) (managers []string) {
	for _, entry := range before {
		lost := setOf(entry)
		for _, other := range after {
			if other.Manager == entry.Manager {
				lost = lost.Difference(setOf(other))
			}
		}
		if !lost.Empty() {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// Applier returns the index of the entry that manager's server-side applies made, or -1.
func Applier(entries []metav1.ManagedFieldsEntry, manager string) int {
	return slices.IndexFunc(entries, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == ""
	})
}

// Owns reports whether an entry owns the field at path, or something above or
// beneath it. The path counts list elements as obj does, and one that obj lacks matches any.
func Owns(entry metav1.ManagedFieldsEntry, path Path, obj Map) bool {
	return owns(setOf(entry), path, obj)
}

func owns(set *fieldpath.Set, path Path, obj any) (found bool) {
	if len(path) == 0 {
		return !set.Empty()
	}
	inner := path[:1].In(obj)
	matches := func(step fieldpath.PathElement) bool {
		if step.FieldName != nil {
			return *step.FieldName == path[0]
		}
		return step.Key == nil || inner == nil || hasKey(inner, *step.Key)
	}
	set.Members.Iterate(func(step fieldpath.PathElement) {
		_, hasChildren := set.Children.Get(step)
		found = found || matches(step) && !hasChildren
	})
	set.Children.Iterate(func(step fieldpath.PathElement) {
		child, _ := set.Children.Get(step)
		found = found || matches(step) && owns(child, path[1:], inner)
	})
	return found
}

// Surviving returns previous without the fields that live lacks. A schema
// change may have removed those, and the server would refuse them.
func Surviving(previous, live any) any {
	switch p := previous.(type) {
	case Map:
		liveMap, _ := live.(Map)
		rest := Map{}
		for key, v := range p {
			if liveMap[key] != nil {
				rest[key] = Surviving(v, liveMap[key])
			}
		}
		return rest
	case []any:
		liveList, _ := live.([]any)
		rest := slices.Clone(p)
		for i := range p {
			if j := counterpart(p, i, liveList); j >= 0 && (nameOf(p[i]) != "" || len(p) == len(liveList)) {
				rest[i] = Surviving(p[i], liveList[j])
			}
		}
		return rest
	}
	return previous
}

// descend takes one step of a managed field's path, and returns nil if there is nothing.
func descend(from any, step fieldpath.PathElement) any {
	if step.FieldName != nil {
		m, _ := from.(Map)
		return m[*step.FieldName]
	}
	list, _ := from.([]any)
	for i, element := range list {
		switch {
		case step.Key != nil && hasKey(element, *step.Key),
			step.Value != nil && value.Equals(*step.Value, value.NewValueInterface(element)),
			step.Index != nil && *step.Index == i:
			return element
		}
	}
	return nil
}

// hasKey allows for key fields that the server fills in, such as a port's protocol.
func hasKey(element any, key value.FieldList) (found bool) {
	m, _ := element.(Map)
	for _, field := range key {
		if v := m[field.Name]; v != nil {
			found = value.Equals(field.Value, value.NewValueInterface(v))
			if !found {
				return false
			}
		}
	}
	return found
}

// setOf treats an entry that cannot be read as owning nothing, which leaves it as it is.
func setOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := fieldpath.NewSet()
	if entry.FieldsV1 == nil || set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
		return fieldpath.NewSet()
	}
	return set
}

func encode(set *fieldpath.Set) *metav1.FieldsV1 {
	data, _ := set.ToJSON() // Every path in it came from JSON.
	return metav1.NewFieldsV1(string(data))
}
