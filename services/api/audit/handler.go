package audit

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
)

// flushEvery bounds how long a match waits while the read goes on through others.
const flushEvery = 200 * time.Millisecond

// Handler serves events.LogPath to authenticated users.
type Handler struct {
	Log        *eventlog.Log
	Authorizer authorizer.Authorizer
}

// ServeHTTP implements http.Handler.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var sel selection
	options, err := admit(r, h.Authorizer)
	if err == nil {
		sel, err = Reader{h.Log}.choose(r.Context(), options)
	}
	if err != nil {
		query.WriteError(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set(events.FirstHeader, strconv.FormatUint(sel.from, 10))
	w.Header().Set(events.LastHeader, strconv.FormatUint(sel.last, 10))
	out := &response{Writer: bufio.NewWriterSize(w, 64<<10), control: http.NewResponseController(w)}
	if err := h.stream(r.Context(), sel, out); err != nil {
		// Without this line a read that failed would look complete.
		failure := apierrors.NewInternalError(err)
		if errors.Is(err, context.Canceled) {
			failure = apierrors.NewServiceUnavailable("the hub is stopping")
		}
		errors.As(err, &failure)
		status := failure.ErrStatus
		status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
		_ = json.NewEncoder(out).Encode(status) // only a client that has gone makes it fail
	}
	_ = out.flush() // as above
}

// admit reads a request's options, and checks that its user may see all that
// they choose.
func admit(r *http.Request, authz authorizer.Authorizer) (options events.ReplayOptions, err error) {
	if r.Method != http.MethodGet {
		return options, apierrors.NewMethodNotSupported(schema.GroupResource{Resource: "logs"}, r.Method)
	}
	if options, err = events.ParseReplayOptions(r.URL.Query()); err != nil {
		return options, err
	}
	if options.Placement != "" && options.Namespace != "" && options.Namespace != options.Placement.Namespace() {
		return options, fmt.Errorf("the placement %q is not in the namespace %q", options.Placement, options.Namespace)
	}
	options.Namespace = cmp.Or(options.Namespace, options.Placement.Namespace())
	return options, query.Authorize(r.Context(), authz, query.OnLog("get", options.Namespace))
}

func (h *Handler) stream(ctx context.Context, sel selection, out *response) error {
	if err := out.flush(); err != nil {
		return err
	}
	for e, err := range h.Log.Scan(ctx, sel.from, sel.through) {
		if err != nil {
			return err
		}
		live := e.Seq > sel.last
		due := e.Seq == sel.last || live && e.Remaining == 0 || time.Since(out.flushed) > flushEvery
		if e, err = sel.pass(e); err != nil {
			return err
		}
		if e != nil && live {
			// A follower must not outlast its right to read.
			if err := query.Authorize(ctx, h.Authorizer, query.OnLog("get", sel.Namespace)); err != nil {
				return err
			}
		}
		if e != nil {
			_, err = out.Write(append(e.AppendJSON(out.AvailableBuffer()), '\n'))
		}
		if err == nil && due {
			err = out.flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type response struct {
	*bufio.Writer
	control *http.ResponseController
	flushed time.Time
}

func (r *response) flush() error {
	r.flushed = time.Now()
	return errors.Join(r.Flush(), r.control.Flush())
}

func unavailable(err error) error { return apierrors.NewServiceUnavailable(err.Error()) }
