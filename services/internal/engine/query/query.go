// Package query is where services register the questions and commands that the
// CLI and the console put to a hub. Each is written once, as a pure function of the state
// with the permissions that it needs, and serves live, past and exported state.
package query

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Query is a question. Answer may return a Kubernetes StatusError; any other
// error counts as a bad request.
type Query[Req, Res any] struct {
	Name   string
	Needs  func(Req) []Permission
	Answer func(s *state.State, req Req, now time.Time) (Res, error)
}

// Command is a request to append events under the user's name.
type Command[Req any] struct {
	Name   string
	Needs  func(Req) []Permission
	Decide func(s *state.State, req Req, now time.Time) ([]events.Data, error)
	// Admit, if set, can refuse an event for who its author is.
	Admit func(*state.State, *events.Event) error
}

// Receipt is the answer to a command.
type Receipt struct {
	// Seq is the last event appended, or 0 if there was nothing to do.
	Seq uint64 `json:"seq"`
}

// Call is a query or a command with its request read. A query has Answer, which
// returns JSON, and a command has Decide.
type Call struct {
	Needs  []Permission
	Answer func(*state.State, time.Time) ([]byte, error)
	Decide func(*state.State, time.Time) ([]events.Data, error)
	Admit  func(*state.State, *events.Event) error
}

var endpoints = map[string]func(request []byte) (Call, error){}

// NewQuery makes a query known to the hub. Assign it to a package variable.
func NewQuery[Req, Res any](q Query[Req, Res]) Query[Req, Res] {
	endpoints[q.Name] = bind(q.Needs, func(c *Call, req Req) {
		c.Answer = func(s *state.State, now time.Time) ([]byte, error) {
			res, err := q.Answer(s, req, now)
			if err != nil {
				return nil, err
			}
			return json.Marshal(res)
		}
	})
	return q
}

// NewCommand makes a command known to the hub. Assign it to a package variable.
func NewCommand[Req any](command Command[Req]) Command[Req] {
	endpoints[command.Name] = bind(command.Needs, func(c *Call, req Req) {
		c.Decide = func(s *state.State, now time.Time) ([]events.Data, error) { return command.Decide(s, req, now) }
		c.Admit = command.Admit
	})
	return command
}

func bind[Req any](needs func(Req) []Permission, fill func(*Call, Req)) func([]byte) (Call, error) {
	return func(request []byte) (Call, error) {
		var req Req
		decoder := json.NewDecoder(bytes.NewReader(request))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&req); err != nil {
			return Call{}, apierrors.NewBadRequest("this hub cannot read the request: " + err.Error())
		}
		c := Call{Needs: needs(req)}
		fill(&c, req)
		return c, nil
	}
}

// LookUp finds a query or a command by its name, and reads its request.
func LookUp(name string, request []byte) (Call, error) {
	read, known := endpoints[name]
	if !known {
		return Call{}, apierrors.NewBadRequest(fmt.Sprintf("this hub does not know the request %q", name))
	}
	return read(request)
}

// Source carries requests: a hub's rpc.Client, or a Local state.
type Source interface {
	Call(ctx context.Context, name string, request []byte) (answer []byte, err error)
}

// Ask puts the question to a source.
func (q Query[Req, Res]) Ask(ctx context.Context, source Source, req Req) (Res, error) {
	return roundTrip[Res](ctx, source, q.Name, req)
}

// Send has a hub carry out the command.
func (c Command[Req]) Send(ctx context.Context, source Source, req Req) (Receipt, error) {
	return roundTrip[Receipt](ctx, source, c.Name, req)
}

func roundTrip[Res, Req any](ctx context.Context, source Source, name string, req Req) (res Res, err error) {
	request, err := json.Marshal(req)
	if err != nil {
		return res, err
	}
	answer, err := source.Call(ctx, name, request)
	if err != nil {
		return res, err
	}
	err = json.Unmarshal(answer, &res)
	return res, err
}

// Local answers queries from a state in memory, as of its last event.
type Local struct{ State *state.State }

// Call implements Source.
func (l Local) Call(_ context.Context, name string, request []byte) ([]byte, error) {
	c, err := LookUp(name, request)
	if err != nil {
		return nil, err
	}
	if c.Answer == nil {
		return nil, fmt.Errorf("%s needs a running hub", name)
	}
	return c.Answer(l.State, l.State.Time)
}
