package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/api/placed"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// call is what the backend knows of the HTTP request that it serves.
type call struct {
	method string
	client client
	// synced is set once the fold has caught up with the log for this request.
	synced atomic.Bool
	detail display.Detail
	// style says how body relates to the object.
	style placed.Style
	// body is as much of a write's body as has been read.
	body bytes.Buffer
	// repeating is the manifest of an apply, if the handler got it without its repeated entries.
	repeating fields.Map
	// stored is the record that a write last read. showedFleetStatus is set if it was given its members' status.
	stored            atomic.Pointer[kubeapi.Record]
	showedFleetStatus atomic.Bool
}

type callKey struct{}

func callFrom(ctx context.Context) *call {
	if c, ok := ctx.Value(callKey{}).(*call); ok {
		return c
	}
	return &call{detail: display.Full}
}

func (s *Service) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		info, _ := request.RequestInfoFrom(r.Context())
		if r.Method == http.MethodGet && strings.TrimSuffix(r.URL.Path, "/") == "/version" {
			s.serveVersion(next, w, r)
			return
		}
		if info == nil || !info.IsResourceRequest {
			next.ServeHTTP(w, r)
			return
		}
		defer s.backend.commands.serve(r, info.Verb)()
		c := &call{method: r.Method, client: clientOf(r), detail: display.Full}
		// Nobody reads the status in the answers to a batch's requests.
		if r.Method == http.MethodGet && wantsColumnsOnly(r) || batchFrom(r.Context()) != nil {
			c.detail = display.Brief
		}
		r = r.WithContext(context.WithValue(r.Context(), callKey{}, c))
		if r.Method == http.MethodGet {
			next.ServeHTTP(w, r)
			return
		}
		if info.Subresource == "" { // the body of any other is not the object
			c.style, r.Body = styleOf(r), struct {
				io.Reader
				io.Closer
			}{io.TeeReader(r.Body, &c.body), r.Body}
			c.adaptApply(r, info)
		}
		w = withVersionHints(w, info)
		if holdsSecrets(info) {
			serveRedacted(next, w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func styleOf(r *http.Request) placed.Style {
	if r.Method == http.MethodPut {
		return placed.Replace
	}
	switch mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";"); types.PatchType(mediaType) {
	case types.ApplyYAMLPatchType:
		return placed.Apply
	case types.StrategicMergePatchType:
		return placed.StrategicPatch
	case types.JSONPatchType:
		return placed.JSONPatch
	}
	return placed.MergePatch
}

// wantsColumnsOnly is true of a plain `kubectl get`.
func wantsColumnsOnly(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Accept"), "application/json;as=Table;v=v1") &&
		r.URL.Query().Get("includeObject") != string(metav1.IncludeObject)
}
