package rpc

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

const maxRequest = 1 << 20

// Hub is what queries and commands need of a running hub.
type Hub interface {
	// View calls read with a state that holds every acknowledged write.
	View(ctx context.Context, read func(*state.State)) error
	// Submit appends on a user's behalf, as runner.Writer.Write does.
	Submit(ctx context.Context, prepare func(*state.State) ([]*events.Event, error)) (uint64, error)
}

// Past returns the state at a sequence or a time.
type Past func(ctx context.Context, at string) (*state.State, error)

// Queries returns the route of every registered query and command.
func Queries(hub Hub, past Past) Route {
	h := &queryHandler{Hub: hub, Past: past}
	return Route{path: Path, method: http.MethodPost, serve: func(w http.ResponseWriter, r *http.Request, authz authorizer.Authorizer) error {
		answer, err := h.serve(w, r, authz)
		if err == nil {
			writeJSON(w, http.StatusOK, answer)
		}
		return err
	}}
}

type queryHandler struct {
	Hub  Hub
	Past Past
}

func (h *queryHandler) serve(w http.ResponseWriter, r *http.Request, authz authorizer.Authorizer) (answer []byte, err error) {
	ctx := r.Context()
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		return nil, err
	}
	c, err := query.LookUp(strings.TrimPrefix(r.URL.Path, Path), body)
	if err != nil {
		return nil, err
	}
	if err := Authorize(ctx, authz, c.Needs...); err != nil {
		return nil, err
	}
	switch at := r.URL.Query().Get("at"); {
	case c.Decide != nil && at != "":
		return nil, errors.New("the past cannot be changed")
	case c.Decide != nil:
		return h.command(ctx, c)
	case at != "":
		past, err := h.Past(ctx, at)
		if err != nil {
			return nil, err
		}
		return c.Answer(past, past.Time)
	}
	if err := h.Hub.View(ctx, func(s *state.State) { answer, err = c.Answer(s, time.Now().UTC()) }); err != nil {
		return nil, apierrors.NewServiceUnavailable(err.Error())
	}
	return answer, err
}

func (h *queryHandler) command(ctx context.Context, c query.Call) ([]byte, error) {
	var refusal error
	seq, err := h.Hub.Submit(ctx, func(s *state.State) (commit []*events.Event, _ error) {
		commit, refusal = decide(ctx, s, c)
		return commit, refusal
	})
	if refusal != nil {
		return nil, refusal
	}
	if err != nil {
		return nil, apierrors.NewServiceUnavailable(err.Error())
	}
	return json.Marshal(query.Receipt{Seq: seq})
}

// decide returns what a command would append under the name of the request's user.
func decide(ctx context.Context, s *state.State, c query.Call) (commit []*events.Event, _ error) {
	decided, err := c.Decide(s, time.Now().UTC())
	if err != nil {
		return nil, err
	}
	user, _ := request.UserFrom(ctx)
	for _, data := range decided {
		e := &events.Event{Author: pki.Author(ctx, user.GetName()), Data: data}
		if c.Admit != nil {
			if err := c.Admit(s, e); err != nil {
				return nil, err
			}
		}
		commit = append(commit, e)
	}
	return commit, nil
}
