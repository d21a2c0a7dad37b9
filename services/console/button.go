package console

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

// button sends one action, with the request that the page was rendered for.
type button struct {
	Label, Action, Request string
	// Question, unless empty, is asked first. Done says what the action has done.
	Question, Done string
	// Reason has the question ask for one, which goes into the request.
	Reason bool
	// Style is empty, primary or danger.
	Style string

	// attempt is put to the hub, which says whether the button would work.
	attempt rpc.Attempt
}

// anyReason stands in a request for the reason that the user has yet to give.
const anyReason = "to be given"

func commandButton[Req any](label string, command query.Command[Req], req Req) button {
	request, _ := json.Marshal(req) // Requests hold only text and numbers.
	return button{Label: label, Action: command.Name, Request: string(request), attempt: rpc.Attempt{Command: command.Name, Request: request}}
}

func editButton[Req any](label string, e edit[Req], req Req, needs ...query.Permission) button {
	request, _ := json.Marshal(req) // as above
	return button{Label: label, Action: e.name, Request: string(request), attempt: rpc.Attempt{Needs: needs}}
}

func (b button) asking(format string, args ...any) button {
	b.Question = fmt.Sprintf(format, args...)
	return b
}

func (b button) done(format string, args ...any) button {
	b.Done = fmt.Sprintf(format, args...)
	return b
}

func (b button) withReason() button {
	b.Reason = true
	return b
}

func (b button) primary() button {
	b.Style = "primary"
	return b
}

func (b button) danger() button {
	b.Style = "danger"
	return b
}

// buttons are those that act on one thing.
type buttons struct {
	// ID names the thing, and stays the same from one rendering to the next.
	ID string
	// Subject says what is acted on now. If it changes while the page is open, the next question says so.
	Subject string
	List    []button
}

// offer puts buttons on the page. Those that would not work are taken out before it is rendered.
func (p *page) offer(id, subject string, list ...button) *buttons {
	group := &buttons{ID: id, Subject: subject}
	if p.At == "" {
		group.List, p.offered = list, append(p.offered, group)
	}
	return group
}

// dropUnworkable keeps the buttons that the user may press and that would do something.
// The hub judges them as it would the real request, so the console repeats none of its rules.
func (p *page) dropUnworkable(ctx context.Context) error {
	var attempts []rpc.Attempt
	for _, group := range p.offered {
		for _, b := range group.List {
			attempts = append(attempts, b.attempt)
		}
	}
	if len(attempts) == 0 {
		return nil
	}
	works, err := rpc.DryRun.Ask(ctx, p.hub, attempts)
	if err != nil {
		return err
	}
	for _, group := range p.offered {
		var kept []button
		for i, b := range group.List {
			if works[i] {
				kept = append(kept, b)
			}
		}
		group.List, works = kept, works[len(group.List):]
	}
	return nil
}
