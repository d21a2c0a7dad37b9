package render

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	chart "helm.sh/helm/v4/pkg/chart/v2"
)

// schemas holds compiled values.schema.json files by their text.
type schemas map[string]*jsonschema.Schema

// anything stands in for each schema that another names by URL, since the hub fetches none.
type anything struct{}

func (anything) Load(string) (any, error) { return true, nil }

// check holds values against the schemas of a chart and of its dependencies.
func (s schemas) check(c *chart.Chart, values map[string]any) error {
	if c.Schema != nil {
		schema, err := s.compile(c.Schema)
		if err != nil {
			return fmt.Errorf("values.schema.json of %s: %w", c.Name(), err)
		}
		if schema != nil {
			if err := schema.Validate(values); err != nil {
				_, problems, _ := strings.Cut(err.Error(), "\n")
				return fmt.Errorf("the values do not fit values.schema.json of %s: %s", c.Name(), strings.Join(strings.Fields(problems), " "))
			}
		}
	}
	for _, sub := range c.Dependencies() {
		if own, ok := values[sub.Name()].(map[string]any); ok {
			if err := s.check(sub, own); err != nil {
				return err
			}
		}
	}
	return nil
}

// compile returns nil for a schema that needs a part of one that is not fetched.
func (s schemas) compile(text []byte) (*jsonschema.Schema, error) {
	const address = "file:///values.schema.json"
	if schema, known := s[string(text)]; known {
		return schema, nil
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(anything{})
	if err := compiler.AddResource(address, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(address)
	if missing, ok := errors.AsType[*jsonschema.JSONPointerNotFoundError](err); ok && !strings.HasPrefix(missing.URL, address) {
		err = nil
	}
	if err == nil {
		s[string(text)] = schema
	}
	return schema, err
}
