package link

import (
	"encoding/json"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

const (
	// A change of status waits for copiesGather, so that it follows the report that a
	// rollout waits for and shares a message. The next waits for copiesPause as well,
	// or longer in a large fleet.
	copiesGather = 200 * time.Millisecond
	copiesPause  = 800 * time.Millisecond
	// copiesBudget is where a message is full. Escaping can triple the size of a status.
	copiesBudget = 256 << 10
)

// copies holds the state of the member's objects, and knows what the hub has yet to hear.
type copies struct {
	wake wake.Signal
	// sent is the number of the last message.
	sent atomic.Uint64
	// spread is that of the last welcome.
	spread atomic.Int64

	mu   sync.Mutex
	all  map[events.Key]wire.Copy
	due  map[events.Key]bool
	anew bool
}

func newCopies() *copies {
	return &copies{wake: wake.New(), all: map[events.Key]wire.Copy{}, due: map[events.Key]bool{}}
}

// SetCopy implements [Hub].
func (l *Link) SetCopy(key events.Key, now *wire.Copy) { l.copies.set(key, now) }

func (c *copies) set(key events.Key, now *wire.Copy) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch before, had := c.all[key]; {
	case now == nil && had:
		delete(c.all, key)
	case now != nil && (!had || before != *now):
		c.all[key] = *now
	default:
		return
	}
	c.due[key] = true
	c.wake.Send()
}

// repeat makes the next messages tell everything.
func (c *copies) repeat() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.anew = true
	c.wake.Send()
}

// take returns the messages that are due, without their numbers.
func (c *copies) take() (messages []*wire.Copies) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.anew {
		clear(c.due)
		for key := range c.all {
			c.due[key] = true
		}
	}
	for ; c.anew || len(c.due) > 0; c.anew = false {
		messages = append(messages, c.fill(&wire.Copies{Anew: c.anew}))
	}
	return messages
}

// fill moves as much of what is due into a message as fits.
func (c *copies) fill(message *wire.Copies) *wire.Copies {
	groups, size := map[wire.Status]map[events.Key]wire.Origin{}, 0
	for key := range c.due {
		if size >= copiesBudget {
			break
		}
		delete(c.due, key)
		now, exists := c.all[key]
		size += len(key) + len(now.Placement) + 64
		if !exists {
			message.Gone = append(message.Gone, key)
			continue
		}
		if groups[now.Status] == nil {
			groups[now.Status] = map[events.Key]wire.Origin{}
			message.Groups = append(message.Groups, wire.CopyGroup{Status: now.Status, Objects: groups[now.Status]})
			size += len(now.JSON) + 128
		}
		groups[now.Status][key] = now.Origin
	}
	return message
}

// sendCopies tells the hub of every copy and then of each change, until the session ends.
func (l *Link) sendCopies(s *session) {
	if _, err := s.conn.Subscribe(s.agent.CopiesWanted(), func(*nats.Msg) { l.copies.repeat() }); err != nil {
		s.cancel(err)
		return
	}
	l.copies.repeat()
	for first := true; l.copies.wake.Wait(s.ctx) && sleep(s.ctx, copiesGather); {
		if !s.welcomed.Load() {
			continue // The welcome wakes this loop again.
		}
		spread := time.Duration(l.copies.spread.Load())
		// After a hub's restart, the whole fleet gets its work back before it tells of every copy.
		if first && !sleep(s.ctx, 2*spread+rand.N(2*spread+1)) {
			return
		}
		first = false
		for _, message := range l.copies.take() {
			message.Number = l.copies.sent.Load() + 1
			data, _ := json.Marshal(message) // It is plain data.
			// The hub finds out by the numbers if a message is lost.
			_ = s.conn.Publish(s.request(wire.KindCopies, "0").Subject(), data)
			l.copies.sent.Store(message.Number)
		}
		sleep(s.ctx, max(copiesPause, spread))
	}
}
