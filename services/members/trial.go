package members

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/members/facts"
)

// maxTrial bounds the manifests that one dry run sends to an agent.
const maxTrial = 32 << 20

var errNoTrials = errors.New("its agent is not connected, or is too old to make dry runs")

// Try has a cluster's agent make a dry run. It needs no members service in the process.
func Try(ctx context.Context, b *bus.Bus, r *runner.Runner, cluster string, trial wire.Trial) (tried wire.Tried, err error) {
	size := 0
	for _, manifest := range trial.Manifests {
		size += len(manifest.Body)
	}
	if size > maxTrial {
		return tried, fmt.Errorf("the objects pass the limit of %d MiB for a dry run", maxTrial>>20)
	}
	agent := wire.Agent{Cluster: cluster}
	r.Read(func(s *state.State) { agent.Key = facts.Of(s).Identities.Agents[cluster].Key })
	exchange := wire.TrialOf(agent, rand.Text())
	answers, err := b.Fleet.SubscribeSync(exchange.Subject())
	if err != nil {
		return tried, err
	}
	defer func() { _ = answers.Unsubscribe() }() // the connection may have closed first
	// The server says at once if nobody listens. It tells only one of a connection's
	// subscriptions to the reply subject, so that subject must be this trial's alone.
	ctx, unheard := context.WithCancelCause(ctx)
	defer unheard(nil)
	reply, err := b.Fleet.Subscribe(b.Fleet.NewInbox(), func(*nats.Msg) { unheard(errNoTrials) })
	if err != nil {
		return tried, err
	}
	defer func() { _ = reply.Unsubscribe() }() // the connection may have closed first
	parts, err := wire.EncodeAnswer(exchange.Answer(), &trial, nil)
	for _, part := range parts {
		part.Reply = reply.Subject
		err = errors.Join(err, b.Fleet.PublishMsg(part))
	}
	if err != nil {
		return tried, err
	}
	ctx, cancel := context.WithTimeout(ctx, wire.TrialTime)
	defer cancel()
	for assembler := new(wire.Assembler); ; {
		msg, err := answers.NextMsgWithContext(ctx)
		switch {
		case errors.Is(context.Cause(ctx), errNoTrials):
			return tried, errNoTrials
		case err != nil:
			return tried, fmt.Errorf("its agent did not answer within %s", wire.TrialTime)
		}
		if answer, whole := assembler.Add(msg); whole {
			return wire.DecodeAnswer[wire.Tried](answer)
		}
	}
}
