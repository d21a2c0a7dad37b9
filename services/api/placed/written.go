package placed

import (
	"bytes"
	"reflect"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Style is how a request's body relates to the object.
type Style int

// The styles. A creation is a patch of nothing.
const (
	MergePatch Style = iota
	StrategicPatch
	JSONPatch
	// Apply is a server-side apply.
	Apply
	// Replace is an update with the whole object.
	Replace
)

// Write is the request that made an object. The stored object cannot tell what
// its author wrote: Go types add and omit zero values, and schemas add defaults.
type Write struct {
	Style Style
	// Body says nothing unless it is JSON or YAML.
	Body []byte
	// Stored and Placed are the object's two forms before the write, if any.
	Stored, Placed []byte
	// Schema is set for a custom resource.
	Schema *apiextensionsv1.JSONSchemaProps
}

// written is one place in an object, in each of the documents that tell whether
// a user wrote it. Nil means that a document lacks the place.
type written struct {
	style                   Style
	request, stored, placed any
	// manifest is the file behind a client-side apply, whose patch leaves out what the hub shows already.
	manifest any
	// managed is true, or a tree, where some field manager owns the place.
	managed any
}

func (w Write) root(obj *unstructured.Unstructured) written {
	root := written{style: w.Style, request: parse(w.Body), placed: parse(w.Placed)}
	switch {
	case root.request == nil:
		root.style = MergePatch
	case w.Style == JSONPatch:
		root.style, root.request = MergePatch, asMergePatch(root.request)
	case w.Style == Replace:
		root.stored = parse(w.Stored)
	case root.placed == nil: // a creation
	case w.Style == Apply:
		root.managed = managedTree(obj.GetManagedFields())
	default:
		patch, _ := root.request.(map[string]any)
		text, _ := child(patch, "metadata", "annotations")[corev1.LastAppliedConfigAnnotation].(string)
		root.manifest = parse([]byte(text))
	}
	return root
}

func parse(doc []byte) (value any) {
	const protobufMagic = "k8s\x00"
	if len(doc) == 0 || bytes.HasPrefix(doc, []byte(protobufMagic)) {
		return nil
	}
	if utiljson.Unmarshal(doc, &value) != nil && utilyaml.Unmarshal(doc, &value) != nil {
		return nil
	}
	return value
}

// value returns what a user wrote here, now or earlier, or nil.
func (w written) value() any {
	switch {
	case w.manifest != nil:
		return w.manifest
	case w.style == Replace && reflect.DeepEqual(w.request, w.stored):
		return w.placed // the client has only sent back what it read
	case w.style == Replace || w.request != nil:
		return w.request
	case w.style == Apply && w.managed == nil:
		return nil
	}
	return w.placed
}

func (w written) field(name string) written {
	patch, _ := w.request.(map[string]any)
	if value, mentioned := patch[name]; mentioned && value == nil {
		w.placed = nil
	}
	return w.descend(func(parent any) any {
		fields, _ := parent.(map[string]any)
		return fields[name]
	})
}

// item returns the place of list[i].
func (w written) item(list []any, i int) written {
	if _, replaced := w.request.([]any); replaced && w.style == MergePatch {
		w.placed = nil
	}
	return w.descend(func(parent any) any { return counterpart(parent, list, i) })
}

func (w written) descend(child func(any) any) written {
	w.request, w.stored, w.placed, w.manifest = child(w.request), child(w.stored), child(w.placed), child(w.manifest)
	if w.managed != true {
		w.managed = child(w.managed)
	}
	return w
}

// maxSearched keeps the pairing of two long lists from taking quadratic time.
const maxSearched = 1000

// counterpart finds list[i] in another version of the list.
func counterpart(other any, list []any, i int) any {
	if byIndex, ok := other.(map[string]any); ok { // from a JSON patch
		if appended := byIndex["-"]; appended != nil && i == len(list)-1 {
			return appended
		}
		return byIndex[strconv.Itoa(i)]
	}
	items, _ := other.([]any)
	if i < len(items) {
		if same, known := sameItem(items[i], list[i]); same && (known || len(items) == len(list)) {
			return items[i]
		}
	}
	for _, item := range items[:min(len(items), maxSearched)] {
		if same, known := sameItem(item, list[i]); same && known {
			return item
		}
	}
	return nil
}

// sameItem compares the fields by which Kubernetes' lists are keyed. It does not
// know if the two have none in common.
func sameItem(a, b any) (same, known bool) {
	x, _ := a.(map[string]any)
	y, _ := b.(map[string]any)
	for _, key := range []string{"name", "key", "type", "port", "containerPort", "protocol", "mountPath", "devicePath", "topologyKey", "ip"} {
		if x[key] != nil && y[key] != nil {
			known = true
			if !reflect.DeepEqual(x[key], y[key]) {
				return false, true
			}
		}
	}
	return true, known
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

// asMergePatch lays a JSON patch's values out by their paths, with the indexes of lists as keys.
func asMergePatch(patch any) map[string]any {
	tree := map[string]any{}
	operations, _ := patch.([]any)
	for _, operation := range operations {
		fields, _ := operation.(map[string]any)
		pointer, _ := fields["path"].(string)
		if fields["op"] == "test" {
			continue
		}
		parent, path := tree, strings.Split(strings.TrimPrefix(pointer, "/"), "/")
		for _, token := range path[:len(path)-1] {
			name := unescapePointer.Replace(token)
			if child(parent, name) == nil {
				parent[name] = map[string]any{}
			}
			parent = child(parent, name)
		}
		parent[unescapePointer.Replace(path[len(path)-1])] = fields["value"]
	}
	return tree
}

// managedTree returns what the managers own, in the shape of the object. A lone
// manager owns only what it has just applied.
func managedTree(entries []metav1.ManagedFieldsEntry) any {
	if len(entries) < 2 {
		return nil
	}
	all := fieldpath.NewSet()
	for _, entry := range entries {
		var own fieldpath.Set
		if entry.FieldsV1 != nil && own.FromJSON(entry.FieldsV1.GetRawReader()) == nil {
			all = all.Union(&own)
		}
	}
	return shapeOf(all)
}

func shapeOf(set *fieldpath.Set) any {
	fields, items := map[string]any{}, []any{}
	set.Members.Iterate(func(element fieldpath.PathElement) {
		if element.FieldName != nil {
			fields[*element.FieldName] = true
		}
	})
	set.Children.Iterate(func(element fieldpath.PathElement) {
		shape := shapeOf(set.WithPrefix(element))
		if element.FieldName != nil {
			fields[*element.FieldName] = shape
		} else if item, ok := shape.(map[string]any); ok && element.Key != nil {
			for _, key := range *element.Key {
				item[key.Name] = key.Value.Unstructured()
			}
			items = append(items, item)
		}
	})
	if len(items) > 0 {
		return items
	}
	return fields
}
