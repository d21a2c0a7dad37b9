// Package rpc carries Pennant's own requests over a hub's HTTPS listener: the
// queries and commands of package query, and the endpoints that need more of a
// hub than its state. All are authorized, and report errors, in the same way.
package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/services/internal/engine/query"
)

// Route is a path that a hub serves.
type Route struct {
	// An empty method stands for all.
	path, method string
	// serve writes nothing if it returns an error.
	serve func(http.ResponseWriter, *http.Request, authorizer.Authorizer) error
}

// Handlers returns the routes' handlers by path. They expect authenticated users.
func Handlers(authz authorizer.Authorizer, routes ...Route) map[string]http.Handler {
	handlers := make(map[string]http.Handler, len(routes))
	for _, route := range routes {
		handlers[route.path] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if route.method != "" && r.Method != route.method {
				writeError(w, apierrors.NewMethodNotSupported(schema.GroupResource{Resource: path.Base(route.path)}, r.Method))
			} else if err := route.serve(w, r, authz); err != nil {
				writeError(w, err)
			}
		})
	}
	return handlers
}

// Authorize checks that the request's user has every permission.
func Authorize(ctx context.Context, authz authorizer.Authorizer, needs ...query.Permission) error {
	user, known := request.UserFrom(ctx)
	if !known {
		return apierrors.NewUnauthorized("the request names no user")
	}
	for _, need := range needs {
		decision, _, err := authz.Authorize(ctx, authorizer.AttributesRecord{
			User: user, ResourceRequest: true, Verb: need.Verb, APIGroup: need.Group,
			Resource: need.Resource, Subresource: need.Subresource, Namespace: need.Namespace, Name: need.Name,
		})
		if decision != authorizer.DecisionAllow {
			return need.Refusal(user.GetName(), err)
		}
	}
	return nil
}

// Status returns the Kubernetes Status that err holds, or else that of the
// fallback. client-go turns a Status back into the error.
func Status(err error, fallback *apierrors.StatusError) metav1.Status {
	errors.As(err, &fallback)
	status := fallback.ErrStatus
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	return status
}

// writeError counts an error without a status as a bad request.
func writeError(w http.ResponseWriter, err error) {
	status := Status(err, apierrors.NewBadRequest(err.Error()))
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		w.Header().Set("Retry-After", fmt.Sprint(status.Details.RetryAfterSeconds))
	}
	body, _ := json.Marshal(status) // it holds nothing that can fail
	writeJSON(w, int(status.Code), body)
}

func writeJSON(w http.ResponseWriter, code int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_, _ = w.Write(body) // only a client that has gone makes it fail
}
