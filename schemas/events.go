package schemas

import "embed"

//go:embed events/*.json
var eventSchemas embed.FS

// EventSchema returns the JSON Schema of the data of an event type, such as
// dev.pennant.released.v1.
func EventSchema(eventType string) ([]byte, error) {
	return eventSchemas.ReadFile("events/" + eventType + ".json")
}
