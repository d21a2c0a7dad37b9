package fields

import (
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
)

// Extra is a field or a list element of a live object that no manifest gave it.
// It is a default, or somebody else wrote it.
type Extra struct {
	// Path counts list elements as the manifest does. For an element, it is the path of the list.
	Path    Path
	Value   any
	Element bool
}

// Extras lists what live has beyond next, leaving out what next has dropped since previous.
func Extras(previous, next, live Map) []Extra { return extrasIn(nil, previous, next, live) }

func extrasIn(path Path, previous, next, live any) (extras []Extra) {
	switch l := live.(type) {
	case Map:
		previousMap, _ := previous.(Map)
		nextMap, _ := next.(Map)
		for _, key := range slices.Sorted(maps.Keys(l)) {
			switch {
			case nextMap[key] != nil || previousMap[key] != nil && (key == "labels" || key == "annotations" || key == "finalizers"):
				extras = append(extras, extrasIn(path.child(key), previousMap[key], nextMap[key], l[key])...)
			case previousMap[key] == nil:
				extras = append(extras, Extra{Path: path.child(key), Value: l[key]})
			}
		}
	case []any:
		previousList, _ := previous.([]any)
		nextList, _ := next.([]any)
		for _, element := range l {
			name := identity(path, element)
			same := func(other any) bool { return identity(path, other) == name }
			i, j := slices.IndexFunc(nextList, same), slices.IndexFunc(previousList, same)
			switch {
			case name == "":
			case i < 0 && j < 0:
				extras = append(extras, Extra{Path: path, Value: element, Element: true})
			case i >= 0 && count(nextList, same) == 1 && count(l, same) == 1:
				extras = append(extras, extrasIn(path.child(strconv.Itoa(i)), Path{strconv.Itoa(j)}.In(previous), nextList[i], element)...)
			}
		}
	}
	return extras
}

// identity names a list element, or is "" if the list can only be taken as a whole.
func identity(list Path, element any) string {
	if finalizer, ok := element.(string); ok && list[len(list)-1] == "finalizers" {
		return finalizer
	}
	return nameOf(element)
}

func count(list []any, matches func(any) bool) (n int) {
	for _, element := range list {
		if matches(element) {
			n++
		}
	}
	return n
}

// WithExtras returns a copy of a manifest that has some of its Extras.
func WithExtras(manifest Map, extras []Extra) Map {
	obj := runtime.DeepCopyJSON(manifest)
	for _, extra := range extras {
		var parent any = obj
		last := len(extra.Path) - 1
		for _, segment := range extra.Path[:last] {
			if m, ok := parent.(Map); ok && m[segment] == nil {
				m[segment] = Map{}
			}
			parent = Path{segment}.In(parent)
		}
		m, ok := parent.(Map)
		if !ok {
			continue // The manifest has another type here than the live object.
		}
		value := extra.Value
		if extra.Element {
			list, _ := m[extra.Path[last]].([]any)
			value = append(list, value)
		}
		m[extra.Path[last]] = value
	}
	return obj
}

// Lacking lists the fields to which manifest gives a value and that live lacks. Empty texts, maps and lists do not count.
func Lacking(manifest, live Map) []Path { return lackingIn(nil, manifest, live) }

func lackingIn(path Path, manifest, live any) (paths []Path) {
	switch m := manifest.(type) {
	case nil:
	case Map:
		liveMap, _ := live.(Map)
		for _, key := range slices.Sorted(maps.Keys(m)) {
			paths = append(paths, lackingIn(path.child(key), m[key], liveMap[key])...)
		}
	case []any:
		liveList, _ := live.([]any)
		for i := range m {
			// Elements without a name pair up by position, which says nothing if a webhook has added some.
			if name := nameOf(m[i]); name == "" && len(liveList) > len(m) || name != "" && count(m, func(e any) bool { return nameOf(e) == name }) > 1 {
				continue
			}
			paths = append(paths, lackingIn(path.child(strconv.Itoa(i)), m[i], pairOf(m, i, live))...)
		}
	default:
		if live == nil && manifest != "" {
			return []Path{path}
		}
	}
	return paths
}
