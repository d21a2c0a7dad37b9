package events

import (
	"encoding/json"
	"errors"
	"strings"
)

func init() {
	register[Apply]()
	register[Delete]()
	register[Answer]()
}

// MaxBatchObjects is the most objects that one request may hold.
const MaxBatchObjects = 10000

// Apply asks the hub to create or update objects: all of them or none, whatever
// their order. Each is applied server-side, with force, as the manager "pennant".
type Apply struct {
	// Objects are whole Kubernetes manifests.
	Objects []json.RawMessage `json:"objects"`
	// Prune names objects to delete in the same commit, as Delete does. They may be absent already.
	// In the answer they follow Objects.
	Prune []json.RawMessage `json:"prune,omitempty"`
	// Namespace is for namespaced objects that name none. The default is "default".
	Namespace string `json:"namespace,omitempty"`
	// DryRun checks everything and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`
}

// EventType implements Data.
func (*Apply) EventType() string { return "dev.pennant.apply.v1" }

// Delete asks the hub to delete objects: all of them or none.
type Delete struct {
	// Objects are manifests, of which only apiVersion, kind, name and namespace count.
	Objects []json.RawMessage `json:"objects"`
	// Namespace is for namespaced objects that name none. The default is "default".
	Namespace string `json:"namespace,omitempty"`
	// DryRun checks everything and changes nothing.
	DryRun bool `json:"dryRun,omitempty"`
	// IgnoreNotFound accepts objects that do not exist.
	IgnoreNotFound bool `json:"ignoreNotFound,omitempty"`
}

// EventType implements Data.
func (*Delete) EventType() string { return "dev.pennant.delete.v1" }

// Answer is the hub's reply to an Apply or a Delete.
type Answer struct {
	// Seq is a sequence at which the log holds the whole request: that of its
	// last event, if it changed anything. It is 0 after a refusal or a dry run.
	Seq uint64 `json:"seq,omitempty"`
	// Duplicate means that this user's event of the same source and id was
	// carried out before, at Seq. There are no results then. An event with other
	// content is refused instead.
	Duplicate bool `json:"duplicate,omitempty"`
	// DefinitionsSeq is set if CRDs were committed ahead of the other objects,
	// which need them. They stay even if those are refused.
	DefinitionsSeq uint64 `json:"definitionsSeq,omitempty"`
	// Results has an entry for each object, in order, unless there are errors.
	Results []Result  `json:"results,omitempty"`
	Errors  []Refusal `json:"errors,omitempty"`
}

// EventType implements Data.
func (*Answer) EventType() string { return "dev.pennant.answer.v1" }

// Err returns the refusals as one error, or nil.
func (a *Answer) Err() error {
	errs := make([]error, len(a.Errors))
	for i := range a.Errors {
		errs[i] = &a.Errors[i]
	}
	return errors.Join(errs...)
}

// Action is what a request did to an object.
type Action string

// The actions.
const (
	Created    Action = "created"
	Configured Action = "configured"
	Unchanged  Action = "unchanged"
	Deleted    Action = "deleted"
	Absent     Action = "absent"
)

// Result is the outcome for one object.
type Result struct {
	Key      Key      `json:"key"`
	Action   Action   `json:"action"`
	Warnings []string `json:"warnings,omitempty"`
}

// Refusal is one reason why a request was not carried out.
type Refusal struct {
	// Index is the object's place in the request, unless the whole request is at fault.
	Index *int `json:"index,omitempty"`
	Key   Key  `json:"key,omitempty"`
	// Code is the HTTP status that kubectl would get. After 503 the outcome is
	// open: send the same event again.
	Code int `json:"code"`
	// Field is the path of the invalid field, if there is one.
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

func (r *Refusal) Error() string {
	var text strings.Builder
	for _, part := range []string{string(r.Key), r.Field} {
		if part != "" {
			text.WriteString(part + ": ")
		}
	}
	return text.String() + r.Message
}

// RequestID identifies a published event among those of its author.
type RequestID struct {
	Source string `json:"source"`
	ID     string `json:"id"`
	// Content tells whether an event that comes again under this id is the same
	// one. It is made with the hub's key, so it gives away no secret value.
	Content Digest `json:"content,omitempty"`
}

func (r *RequestID) hasContent() bool { return r != nil && r.Content != "" }
