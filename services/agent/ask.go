package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// answer is the hub's word on an object that is leaving or disputed.
type answer int

const (
	unasked answer = iota
	// answered means, of an object that is leaving, that it may go.
	answered
	// claimed means that a placement is about to place it again.
	claimed
	unanswered
)

const (
	askTimeout = 10 * time.Second
	// askLimit keeps one question well within a message.
	askLimit = 1000
	// askAgain is the longest that an answer which may change is relied on.
	askAgain = 30 * time.Second
)

// topic is what questions must share to go in one message. Without a rival, they are about deleting.
type topic struct{ owner, rival events.PlacementID }

// question is one object to ask about, as of one generation of its claims.
type question struct {
	object     *object
	generation int
}

// reply is the answer to the questions of one message.
type reply struct {
	claimed []events.Key
	agreed  map[events.Key]events.Digest
	err     error
}

// consult has the hub asked about the object. Another task follows with the answer.
func (t *task) consult() *result {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.asking[t.key] = true
	t.questions.Raise()
	return &result{pending: true}
}

// ask puts the waiting objects to the hub, many in each question, so that no worker waits for it.
func (a *Agent) ask(ctx context.Context) {
	for a.questions.Wait(ctx) {
		var r reply
		for about, questions := range a.takeQuestions() {
			for batch := range slices.Chunk(questions, askLimit) {
				// After one timeout, the rest of the round need not wait for theirs.
				if !errors.Is(r.err, context.DeadlineExceeded) {
					r = a.askHub(ctx, about, batch)
				}
				a.takeAnswers(about, batch, r)
			}
		}
	}
}

func (a *Agent) takeQuestions() map[topic][]question {
	a.mu.Lock()
	defer a.mu.Unlock()
	questions := map[topic][]question{}
	for key := range a.asking {
		var topics []topic
		o := a.objects[key]
		if o != nil && o.leaving() {
			topics = append(topics, topic{owner: o.record.Owner})
		} else if o != nil {
			for _, rival := range o.claims.rivals(o.record.Owner) {
				topics = append(topics, topic{o.record.Owner, rival.placement})
			}
		}
		for _, about := range topics {
			questions[about] = append(questions[about], question{o, o.generation})
		}
		if len(topics) == 0 {
			delete(a.asking, key)
		}
	}
	return questions
}

func (a *Agent) askHub(ctx context.Context, about topic, questions []question) (r reply) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	keys := make([]events.Key, len(questions))
	for i, q := range questions {
		keys[i] = q.object.key
	}
	if about.rival == "" {
		r.claimed, r.err = a.hub.Claimed(ctx, about.owner, keys)
	} else {
		r.agreed, r.err = a.hub.Agreed(ctx, about.owner, about.rival, keys)
	}
	return r
}

func (a *Agent) takeAnswers(about topic, questions []question, r reply) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, q := range questions {
		o := q.object
		delete(a.asking, o.key)
		a.queue.Add(o.key)
		switch {
		case o.generation != q.generation:
		case r.err != nil:
			o.answer = unanswered
		case about.rival != "":
			o.answer = answered
			a.takeAgreement(o, about.rival, r.agreed[o.key])
		case slices.Contains(r.claimed, o.key):
			o.answer = claimed
		default:
			o.answer = answered
		}
	}
}
