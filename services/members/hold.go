package members

import (
	"context"
	"errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// checkCursor holds the cluster unless the agent's cursor is in this log's
// history, or an operator has said to go on without it; then it is rewound.
func (m *Service) checkCursor(ctx context.Context, p *peer, hello *wire.Hello) (rewound bool, err error) {
	cursor := hello.Cursor
	var held, recorded, atHead, foreign bool
	err = m.confirm(ctx, func(s *state.State) error {
		if err := speaksFor(s, p.agent); err != nil {
			return err
		}
		c := s.Clusters[p.agent.Cluster]
		held, recorded = c.Held, c.Hold != nil && c.Hold.Cursor == cursor
		atHead, foreign = cursor == s.StreamHead(c), cursor.Log != s.Cursor.Log
		if !foreign && max(cursor.Seq, hello.Reported.Seq) > s.Cursor.Seq {
			return errAhead
		}
		return nil
	})
	switch {
	case err != nil && !errors.Is(err, errAhead):
		return false, err
	case held && recorded:
		return false, heldFailure(p)
	case held:
	case foreign || recorded:
		// The agent's key is in this log, so an operator has joined it to this
		// hub, whatever hub it had before.
		return cursor.Log != "", nil
	case atHead:
		return false, nil
	default:
		if matched, err := m.inHistory(ctx, p.agent.Cluster, cursor.Position); matched || err != nil {
			return false, err
		}
	}
	if hello.Assigned == nil {
		return false, failure(wire.CodeUnmatched, "the hub cannot match the agent's cursor")
	}
	hold := events.Hold{Cluster: p.agent.Cluster, Cursor: cursor, Assigned: hello.Assigned}
	size, err := checkHold(hold)
	if err != nil {
		return false, failure(wire.CodeInvalid, "the hello: %v", err)
	}
	if err := m.recordFor(ctx, p, size, func(_ *state.State, _ *state.Cluster, b *batch) {
		b.held.Holds = append(b.held.Holds, hold)
	}); err != nil {
		return false, err
	}
	return false, heldFailure(p)
}

var errAhead = errors.New("the agent is ahead of the fold")

func heldFailure(p *peer) error {
	return failure(wire.CodeRefused, "the cluster is held, because its agent knows events that the hub does not; "+
		"see `pennant status`, then run `pennant resume %s`", p.agent.Cluster)
}

// inHistory reports whether the log passed through the position of a cluster's agent.
func (m *Service) inHistory(ctx context.Context, cluster string, position events.Position) (bool, error) {
	var hash string
	var recent, ahead, mayKnow bool
	m.options.Runner.Read(func(s *state.State) {
		hash, recent = s.HashAt(position.Seq)
		ahead, mayKnow = position.Seq > s.Cursor.Seq, s.History.MayKnow(cluster, position.Seq)
	})
	if recent || ahead || position.Seq == 0 {
		return !ahead && hash == position.Hash, nil
	}
	log := m.options.Runner.Log
	origin, err := log.Origin(ctx)
	if err != nil {
		return false, err
	}
	if position.Seq < origin.Seq {
		// The hash is gone with the events, so the sequence alone must do.
		return mayKnow, nil
	}
	at, err := positionAt(ctx, log, origin.Position, position.Seq)
	if err == nil {
		return at == position, nil
	}
	if first, _, away := log.Bounds(ctx); away != nil || position.Seq >= first && (at.Seq == 0 || at.Seq+1 >= first) {
		return false, err
	}
	// The archive is at fault. An operator can end a hold, but not a hello that always fails.
	m.options.Log.Warn("cannot check an agent's cursor", "err", err)
	return false, nil
}

// positionAt works out the running hash at an event. The event names that of
// its basis, and few events lie between the two.
func positionAt(ctx context.Context, log *eventlog.Log, origin events.Position, seq uint64) (at events.Position, _ error) {
	for e, err := range log.Read(ctx, max(seq, origin.Seq+1), seq) {
		if err != nil {
			return at, err
		}
		at = e.Basis
	}
	if at.Seq < origin.Seq {
		at = origin
	}
	for e, err := range log.Read(ctx, at.Seq+1, seq) {
		if err != nil {
			return at, err
		}
		at = at.Next(e)
	}
	return at, nil
}
