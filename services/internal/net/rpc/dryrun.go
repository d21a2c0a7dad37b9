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

// Fold is what a dry run needs of a running hub.
type Fold interface {
	// Sync returns once the state holds every acknowledged write.
	Sync(ctx context.Context) error
	// Read calls read with the state, which holds still meanwhile.
	Read(read func(*state.State))
}

// DryRunRoute serves [DryRun].
func DryRunRoute(fold Fold, authz authorizer.Authorizer) Route {
	return DryRun.Answer(func(ctx context.Context, attempts []Attempt) ([]bool, error) {
		return dryRun(ctx, fold, authz, attempts)
	})
}

func dryRun(ctx context.Context, fold Fold, authz authorizer.Authorizer, attempts []Attempt) ([]bool, error) {
	if len(attempts) > maxAttempts {
		return nil, fmt.Errorf("ask about at most %d attempts at once", maxAttempts)
	}
	if err := fold.Sync(ctx); err != nil {
		return nil, apierrors.NewServiceUnavailable(err.Error())
	}
	works := make([]bool, len(attempts))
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
			// A command may visit every cluster, so the fold goes on between two of them.
			fold.Read(func(s *state.State) {
				commit, refusal := decide(ctx, s, c)
				works[i] = refusal == nil && len(commit) > 0 && s.Features.Admit(commit) == nil
			})
		}
	}
	return works, nil
}
