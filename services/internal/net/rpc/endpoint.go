package rpc

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pennant-fleet/pennant/services/internal/engine/query"
)

// Endpoint is a request whose answer takes I/O, such as reading the log or
// signing a certificate. Like a query it is defined once, for hub and client.
type Endpoint[Req, Res any] struct {
	Path string
	// Params, if set, makes the request a GET. Otherwise it is a POST of at most
	// MaxBytes of JSON.
	Params   *Params[Req]
	MaxBytes int64
	Needs    func(Req) []query.Permission
}

// Params turns a request into a URL's parameters, and back.
type Params[Req any] struct {
	Encode func(Req) url.Values
	Decode func(url.Values) (Req, error)
}

// NoParams is for a GET that says nothing but its path.
var NoParams = &Params[struct{}]{
	Encode: func(struct{}) url.Values { return nil },
	Decode: func(url.Values) (struct{}, error) { return struct{}{}, nil },
}

// Answer returns the route that answers the request with JSON.
func (e Endpoint[Req, Res]) Answer(answer func(context.Context, Req) (Res, error)) Route {
	return e.Stream(func(ctx context.Context, req Req, w http.ResponseWriter) error {
		res, err := answer(ctx, req)
		if err != nil {
			return err
		}
		body, err := json.Marshal(res)
		if err == nil {
			writeJSON(w, http.StatusOK, body)
		}
		return err
	})
}

// Stream returns the route on which write gives the answer itself. Write may
// return an error only if it has written nothing.
func (e Endpoint[Req, Res]) Stream(write func(context.Context, Req, http.ResponseWriter) error) Route {
	return Route{path: e.Path, method: e.method(), serve: func(w http.ResponseWriter, r *http.Request, authz authorizer.Authorizer) error {
		req, err := e.read(w, r)
		if err != nil {
			return err
		}
		if err := Authorize(r.Context(), authz, e.Needs(req)...); err != nil {
			return err
		}
		return write(r.Context(), req, w)
	}}
}

func (e Endpoint[Req, Res]) method() string {
	if e.Params != nil {
		return http.MethodGet
	}
	return http.MethodPost
}

func (e Endpoint[Req, Res]) read(w http.ResponseWriter, r *http.Request) (req Req, _ error) {
	if e.Params != nil {
		return e.Params.Decode(r.URL.Query())
	}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, e.MaxBytes)).Decode(&req); err != nil {
		return req, fmt.Errorf("read the request, which may have up to %s: %w", resource.NewQuantity(e.MaxBytes, resource.BinarySI), err)
	}
	return req, nil
}

// Ask sends the request to a hub, and reads the JSON answer.
func (e Endpoint[Req, Res]) Ask(ctx context.Context, hub *Client, req Req) (res Res, _ error) {
	body, err := e.Open(ctx, hub, req)
	if err != nil {
		return res, err
	}
	defer func() { _ = body.Close() }() // it was only read
	err = json.NewDecoder(body).Decode(&res)
	return res, err
}

// Open sends the request to a hub, and returns the answer as it comes.
func (e Endpoint[Req, Res]) Open(ctx context.Context, hub *Client, req Req) (io.ReadCloser, error) {
	request := hub.REST.Verb(e.method()).AbsPath(e.Path)
	if e.Params == nil {
		body, err := json.Marshal(req)
		if err != nil {
			return nil, err
		}
		return request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body).Stream(ctx)
	}
	for name, values := range e.Params.Encode(req) {
		for _, value := range values {
			request.Param(name, value)
		}
	}
	return request.Stream(ctx)
}
