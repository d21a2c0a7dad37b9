package main

import (
	_ "embed"
	"encoding/json"
	"fmt"

	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
)

// frame is all of the document but its messages.
//
//go:embed frame.yaml
var frame []byte

type asyncAPI struct {
	Version     string              `json:"asyncapi"`
	Info        json.RawMessage     `json:"info"`
	ContentType string              `json:"defaultContentType"`
	Servers     json.RawMessage     `json:"servers"`
	Channels    map[string]*channel `json:"channels"`
	Operations  json.RawMessage     `json:"operations"`
	Components  struct {
		Messages map[string]message `json:"messages"`
		Schemas  json.RawMessage    `json:"schemas"`
	} `json:"components"`
}

type channel struct {
	Address     string               `json:"address"`
	Description string               `json:"description"`
	Servers     []reference          `json:"servers"`
	Parameters  json.RawMessage      `json:"parameters,omitempty"`
	Messages    map[string]reference `json:"messages"`
}

type reference struct {
	Ref string `json:"$ref"`
}

type message struct {
	Name    string    `json:"name"`
	Summary string    `json:"summary"`
	Headers reference `json:"headers"`
	Payload struct {
		Format string    `json:"schemaFormat"`
		Schema reference `json:"schema"`
	} `json:"payload"`
}

func newAsyncAPI() *asyncAPI {
	api := new(asyncAPI)
	if err := yaml.UnmarshalStrict(frame, api); err != nil {
		panic(err)
	}
	return api
}

func (api *asyncAPI) add(data events.Data, summary string) error {
	var name string
	switch data.(type) {
	case events.Logged, *events.CheckpointPart:
		name = "log"
	case *events.Apply, *events.Delete:
		name = "publish"
	case *events.Answer:
		name = "inbox"
	case *events.MemberUpdate:
		name = "member"
	default:
		return fmt.Errorf("no channel carries %s", data.EventType())
	}
	m := message{Name: data.EventType(), Summary: summary, Headers: reference{"#/components/schemas/attributes"}}
	m.Payload.Format, m.Payload.Schema = "application/schema+json;version=draft-07", reference{"./" + schemaPath(m.Name)}
	api.Components.Messages[m.Name] = m
	api.Channels[name].Messages[m.Name] = reference{"#/components/messages/" + m.Name}
	return nil
}
