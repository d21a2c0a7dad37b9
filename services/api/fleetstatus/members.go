package fleetstatus

import (
	"context"
	"fmt"
	"log/slog"
	"unique"

	fastjson "github.com/go-json-experiment/json/v1"
	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/jsonsize"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/members/facts"
)

const (
	// memberBudget bounds what is kept for one cluster, in bytes before sharing. Past half
	// of it a copy loses its JSON, so that there is room for the health of all.
	memberBudget = 16 << 20
	// maxNesting leaves a status room inside the documents that hold it.
	maxNesting = 100
	// backlog is how many messages may wait. What is dropped beyond it is asked for again.
	backlog = 8192
	// askRate is how many agents a second may be asked again.
	askRate = 500
)

// member is what one cluster's agent has said.
type member struct {
	agent wire.Agent
	// session and number are those of the last message. complete is set if none is missing.
	session  string
	number   uint64
	complete bool
	// Equal keys and equal copies are held once for all clusters.
	copies map[unique.Handle[events.Key]]unique.Handle[wire.Copy]
	bytes  int
}

func weight(key events.Key, c wire.Copy) int {
	return 64 + len(key) + len(c.Placement) + len(c.Digest) + len(c.JSON)
}

func speaks(s *state.State, agent wire.Agent) bool {
	return facts.Of(s).Identities.Agents[agent.Cluster].Key == agent.Key
}

// Listen hears every agent until ctx ends. conn is in the fleet's account.
func (b *Board) Listen(ctx context.Context, conn *nats.Conn, fold *runner.Runner) error {
	// One channel keeps a heartbeat behind the messages that it counts.
	messages := make(chan *nats.Msg, backlog)
	for _, kind := range []wire.Kind{wire.KindCopies, wire.KindHeartbeat} {
		subscription, err := conn.ChanSubscribe(wire.RequestsOf(kind), messages)
		if err != nil {
			return fmt.Errorf("listen to agents: %w", err)
		}
		defer func() { _ = subscription.Unsubscribe() }()
	}
	// If a question is lost, the agent's next heartbeat brings another.
	ask := func(agent wire.Agent) { _ = conn.Publish(agent.CopiesWanted(), nil) }
	asking := rate.NewLimiter(askRate, backlog/4)
	var agents []wire.Agent
	fold.Read(func(s *state.State) {
		for name, identity := range facts.Of(s).Identities.Agents {
			agents = append(agents, wire.Agent{Cluster: name, Key: identity.Key})
		}
	})
	for _, agent := range agents {
		ask(agent)
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case msg := <-messages:
			if request, ok := wire.ParseRequest(msg.Subject); ok && len(msg.Data) <= wire.MaxRequest && b.hear(fold, request, msg.Data) {
				// Answers that come faster than they are taken would be dropped, and asked for again.
				if len(messages) < backlog/4 && asking.Allow() {
					ask(request.Agent)
				}
			}
		}
	}
}

// reader is a runner, as far as hearing needs it.
type reader interface{ Read(func(*state.State)) }

// hear takes one message, and reports whether to ask the agent for everything.
func (b *Board) hear(fold reader, request wire.Request, data []byte) (lacks bool) {
	if request.Kind == wire.KindHeartbeat {
		var beat wire.Heartbeat
		return fastjson.Unmarshal(data, &beat) == nil && b.hearBeat(fold, request, beat.Copies)
	}
	var message wire.Copies
	if err := fastjson.Unmarshal(data, &message); err != nil {
		slog.Debug("cannot read an agent's statuses", "cluster", request.Cluster, "err", err)
		return false
	}
	for i := range message.Groups {
		if status := &message.Groups[i].Status; status.JSON != "" && !servable([]byte(status.JSON)) {
			status.JSON = ""
		}
	}
	fold.Read(func(s *state.State) {
		if speaks(s, request.Agent) {
			b.mu.Lock()
			defer b.mu.Unlock()
			lacks = b.record(s, request, &message)
		}
	})
	b.news.Send()
	return lacks
}

// hearBeat takes a heartbeat, which counts the messages that its session has sent.
func (b *Board) hearBeat(fold reader, request wire.Request, sent uint64) (lacks bool) {
	b.mu.RLock()
	m := b.members[request.Cluster]
	replaced := m != nil && m.session != request.Session
	lacks = sent > 0 && (m == nil || replaced || !m.complete || m.number < sent)
	b.mu.RUnlock()
	// What an earlier run of the agent said is void, and an older release will say nothing in its place.
	if replaced && sent == 0 {
		fold.Read(func(s *state.State) {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.forget(s, request.Cluster)
		})
		b.news.Send()
	}
	return lacks
}

// servable reports whether a status can be part of an object that the hub serves.
func servable(status []byte) bool {
	var object map[string]any
	return len(status) <= wire.MaxStatus && jsonsize.Depth(status) <= maxNesting && utiljson.Unmarshal(status, &object) == nil && object != nil
}

// record takes a message, and reports whether it is the first to show that one is missing.
func (b *Board) record(s *state.State, request wire.Request, message *wire.Copies) (gap bool) {
	m := b.members[request.Cluster]
	if m == nil || message.Anew {
		b.forget(s, request.Cluster)
		m = &member{agent: request.Agent, complete: true, copies: map[unique.Handle[events.Key]]unique.Handle[wire.Copy]{}}
		b.members[request.Cluster] = m
	}
	if m.complete && !message.Anew && (m.session != request.Session || m.number+1 != message.Number) {
		m.complete, gap = false, true
	}
	m.session, m.number = request.Session, message.Number
	for _, key := range message.Gone {
		b.remove(s, m, unique.Make(key))
	}
	for _, group := range message.Groups {
		for key, origin := range group.Objects {
			handle, c := unique.Make(key), wire.Copy{Origin: origin, Status: group.Status}
			b.remove(s, m, handle)
			if m.bytes+weight(key, c) > memberBudget/2 {
				c.JSON = ""
			}
			if m.bytes+weight(key, c) <= memberBudget {
				m.copies[handle] = unique.Make(c)
				m.bytes += weight(key, c)
				b.markCopy(s, key, origin)
			}
		}
	}
	return gap
}

func (b *Board) remove(s *state.State, m *member, key unique.Handle[events.Key]) {
	if c, had := m.copies[key]; had {
		delete(m.copies, key)
		m.bytes -= weight(key.Value(), c.Value())
		b.markCopy(s, key.Value(), c.Value().Origin)
	}
}

// forget drops all that a cluster has said.
func (b *Board) forget(s *state.State, cluster string) {
	if m := b.members[cluster]; m != nil {
		for key, c := range m.copies {
			b.markCopy(s, key.Value(), c.Value().Origin)
		}
		delete(b.members, cluster)
	}
}

// markCopy makes due what shows a copy.
func (b *Board) markCopy(s *state.State, key events.Key, origin wire.Origin) {
	if o := s.Objects[key]; o != nil && len(o.Placed) > 0 {
		b.dueObjects[o.Key] = true
	}
	if p := s.Placements[origin.Placement]; p != nil && p.MirrorsTo(placement.WorkAPI) {
		b.dueObjects[p.ID.Key()] = true
	}
}

// copyOn returns what a cluster has said of an object, if anything.
func (b *Board) copyOn(cluster string, key unique.Handle[events.Key]) (wire.Copy, bool) {
	if m := b.members[cluster]; m != nil {
		if c, known := m.copies[key]; known {
			return c.Value(), true
		}
	}
	return wire.Copy{}, false
}
