package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/edits"
	"github.com/pennant-fleet/pennant/services/drift"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/members"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/upgrade"
)

// commands lists the hub's commands that a page may send.
var commands = []string{
	rollout.ApproveStage.Name, rollout.WaiveStage.Name, rollout.Pause.Name, rollout.Resume.Name, rollout.Undo.Name,
	rollout.ConfirmRemoval.Name, rollout.AllowHotfix.Name, upgrade.Control.Name, drift.Repair.Name, members.Dispose.Name, members.Resume.Name,
}

// edit is an action that writes through the Kubernetes API.
type edit[Req any] struct {
	name string
	run  func(context.Context, *console, Req) (changed bool, _ error)
}

func (e edit[Req]) send(ctx context.Context, c *console, request []byte) (changed bool, _ error) {
	var req Req
	if err := json.Unmarshal(request, &req); err != nil {
		return false, err
	}
	return e.run(ctx, c, req)
}

type cordonRequest struct {
	Cluster  string
	Cordoned bool
}

var (
	cordon = edit[cordonRequest]{"cordon", func(ctx context.Context, c *console, req cordonRequest) (bool, error) {
		return edits.Cordon(ctx, c.objects, req.Cluster, req.Cordoned)
	}}
	fetch = edit[events.Key]{"fetch", func(ctx context.Context, c *console, bundle events.Key) (bool, error) {
		return true, edits.Fetch(ctx, c.objects, bundle)
	}}
	accept = edit[drift.Choice]{"accept", func(ctx context.Context, c *console, choice drift.Choice) (bool, error) {
		overrides, err := drift.Overrides.Ask(ctx, c.hub, choice)
		for i := 0; i < len(overrides) && err == nil; i++ {
			_, err = edits.SaveOverride(ctx, c.objects, &overrides[i])
		}
		if err == nil {
			choice.Shown = "" // The override is written, so it must be recorded whatever the member has done since.
			_, err = drift.Accept.Send(ctx, c.hub, choice)
		}
		return true, err
	}}
)

// act carries out a button's action, and answers with a sentence.
func (c *console) act(w http.ResponseWriter, r *http.Request) {
	code, message := http.StatusOK, r.PostFormValue("done")
	changed := false
	request, err := requestOf(r)
	if err == nil {
		changed, err = c.send(r.Context(), r.PostFormValue("action"), request)
	}
	if err != nil {
		code, message = explain(err)
	} else if !changed {
		message = "Nothing was changed, since that had been done already."
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	_, _ = fmt.Fprintln(w, message) // only a browser that has gone makes it fail
}

// requestOf returns a button's request, with the user's reason if it asked for one.
func requestOf(r *http.Request) ([]byte, error) {
	request := []byte(r.PostFormValue("request"))
	if !r.PostForm.Has("reason") {
		return request, nil
	}
	fields := map[string]json.RawMessage{}
	if err := json.Unmarshal(request, &fields); err != nil || fields == nil {
		return nil, errors.New("that request takes no reason")
	}
	fields["reason"], _ = json.Marshal(r.PostFormValue("reason")) // Any text can be encoded.
	return json.Marshal(fields)
}

func (c *console) send(ctx context.Context, action string, request []byte) (changed bool, _ error) {
	switch action {
	case cordon.name:
		return cordon.send(ctx, c, request)
	case fetch.name:
		return fetch.send(ctx, c, request)
	case accept.name:
		return accept.send(ctx, c, request)
	}
	if !slices.Contains(commands, action) {
		return false, errors.New("the console has no such action")
	}
	var receipt query.Receipt
	answer, err := c.hub.Call(ctx, action, request)
	if err == nil {
		err = json.Unmarshal(answer, &receipt)
	}
	return receipt.Seq != 0, err
}
