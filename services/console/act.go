package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/pennant-fleet/pennant/services/drift"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/upgrade"
)

// offered lists the commands that a page may send.
var offered = []string{
	rollout.ApproveStage.Name, rollout.Pause.Name, rollout.Resume.Name, rollout.Undo.Name,
	upgrade.Control.Name, drift.Repair.Name,
}

// button sends one command with the request that the page was rendered for.
type button struct {
	Label, Command, Request string
	// Confirm, unless empty, is asked first.
	Confirm string
	Primary bool
}

func newButton[Req any](label string, command query.Command[Req], req Req) button {
	request, _ := json.Marshal(req) // Requests hold only text and numbers.
	return button{Label: label, Command: command.Name, Request: string(request)}
}

func (b button) asking(format string, args ...any) button {
	b.Confirm = fmt.Sprintf(format, args...)
	return b
}

func (b button) primary() button {
	b.Primary = true
	return b
}

// act passes a button's command to the hub, and answers with a sentence.
func (c *console) act(w http.ResponseWriter, r *http.Request) {
	command := r.PostFormValue("command")
	if !slices.Contains(offered, command) {
		http.Error(w, "The console has no such action.", http.StatusBadRequest)
		return
	}
	var receipt query.Receipt
	answer, err := c.hub.Call(r.Context(), command, []byte(r.PostFormValue("request")))
	if err == nil {
		err = json.Unmarshal(answer, &receipt)
	}
	code, message := http.StatusOK, fmt.Sprintf("Done, as event %d.", receipt.Seq)
	if err != nil {
		code, message = explain(err)
	} else if receipt.Seq == 0 {
		message = "There was nothing to do."
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	_, _ = fmt.Fprintln(w, message) // only a browser that has gone makes it fail
}
