// Package query defines the questions and commands that the CLI and the
// console put to a hub. Each is written once, as a pure function of the state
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
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Permission is a verb on a resource, as RBAC names them.
type Permission struct {
	Verb, Group, Resource, Subresource, Namespace, Name string
}

// OnPlacement is the permission for a verb on a placement. An id without a
// name stands for all in its scope.
func OnPlacement(verb string, id events.PlacementID) Permission {
	p := Permission{Verb: verb, Group: placement.Group, Resource: "clusterresourceplacements", Name: id.Name()}
	if p.Namespace = id.Namespace(); p.Namespace != "" {
		p.Resource = "resourceplacements"
	}
	return p
}

// OnCluster is the permission for a verb on a MemberCluster, or on all.
func OnCluster(verb, name string) Permission {
	return Permission{Verb: verb, Group: cluster.Group, Resource: "memberclusters", Name: name}
}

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
}

// Receipt is the answer to a command.
type Receipt struct {
	// Seq is the last event appended, or 0 if there was nothing to do.
	Seq uint64 `json:"seq"`
}

// call is a query or a command with its request read.
type call struct {
	needs  []Permission
	answer func(*state.State, time.Time) ([]byte, error)
	decide func(*state.State, time.Time) ([]events.Data, error)
}

var endpoints = map[string]func(request []byte) (call, error){}

// NewQuery makes a query known to the hub. Assign it to a package variable.
func NewQuery[Req, Res any](q Query[Req, Res]) Query[Req, Res] {
	endpoints[q.Name] = bind(q.Needs, func(c *call, req Req) {
		c.answer = func(s *state.State, now time.Time) ([]byte, error) {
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
	endpoints[command.Name] = bind(command.Needs, func(c *call, req Req) {
		c.decide = func(s *state.State, now time.Time) ([]events.Data, error) { return command.Decide(s, req, now) }
	})
	return command
}

func bind[Req any](needs func(Req) []Permission, fill func(*call, Req)) func([]byte) (call, error) {
	return func(request []byte) (call, error) {
		var req Req
		decoder := json.NewDecoder(bytes.NewReader(request))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&req); err != nil {
			return call{}, apierrors.NewBadRequest("this hub cannot read the request: " + err.Error())
		}
		c := call{needs: needs(req)}
		fill(&c, req)
		return c, nil
	}
}

func lookUp(name string, request []byte) (call, error) {
	read, known := endpoints[name]
	if !known {
		return call{}, apierrors.NewBadRequest(fmt.Sprintf("this hub does not know the request %q", name))
	}
	return read(request)
}

// Source carries requests: a hub's Client, or a Local state.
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
	c, err := lookUp(name, request)
	if err != nil {
		return nil, err
	}
	if c.answer == nil {
		return nil, fmt.Errorf("%s needs a running hub", name)
	}
	return c.answer(l.State, l.State.Time)
}
