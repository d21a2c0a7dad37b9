package main

import (
	"errors"
	"path"
	"reflect"
	"strings"

	"github.com/invopop/jsonschema"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pennant-fleet/pennant/events"
)

const module = "github.com/pennant-fleet/pennant"

// draft is the one that every AsyncAPI tool must read.
const draft = "http://json-schema.org/draft-07/schema#"

type generator struct {
	jsonschema.Reflector
	// named holds the type behind each definition.
	named map[string]reflect.Type
}

func newGenerator() (*generator, error) {
	g := &generator{named: map[string]reflect.Type{}}
	// A later release may add fields, so no schema forbids unknown ones.
	g.Reflector = jsonschema.Reflector{Anonymous: true, ExpandedStruct: true, AllowAdditionalProperties: true, Mapper: encodedAs, Namer: g.name}
	err := errors.Join(g.AddGoComments(module, "events", jsonschema.WithFullComment()), g.AddGoComments(module, "schemas", jsonschema.WithFullComment()))
	for name, comment := range g.CommentMap {
		// Markers for the CRD generator follow the prose.
		prose, _, _ := strings.Cut("\n"+comment, "\n+")
		g.CommentMap[name] = strings.Join(strings.Fields(prose), " ")
	}
	return g, err
}

func (g *generator) name(t reflect.Type) string {
	name := t.Name()
	if name != "" && t.PkgPath() != "" && t.PkgPath() != module+"/events" {
		name = path.Base(t.PkgPath()) + "." + name
	}
	g.named[name] = t
	return name
}

// encodedAs describes the types that write their own JSON.
func encodedAs(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[resource.Quantity](), reflect.TypeFor[metav1.Duration]():
		return &jsonschema.Schema{Type: "string"}
	case reflect.TypeFor[metav1.Time]():
		return orNull(&jsonschema.Schema{Type: "string", Format: "date-time"})
	case reflect.TypeFor[intstr.IntOrString]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "integer"}, {Type: "string"}}}
	case reflect.TypeFor[runtime.RawExtension]():
		return &jsonschema.Schema{}
	}
	return nil
}

func (g *generator) schemaOf(data events.Data) *jsonschema.Schema {
	schema := g.Reflect(data)
	schema.Version, schema.Title = draft, data.EventType()
	allowNil(schema, reflect.TypeOf(data).Elem())
	for name, definition := range schema.Definitions {
		allowNil(definition, g.named[name])
	}
	return schema
}

// allowNil admits the null that Go writes for a nil field that it cannot omit,
// and for a nil value in a map or a list. A reference is left to its definition.
func allowNil(schema *jsonschema.Schema, t reflect.Type) {
	switch kind := t.Kind(); {
	case kind == reflect.Map && schema.AdditionalProperties != nil:
		schema.AdditionalProperties = valueOf(schema.AdditionalProperties, t.Elem(), false)
	case kind == reflect.Slice && schema.Items != nil:
		schema.Items = valueOf(schema.Items, t.Elem(), false)
	case kind == reflect.Struct && schema.Properties != nil:
		for field := range t.Fields() {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.Anonymous && name == "" {
				allowNil(schema, field.Type)
			} else if property, found := schema.Properties.Get(name); found {
				schema.Properties.Set(name, valueOf(property, field.Type, strings.Contains(options, "omit")))
			}
		}
	}
}

func valueOf(schema *jsonschema.Schema, t reflect.Type, omitted bool) *jsonschema.Schema {
	allowNil(schema, t)
	if kind := t.Kind(); !omitted && (kind == reflect.Slice || kind == reflect.Map || kind == reflect.Pointer) {
		return orNull(schema)
	}
	return schema
}

func orNull(schema *jsonschema.Schema) *jsonschema.Schema {
	inner := *schema
	inner.Description = ""
	if inner.Type == "" && inner.Ref == "" {
		return schema
	}
	return &jsonschema.Schema{Description: schema.Description, AnyOf: []*jsonschema.Schema{&inner, {Type: "null"}}}
}
