package fields

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// Kubernetes accepts two entries with the same key in a few lists of its own
// kinds, and charts rely on that. A server-side apply refuses them.

// entryKeys names, for each such list, the field that tells its entries apart.
var entryKeys = map[string]string{"env": "name", "imagePullSecrets": "name", "secrets": "name", "hostAliases": "ip", "ports": "containerPort"}

// Repeat is a list with two entries of the same key.
type Repeat struct {
	List Path
	Key  string
}

// Repeats finds the repeated entries of an object, in the order of their paths.
func Repeats(obj Map) (found []Repeat) {
	eachKeyedList(obj, func(path Path, parent Map, name string) {
		list := parent[name].([]any)
		counts := map[string]int{}
		for _, entry := range list {
			key := keyOf(name, entry)
			counts[key]++
			if key != "" && counts[key] == 2 {
				found = append(found, Repeat{path, key})
			}
		}
	})
	return found
}

// DropRepeats keeps only the last entry of each key.
func DropRepeats(obj Map) {
	eachKeyedList(obj, func(_ Path, parent Map, name string) { parent[name] = lastOfEach(name, parent[name].([]any)) })
}

// RestoreRepeats gives obj, which is the outcome of applying written, each list as it was written
// if it has repeats there or had some in the previous manifest. Entries that others have added stay.
func RestoreRepeats(obj, written, previous any) {
	switch w := written.(type) {
	case Map:
		parent, _ := obj.(Map)
		for name, value := range w {
			before := Path{name}.In(previous)
			writtenList, _ := value.([]any)
			if parent == nil || writtenList == nil || !repeats(name, value) && !repeats(name, before) {
				RestoreRepeats(parent[name], value, before)
				continue
			}
			keys := map[string]bool{}
			for _, entry := range writtenList {
				keys[keyOf(name, entry)] = true
			}
			list, _ := parent[name].([]any)
			others := slices.DeleteFunc(list, func(entry any) bool { return keys[keyOf(name, entry)] })
			parent[name] = append(slices.Clone(writtenList), others...)
		}
	case []any:
		for i := range w {
			RestoreRepeats(pairOf(w, i, obj), w[i], pairOf(w, i, previous))
		}
	}
}

// pairOf returns the element of other that stands for list[i], or nil.
func pairOf(list []any, i int, other any) any {
	otherList, _ := other.([]any)
	if j := counterpart(list, i, otherList); j >= 0 {
		return otherList[j]
	}
	return nil
}

func repeats(name string, value any) bool {
	list, _ := value.([]any)
	return len(lastOfEach(name, list)) < len(list)
}

func lastOfEach(name string, list []any) []any {
	seen, kept := map[string]bool{}, make([]any, 0, len(list))
	for _, entry := range slices.Backward(list) {
		if key := keyOf(name, entry); key == "" || !seen[key] {
			seen[key], kept = true, append(kept, entry)
		}
	}
	slices.Reverse(kept)
	return kept
}

// keyOf returns the key of an entry of the named list, or "" if it has none.
func keyOf(list string, entry any) string {
	fields, _ := entry.(Map)
	key := fields[entryKeys[list]]
	switch protocol, _ := fields["protocol"].(string); {
	case key == nil:
		return ""
	case protocol != "" && protocol != "TCP":
		return fmt.Sprint(key, "/", protocol)
	}
	return fmt.Sprint(key)
}

func eachKeyedList(obj Map, visit func(path Path, parent Map, name string)) {
	var walk func(path Path, value any)
	walk = func(path Path, value any) {
		switch v := value.(type) {
		case Map:
			for _, name := range slices.Sorted(maps.Keys(v)) {
				if _, isList := v[name].([]any); isList && entryKeys[name] != "" {
					visit(path.child(name), v, name)
				} else {
					walk(path.child(name), v[name])
				}
			}
		case []any:
			for i, element := range v {
				walk(path.child(strconv.Itoa(i)), element)
			}
		}
	}
	// In a custom kind, the same names may mean anything.
	if version := obj["apiVersion"]; version == "v1" || version == "apps/v1" || version == "batch/v1" {
		walk(nil, obj)
	}
}
