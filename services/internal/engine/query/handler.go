package query

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

const maxRequest = 1 << 20

// Hub is what a Handler needs of a running hub.
type Hub interface {
	// View calls read with a state that holds every acknowledged write.
	View(ctx context.Context, read func(*state.State)) error
	// Submit appends on a user's behalf, as runner.Writer.Write does.
	Submit(ctx context.Context, prepare func(*state.State) ([]*events.Event, error)) (uint64, error)
}

// Handler serves queries and commands under Path to authenticated users.
type Handler struct {
	Hub        Hub
	Authorizer authorizer.Authorizer
	// Past returns the state at a sequence or a time.
	Past func(ctx context.Context, at string) (*state.State, error)
}

// ServeHTTP implements http.Handler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := h.serve(w, r)
	if err != nil {
		WriteError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(answer) // only a client that has gone makes it fail
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request) (answer []byte, err error) {
	ctx := r.Context()
	if r.Method != http.MethodPost {
		return nil, apierrors.NewMethodNotSupported(schema.GroupResource{Resource: "queries"}, r.Method)
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		return nil, err
	}
	c, err := lookUp(strings.TrimPrefix(r.URL.Path, Path), body)
	if err != nil {
		return nil, err
	}
	if err := Authorize(ctx, h.Authorizer, c.needs...); err != nil {
		return nil, err
	}
	switch at := r.URL.Query().Get("at"); {
	case c.decide != nil && at != "":
		return nil, errors.New("the past cannot be changed")
	case c.decide != nil:
		return h.command(ctx, c)
	case at != "":
		past, err := h.Past(ctx, at)
		if err != nil {
			return nil, err
		}
		return c.answer(past, past.Time)
	}
	if err := h.Hub.View(ctx, func(s *state.State) { answer, err = c.answer(s, time.Now().UTC()) }); err != nil {
		return nil, apierrors.NewServiceUnavailable(err.Error())
	}
	return answer, err
}

func (h *Handler) command(ctx context.Context, c call) ([]byte, error) {
	user, _ := request.UserFrom(ctx)
	var refusal error
	seq, err := h.Hub.Submit(ctx, func(s *state.State) (commit []*events.Event, _ error) {
		var decided []events.Data
		decided, refusal = c.decide(s, time.Now().UTC())
		for _, data := range decided {
			commit = append(commit, &events.Event{Author: user.GetName(), Data: data})
		}
		return commit, refusal
	})
	if refusal != nil {
		return nil, refusal
	}
	if err != nil {
		return nil, apierrors.NewServiceUnavailable(err.Error())
	}
	return json.Marshal(Receipt{Seq: seq})
}

// Authorize checks that the request's user has every permission.
func Authorize(ctx context.Context, authz authorizer.Authorizer, needs ...Permission) error {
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
			resource := schema.GroupResource{Group: need.Group, Resource: path.Join(need.Resource, need.Subresource)}
			return apierrors.NewForbidden(resource, need.Name,
				errors.Join(fmt.Errorf("user %q may not %s it", user.GetName(), need.Verb), err))
		}
	}
	return nil
}

// WriteError answers with a Kubernetes Status, which client-go turns back into
// the error. An error without a status counts as a bad request.
func WriteError(w http.ResponseWriter, err error) {
	failure := apierrors.NewBadRequest(err.Error())
	errors.As(err, &failure)
	status := failure.ErrStatus
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // only a client that has gone makes it fail
}
