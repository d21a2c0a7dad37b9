package audit

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/base"
	"github.com/pennant-fleet/pennant/services/internal/log/checkpoint"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

// flushEvery bounds how long a match waits while the read goes on through others.
const flushEvery = 200 * time.Millisecond

// replayParams confines a request that names a ResourcePlacement to its namespace.
var replayParams = &rpc.Params[events.ReplayOptions]{
	Encode: func(options events.ReplayOptions) url.Values { return options.Values() },
	Decode: func(values url.Values) (events.ReplayOptions, error) {
		options, err := events.ParseReplayOptions(values)
		if err != nil {
			return options, err
		}
		if options.Placement != "" && options.Namespace != "" && options.Namespace != options.Placement.Namespace() {
			return options, fmt.Errorf("the placement %q is not in the namespace %q", options.Placement, options.Namespace)
		}
		options.Namespace = cmp.Or(options.Namespace, options.Placement.Namespace())
		return options, nil
	},
}

func toRead(options events.ReplayOptions) []query.Permission {
	return []query.Permission{query.OnLog("get", options.Namespace)}
}

// LogRoute serves events.LogPath, which events.Client reads.
func LogRoute(hub *runner.Runner, authz authorizer.Authorizer) rpc.Route {
	endpoint := rpc.Endpoint[events.ReplayOptions, events.Event]{Path: events.LogPath, Params: replayParams, Needs: toRead}
	return endpoint.Stream((&logHandler{Log: newIndexedLog(hub), Runner: hub, Authorizer: authz}).serve)
}

// AskOrigin asks a hub where its history starts. It takes the parameter namespace
// of events.LogPath, and the same permission.
var AskOrigin = rpc.Endpoint[events.ReplayOptions, base.Origin]{Path: "/pennant/origin", Params: replayParams, Needs: toRead}

// OriginRoute serves [AskOrigin].
func OriginRoute(log *eventlog.Log) rpc.Route {
	return AskOrigin.Answer(func(ctx context.Context, _ events.ReplayOptions) (base.Origin, error) { return log.Origin(ctx) })
}

type logHandler struct {
	Log        *indexedLog
	Runner     *runner.Runner
	Authorizer authorizer.Authorizer
}

func (h *logHandler) serve(ctx context.Context, options events.ReplayOptions, w http.ResponseWriter) error {
	sel, err := Reader{h.Log}.choose(ctx, options)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/x-ndjson")
	w.Header().Set(events.FirstHeader, strconv.FormatUint(sel.from, 10))
	w.Header().Set(events.LastHeader, strconv.FormatUint(sel.last, 10))
	out := &response{Writer: bufio.NewWriterSize(w, 64<<10), control: http.NewResponseController(w)}
	if err := h.stream(ctx, sel, out); err != nil {
		// Without this line a read that failed would look complete.
		failure := apierrors.NewInternalError(err)
		if errors.Is(err, context.Canceled) {
			failure = apierrors.NewServiceUnavailable("the hub is stopping")
		}
		_ = json.NewEncoder(out).Encode(rpc.Status(err, failure)) // only a client that has gone makes it fail
	}
	_ = out.flush() // as above
	return nil
}

func (h *logHandler) stream(ctx context.Context, sel selection, out *response) error {
	if err := out.flush(); err != nil {
		return err
	}
	if sel.Checkpoint {
		// If a compaction has come in between, the read below fails.
		start, err := h.Log.Base(ctx)
		if start != nil {
			err = checkpoint.Export(out, start.Origin, checkpoint.TextOf(ctx, start))
		}
		if err != nil {
			return err
		}
	}
	for e, err := range h.scan(ctx, sel) {
		if err != nil {
			return err
		}
		live := e.Seq > sel.last
		due := e.Seq == sel.last || live && e.Remaining == 0 || time.Since(out.flushed) > flushEvery
		if live && sel.wantsEdits() && isEdit(e.Type) {
			if err := h.noteEdit(ctx, sel, e); err != nil {
				return err
			}
		}
		if e, err = sel.pass(e); err != nil {
			return err
		}
		if e != nil && live {
			// A follower must not outlast its right to read.
			if err := rpc.Authorize(ctx, h.Authorizer, toRead(sel.ReplayOptions)...); err != nil {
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

// scan yields at least the events that can pass a selection's filter.
func (h *logHandler) scan(ctx context.Context, sel selection) iter.Seq2[*events.Event, error] {
	if sel.Placement == "" {
		return h.Log.Scan(ctx, sel.from, sel.through)
	}
	topics := []topic{aboutPlacement(sel.Placement)}
	for key := range sel.edits.taken {
		topics = append(topics, editsOf(key))
	}
	// What follows sel.last is judged by the state, so none of it may be left out.
	stored := h.Log.scanFor(ctx, sel.from, min(sel.through, sel.last), topics, slices.Collect(maps.Keys(sel.edits.causes)))
	return func(yield func(*events.Event, error) bool) {
		for e, err := range stored {
			if !yield(e, err) || err != nil {
				return
			}
		}
		h.Log.Scan(ctx, max(sel.from, sel.last+1), sel.through)(yield)
	}
}

// noteEdit asks the state whether an edit that has just been made concerns the
// selection's placement. A follower cannot wait for the revision that would tell.
func (h *logHandler) noteEdit(ctx context.Context, sel selection, e *events.Event) error {
	if err := h.Runner.Await(ctx, e.Seq); err != nil {
		return err
	}
	h.Runner.Read(func(s *state.State) {
		if slices.Contains(queries.Carriers(s, []events.Key{events.Key(e.Subject)}), sel.Placement) {
			sel.edits.taken[events.Key(e.Subject)] = e.Seq + 1
		}
	})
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
