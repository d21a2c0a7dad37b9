package kubeapi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/authentication/user"
)

// Request is a call to the server from its own process.
type Request struct {
	Method      string
	Path        string // escaped, with any query
	ContentType string
	Body        []byte
}

// Answer is the result of a Request.
type Answer struct {
	// Body lacks the object after a write, since rendering a large one again is slow.
	Body     []byte
	Warnings []string
}

// unreadKey marks a request that came through Do.
type unreadKey struct{}

// apart hides what Kubernetes keeps in the context of an enclosing request, such as its
// timings and its audit record. The requests within a plan run at once, and would all write to those.
type apart struct{ context.Context }

func (c apart) Value(key any) any {
	if strings.HasPrefix(reflect.TypeOf(key).PkgPath(), "k8s.io/") {
		return nil
	}
	return c.Context.Value(key)
}

// serveRecovering keeps a handler's panic from ending the process, as net/http
// does for a connection. The handler chain has logged it.
func serveRecovering(h http.Handler, w http.ResponseWriter, r *http.Request) (err error) {
	defer func() {
		if recover() != nil {
			err = apierrors.NewInternalError(fmt.Errorf("%s %s made the server panic", r.Method, r.URL.Path))
		}
	}()
	h.ServeHTTP(w, r)
	return nil
}

// Do serves a request as the given user, with the authorization and admission
// of any other. Pennant's values in ctx reach the Backend. A refusal is a StatusError.
func (s *Server) Do(ctx context.Context, as user.Info, r Request) (Answer, error) {
	ctx = context.WithValue(apart{ctx}, unreadKey{}, true)
	req, err := http.NewRequestWithContext(withCaller(ctx, as), r.Method, r.Path, bytes.NewReader(r.Body))
	if err != nil {
		return Answer{}, err
	}
	req.Header.Set("Content-Type", r.ContentType)
	req.Header.Set("Accept", "application/json")
	recorder := httptest.NewRecorder()
	if err := serveRecovering(s.generic.Handler, recorder, req); err != nil {
		return Answer{}, err
	}

	answer := Answer{Body: recorder.Body.Bytes()}
	warnings, _ := utilnet.ParseWarningHeaders(recorder.Header()["Warning"]) // the server wrote them
	for _, w := range warnings {
		answer.Warnings = append(answer.Warnings, w.Text)
	}
	if recorder.Code < http.StatusBadRequest {
		return answer, nil
	}
	var status metav1.Status
	if json.Unmarshal(answer.Body, &status) != nil || status.Message == "" {
		status = metav1.Status{Status: metav1.StatusFailure, Code: int32(recorder.Code),
			Message: fmt.Sprintf("%s %s: %s", r.Method, req.URL.Path, http.StatusText(recorder.Code))}
	}
	return answer, &apierrors.StatusError{ErrStatus: status}
}
