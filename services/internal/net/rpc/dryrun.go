package rpc

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// maxAttempts bounds one dry run. It is enough for the buttons of a page.
const maxAttempts = 500

// Attempt is something that a user may want to do: a command, or a write that
// takes some permissions, or both.
type Attempt struct {
	Command string             `json:"command,omitempty"`
	Request json.RawMessage    `json:"request,omitempty"`
	Needs   []query.Permission `json:"needs,omitempty"`
}

// DryRun says of each attempt whether the user may make it and, for a command,
// whether it would do something now. It changes nothing.
var DryRun = Endpoint[[]Attempt, []bool]{
	Path: "/pennant/dry-run", MaxBytes: maxRequest,
	Needs: func([]Attempt) []query.Permission { return nil },
}

// DryRunRoute serves [DryRun].
func DryRunRoute(hub Hub, authz authorizer.Authorizer) Route {
	return DryRun.Answer(func(ctx context.Context, attempts []Attempt) ([]bool, error) {
		if len(attempts) > maxAttempts {
			return nil, fmt.Errorf("ask about at most %d attempts at once", maxAttempts)
		}
		works := make([]bool, len(attempts))
		commands := map[int]query.Call{}
		for i, attempt := range attempts {
			var c query.Call
			if attempt.Command != "" {
				var err error
				if c, err = query.LookUp(attempt.Command, attempt.Request); err != nil {
					return nil, err
				}
			}
			works[i] = Authorize(ctx, authz, append(c.Needs, attempt.Needs...)...) == nil
			if works[i] && c.Decide != nil {
				commands[i] = c
			}
		}
		err := hub.View(ctx, func(s *state.State) {
			for i, c := range commands {
				commit, refusal := decide(ctx, s, c)
				works[i] = refusal == nil && len(commit) > 0 && s.Features.Admit(commit) == nil
			}
		})
		if err != nil {
			return nil, apierrors.NewServiceUnavailable(err.Error())
		}
		return works, nil
	})
}
