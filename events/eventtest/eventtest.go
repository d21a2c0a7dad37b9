// Package eventtest checks events against their published contract, for tests.
package eventtest

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/cloudevents/sdk-go/v2/event"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas"
)

// compiled maps an event type to its *jsonschema.Schema.
var compiled sync.Map

// Check returns an error unless the CloudEvents SDK accepts an encoded event
// and its data fits the JSON Schema of its type.
func Check(e *events.Event) error {
	var ce event.Event
	if err := errors.Join(ce.UnmarshalJSON(e.AppendJSON(nil)), ce.Validate()); err != nil {
		return fmt.Errorf("the SDK refuses %s: %w", e.Type, err)
	}
	schema, err := schemaOf(ce.Type())
	if err != nil {
		return fmt.Errorf("the schema of %s: %w", e.Type, err)
	}
	data, err := jsonschema.UnmarshalJSON(bytes.NewReader(ce.Data()))
	if err == nil {
		err = schema.Validate(data)
	}
	if err != nil {
		return fmt.Errorf("the data of %s: %w", e.Type, err)
	}
	return nil
}

func schemaOf(eventType string) (*jsonschema.Schema, error) {
	if schema, known := compiled.Load(eventType); known {
		return schema.(*jsonschema.Schema), nil
	}
	text, err := schemas.EventSchema(eventType)
	if err != nil {
		return nil, err
	}
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource(eventType, doc); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(eventType)
	if err == nil {
		compiled.Store(eventType, schema)
	}
	return schema, err
}
