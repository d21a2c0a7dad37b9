// Package fields compares and edits objects field by field. It does no I/O and needs no schema.
package fields

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
)

// Map is a decoded JSON object.
type Map = map[string]any

// Path is a parsed JSON pointer. The segment * stands for every key or element.
type Path []string

var (
	escape   = strings.NewReplacer("~", "~0", "/", "~1")
	unescape = strings.NewReplacer("~1", "/", "~0", "~")
)

// ParsePath parses a JSON pointer to a field.
func ParsePath(pointer string) (Path, error) {
	segments := strings.Split(pointer, "/")
	if len(segments) < 2 || segments[0] != "" || slices.Contains(segments[1:], "") {
		return nil, errors.New("must be a JSON pointer such as /spec/replicas")
	}
	path := make(Path, len(segments)-1)
	for i, segment := range segments[1:] {
		path[i] = unescape.Replace(segment)
		if escape.Replace(path[i]) != segment {
			return nil, errors.New("must write ~ as ~0 and / as ~1")
		}
	}
	return path, nil
}

// String returns the JSON pointer.
func (p Path) String() string {
	var pointer strings.Builder
	for _, segment := range p {
		pointer.WriteString("/" + escape.Replace(segment))
	}
	return pointer.String()
}

func (p Path) child(segment string) Path { return append(slices.Clip(p), segment) }

// In returns the value at the path, or nil.
func (p Path) In(value any) any {
	for _, segment := range p {
		switch v := value.(type) {
		case Map:
			value = v[segment]
		case []any:
			i, err := strconv.Atoi(segment)
			if err != nil || i < 0 || i >= len(v) {
				return nil
			}
			value = v[i]
		default:
			return nil
		}
	}
	return value
}

// Pin gives the fields of obj at the path the values that they have in live,
// and removes those that live lacks. It adds no field and no list element.
func (p Path) Pin(obj, live any) {
	if len(p) == 0 {
		return
	}
	switch v := obj.(type) {
	case Map:
		liveMap, _ := live.(Map)
		for _, key := range slices.Collect(maps.Keys(v)) {
			switch {
			case p[0] != "*" && p[0] != key:
			case len(p) > 1:
				p[1:].Pin(v[key], liveMap[key])
			case liveMap[key] == nil:
				delete(v, key)
			default:
				v[key] = runtime.DeepCopyJSONValue(liveMap[key])
			}
		}
	case []any:
		liveList, _ := live.([]any)
		for i := range v {
			switch j := counterpart(v, i, liveList); {
			case j < 0 || p[0] != "*" && p[0] != strconv.Itoa(i):
			case len(p) > 1:
				p[1:].Pin(v[i], liveList[j])
			default:
				v[i] = runtime.DeepCopyJSONValue(liveList[j])
			}
		}
	}
}

// covers reports whether other is at or under p.
func (p Path) covers(other Path) bool {
	return len(other) >= len(p) && slices.EqualFunc(p, other[:len(p)], func(a, b string) bool { return a == "*" || a == b })
}

// counterpart returns the index in other of the element list[i], or -1.
// Elements pair up by name where they have one, and otherwise by position.
func counterpart(list []any, i int, other []any) int {
	name := nameOf(list[i])
	if i < len(other) && nameOf(other[i]) == name {
		return i
	}
	if name == "" {
		return -1
	}
	return slices.IndexFunc(other, func(element any) bool { return nameOf(element) == name })
}

func nameOf(element any) string {
	m, _ := element.(Map)
	name, _ := m["name"].(string)
	return name
}
