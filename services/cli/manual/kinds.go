package manual

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

type schema = apiextensionsv1.JSONSchemaProps

// Kinds returns the reference page for some CRDs, whose first version has every field.
func Kinds(crds []*apiextensionsv1.CustomResourceDefinition) string {
	var index strings.Builder
	index.WriteString("# API reference\n\n" + generated +
		"These are Pennant's kinds and the fields that users write, at each kind's first version. " +
		"`kubectl explain KIND.status` describes a status, and [The hub's API](api.md) how the kinds are served.\n\n" +
		"| Kind | Short names | Scope | Group | Versions |\n|---|---|---|---|---|\n")
	var fields fieldList
	for _, crd := range crds {
		names := crd.Spec.Names
		var versions []string
		for _, version := range crd.Spec.Versions {
			versions = append(versions, version.Name)
		}
		fmt.Fprintf(&index, "| [%s](#%s) | %s | %s | %s | %s |\n", names.Kind, strings.ToLower(names.Kind),
			strings.Join(names.ShortNames, ", "), crd.Spec.Scope, crd.Spec.Group, strings.Join(versions, ", "))
		root := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.DeepCopy()
		fmt.Fprintf(&fields.text, "\n## %s\n\n%s\n\n", names.Kind, oneLine(root.Description))
		for _, name := range []string{"apiVersion", "kind", "metadata", "status"} {
			delete(root.Properties, name)
		}
		if !madeByHub(names.Kind) {
			fields.add(*root, names.Kind, "")
		}
	}
	return strings.TrimSpace(strings.ReplaceAll(index.String()+fields.text.String(), "\n\n\n", "\n\n")) + "\n"
}

func madeByHub(kind string) bool {
	return slices.ContainsFunc([]string{"Binding", "Snapshot", "Status"}, func(suffix string) bool { return strings.HasSuffix(kind, suffix) })
}

// fieldList is nested lists of fields, in which each structure is spelt out once.
type fieldList struct {
	text strings.Builder
	seen []structure
}

type structure struct {
	path   string
	fields map[string]schema
}

func (l *fieldList) add(parent schema, path, indent string) {
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field := parent.Properties[name]
		inner, facts := typeOf(field)
		if slices.Contains(parent.Required, name) {
			facts += ", required"
		}
		if field.Default != nil {
			facts += ", default `" + string(field.Default.Raw) + "`"
		}
		line := strings.TrimSuffix(fmt.Sprintf("%s- `%s` (%s): %s", indent, name, facts, oneLine(field.Description)), ": ")
		earlier := slices.IndexFunc(l.seen, func(s structure) bool { return reflect.DeepEqual(s.fields, inner.Properties) })
		switch {
		case len(inner.Properties) == 0 || isLabelSelector(inner):
			fmt.Fprintln(&l.text, line)
		case earlier >= 0:
			fmt.Fprintf(&l.text, "%s Its fields are those of `%s`.\n", line, l.seen[earlier].path)
		default:
			fmt.Fprintln(&l.text, line)
			l.seen = append(l.seen, structure{path + "." + name, inner.Properties})
			l.add(inner, path+"."+name, indent+"  ")
		}
	}
}

// typeOf returns the schema inside any lists and maps, and the type in words.
func typeOf(s schema) (inner schema, words string) {
	switch {
	case s.Items != nil:
		inner, words = typeOf(*s.Items.Schema)
		return inner, "list of " + words
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		inner, words = typeOf(*s.AdditionalProperties.Schema)
		return inner, "map of " + words
	case isLabelSelector(s):
		return s, "label selector"
	case s.XIntOrString:
		return s, "integer or string"
	case len(s.Enum) > 0:
		var values []string
		for _, value := range s.Enum {
			values = append(values, "`"+strings.Trim(string(value.Raw), `"`)+"`")
		}
		return s, strings.Join(values, " or ")
	}
	return s, cmp.Or(s.Type, "any")
}

func isLabelSelector(s schema) bool {
	_, has := s.Properties["matchLabels"]
	return has && len(s.Properties) == 2
}
