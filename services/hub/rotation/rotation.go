// Package rotation keeps a running hub up with its keys file, and says what has yet
// to catch up before a rotation can take its next step.
package rotation

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/users/facts"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// Level is the feature level that a rotation needs, since v0.1.0 cannot read rotated keys.
const Level = 2

const readInterval = 2 * time.Second

// Follower follows the keys file for one process.
type Follower struct {
	// Process is the name under which the process announces itself.
	Process string
	Keys    *pki.Keys
	Runner  *runner.Runner
	Bus     *bus.Bus
	// Vault is nil in a process that uses no secret values.
	Vault *vault.Vault
	// Changed puts new keys to use where they are not read afresh each time. If it
	// fails, it is called again.
	Changed func(context.Context) error

	// refresh is called with the context of Start, and not with that of whoever asks.
	refresh func() standing

	mu sync.Mutex
	// standing's step is the last for which Changed has succeeded.
	standing standing
}

// standing is what a process says when it is asked about its keys.
type standing struct {
	Step    int    `json:"step"`
	Trouble string `json:"trouble,omitempty"`
}

// CheckStart refuses keys that the hub has left behind. They would bring back a
// retired key, and lack the present one. A process that is one step behind is only late.
func CheckStart(s *state.State, keys *pki.Ring) error {
	if reached := facts.Of(s).KeysStep; keys.Step < reached-1 {
		return fmt.Errorf("this %s is from step %d of the hub's key rotations, and the hub has reached step %d: give it the latest one", pki.FileName, keys.Step, reached)
	}
	return nil
}

func subjectOf(process string) string { return "keys." + string(events.Sum([]byte(process))) }

// Start makes the process answer questions about its keys until the bus is closed.
func (f *Follower) Start(ctx context.Context) error {
	f.standing.Step = f.Keys.Ring().Step
	f.refresh = func() standing { return f.takeUp(ctx) }
	_, err := f.Bus.Log.Subscribe(subjectOf(f.Process), func(question *nats.Msg) {
		answer, _ := json.Marshal(f.refresh()) // A number and a string always encode.
		_ = question.Respond(answer)           // Without it, the process counts as silent.
	})
	return err
}

// Run reads the file now and then until ctx ends. With reseal, it also seals
// secret values again once their key has been switched.
func (f *Follower) Run(ctx context.Context, reseal bool) error {
	for {
		f.refresh()
		if reseal {
			if err := f.Vault.Reseal(ctx); err != nil && ctx.Err() == nil {
				slog.Warn("cannot seal the secret values again; will try again", "err", err)
			}
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(readInterval):
		}
	}
}

// takeUp takes up the file's keys. If it cannot, the process keeps those that it has.
func (f *Follower) takeUp(ctx context.Context) standing {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.Keys.Reload()
	if keys := f.Keys.Ring(); err == nil && keys.Step != f.standing.Step {
		if f.Vault != nil {
			f.Vault.AwaitStores()
		}
		if err = f.Changed(ctx); err == nil {
			f.standing.Step = keys.Step
			slog.Info("took up new keys", "step", keys.Step, "stage", keys.Stage())
		}
	}
	if err == nil {
		err = f.record(ctx)
	}
	if err == nil {
		f.standing.Trouble = ""
	} else if ctx.Err() == nil && err.Error() != f.standing.Trouble {
		f.standing.Trouble = err.Error()
		slog.Error("cannot take up the keys file", "err", err)
	}
	return f.standing
}

// record puts the step in the log, unless another process has.
func (f *Follower) record(ctx context.Context) error {
	keys := f.Keys.Ring()
	due := func(s *state.State) bool { return s.Features.Level() >= Level && facts.Of(s).KeysStep < keys.Step }
	var isDue bool
	f.Runner.Read(func(s *state.State) { isDue = due(s) })
	if !isDue {
		return nil
	}
	_, err := f.Runner.Writer(runner.API).Write(ctx, func(s *state.State) ([]*events.Event, error) {
		if !due(s) {
			return nil, nil
		}
		changed := &events.KeysChanged{Step: keys.Step, Stage: string(keys.Stage()), Accepted: map[string][]string{}}
		for _, kind := range pki.Kinds {
			changed.Accepted[string(kind)] = keys.IDs(kind)
		}
		return []*events.Event{{Data: changed}}, nil
	})
	return err
}
