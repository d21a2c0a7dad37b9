package rpc

import (
	"net/http"

	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// Prefix returns the route for every method and every path under a prefix that ends in
// a slash. Serve does its own authorization, and may return an error only if it has written nothing.
func Prefix(prefix string, serve func(http.ResponseWriter, *http.Request) error) Route {
	return Route{path: prefix, serve: func(w http.ResponseWriter, r *http.Request, _ authorizer.Authorizer) error { return serve(w, r) }}
}
