package members

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/internal/splice"
	"github.com/pennant-fleet/pennant/services/internal/version"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

// Messages go out at once while they are few: the burst allows two changes to the
// whole fleet. Past that they are paced, since one message with ten releases costs
// little more than one with a single release. After longRush of steady load they go
// half as often, so that more releases share a message. When no news has come for
// newsStopped, the rest go at once.
const (
	messagesPerCore = 750 // a second
	minBurst        = 5000
	paceStep        = 20 * time.Millisecond
	longRush        = 3 * time.Second
	newsStopped     = 500 * time.Millisecond
)

// publisher sends member streams and notices, in order and away from the fold.
// While a cluster's message waits its turn, later news joins it.
type publisher struct {
	conn       *nats.Conn
	log        *slog.Logger
	wake       wake.Signal
	pace       *rate.Limiter
	compressor splice.Compressor
	// buffer belongs to run.
	buffer []byte

	mu    sync.Mutex
	queue []outgoing
	// open holds the queued messages that may still take news.
	open map[string]*draft
	// idle is when the queue was last found empty, and lastNews when it last took news.
	idle, lastNews time.Time
}

// outgoing is a draft, or else a notice.
type outgoing struct {
	draft  *draft
	agent  wire.Agent
	cursor events.Cursor
}

func newPublisher(conn *nats.Conn, log *slog.Logger) *publisher {
	return &publisher{
		conn: conn, log: log, wake: wake.New(), open: map[string]*draft{},
		pace: rate.NewLimiter(rate.Limit(messagesPerCore*runtime.GOMAXPROCS(0)), minBurst),
	}
}

// add queues one commit's news for a cluster. It runs under the runner's lock,
// and keeps only what the fold never changes.
func (p *publisher) add(s *state.State, c *state.Cluster, stream *state.StreamChange, shared parcels) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if burst := 2 * len(s.Clusters); burst > p.pace.Burst() {
		p.pace.SetBurst(burst)
	}
	p.lastNews = time.Now()
	if len(p.queue) == 0 {
		p.idle = p.lastNews
	}
	d := p.open[c.Name]
	if d == nil || d.update.Cursor.Position != stream.Previous {
		previous := events.Cursor{Log: s.Cursor.Log, Position: stream.Previous}
		d = &draft{update: events.MemberUpdate{Cluster: c.Name, Previous: previous}, news: map[events.PlacementID]news{}}
		p.open[c.Name], p.queue = d, append(p.queue, outgoing{draft: d})
	}
	d.update.Cursor, d.update.Orders, d.time = s.StreamHead(c), c.Orders, s.Time
	for id, before := range stream.Placements {
		if target := s.ReleasedTo(id, c.Name); target != nil {
			d.news[id] = news{parcels: append(d.news[id].parcels, shared.get(s, id, c.Name, target, before))}
		} else if withdrawal, ok := s.Withdrawal(id, c.Name); ok {
			d.news[id] = news{withdrawal: &withdrawal}
		}
	}
	p.wake.Send()
}

// seal keeps later news out of a cluster's queued message.
func (p *publisher) seal(cluster string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, cluster)
}

// notify tells an agent where its stream stands once the queued messages have
// reached it. The zero cursor asks it for a hello.
func (p *publisher) notify(agent wire.Agent, cursor events.Cursor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, agent.Cluster)
	p.queue = append(p.queue, outgoing{agent: agent, cursor: cursor})
	p.wake.Send()
}

func (p *publisher) next() (next outgoing, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.queue) == 0 {
		return next, false
	}
	next, p.queue[0], p.queue = p.queue[0], outgoing{}, p.queue[1:]
	if d := next.draft; d != nil && p.open[d.update.Cluster] == d {
		delete(p.open, d.update.Cluster)
	}
	return next, true
}

// cost returns how much of the pace a message takes at present.
func (p *publisher) cost(now time.Time) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case now.Sub(p.lastNews) > newsStopped:
		return 0
	case now.Sub(p.idle) > longRush:
		return 2
	}
	return 1
}

func (p *publisher) run(ctx context.Context) {
	for ctx.Err() == nil {
		next, ok := p.next()
		if !ok {
			select {
			case <-p.wake:
			case <-ctx.Done():
			}
			continue
		}
		// What is lost while NATS is away comes with the hello that follows.
		if err := p.send(next); err != nil && p.conn.IsConnected() {
			p.log.Error("cannot publish a member stream", "err", err)
		}
		// Sleeping in longer steps lets several messages be written on each wake-up.
		now := time.Now()
		if delay := p.pace.ReserveN(now, p.cost(now)).Delay(); delay > paceStep {
			time.Sleep(delay)
		}
	}
}

func (p *publisher) send(next outgoing) error {
	if next.draft == nil {
		data, err := json.Marshal(next.cursor)
		if err != nil {
			return err
		}
		return p.conn.Publish(next.agent.Notices(), data)
	}
	data, err := next.draft.appendTo(p.buffer[:0], &p.compressor)
	if err != nil {
		return err
	}
	p.buffer = data // NATS copies what it is given.
	update := &next.draft.update
	e := events.Event{
		ID: fmt.Sprintf("%s-%d-%d", update.Cluster, update.Previous.Seq, update.Cursor.Seq), Type: update.EventType(),
		Source: Name, Subject: update.Cluster, Time: next.draft.time, Release: version.Release, Raw: data,
	}
	return p.conn.PublishMsg(e.Message(events.MemberSubject(update.Cluster)))
}
