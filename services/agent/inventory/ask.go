package inventory

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// Hub answers questions about objects.
type Hub interface {
	Claimed(ctx context.Context, id events.PlacementID, keys []events.Key) ([]events.Key, error)
	Agreed(ctx context.Context, owner, rival events.PlacementID, keys []events.Key) (map[events.Key]events.Digest, error)
}

// Answer is what the hub said about an object that is to be removed, or on which two placements differ.
type Answer int

// The answers.
const (
	Unasked Answer = iota
	// Answered means, for an object that is to be removed, that it may go.
	Answered
	// Claimed means that a placement is about to place it again.
	Claimed
	Unanswered
)

const (
	askTimeout = 10 * time.Second
	// askLimit keeps one question well within a message.
	askLimit = 1000
	// AskAgain is the longest that an answer which may change is relied on.
	AskAgain = 30 * time.Second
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

// Ask puts the waiting objects to the hub until ctx ends. It asks about many in
// each question, so that no worker waits for the hub.
func (inv *Inventory) Ask(ctx context.Context, hub Hub) {
	for inv.questions.Wait(ctx) {
		var r reply
		for about, questions := range inv.takeQuestions() {
			for batch := range slices.Chunk(questions, askLimit) {
				// After one timeout, the rest of the round need not wait for theirs.
				if !errors.Is(r.err, context.DeadlineExceeded) {
					r = askHub(ctx, hub, about, batch)
				}
				inv.takeAnswers(about, batch, r)
			}
		}
	}
}

func (inv *Inventory) takeQuestions() map[topic][]question {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	questions := map[topic][]question{}
	for key := range inv.asking {
		var topics []topic
		o := inv.objects[key]
		if o != nil && o.leaving() {
			topics = append(topics, topic{owner: o.record.Owner})
		} else if o != nil {
			for _, rival := range o.claims.Rivals(o.record.Owner) {
				topics = append(topics, topic{o.record.Owner, rival.Placement})
			}
		}
		for _, about := range topics {
			questions[about] = append(questions[about], question{o, o.generation})
		}
		if len(topics) == 0 {
			delete(inv.asking, key)
		}
	}
	return questions
}

func askHub(ctx context.Context, hub Hub, about topic, questions []question) (r reply) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	keys := make([]events.Key, len(questions))
	for i, q := range questions {
		keys[i] = q.object.key
	}
	if about.rival == "" {
		r.claimed, r.err = hub.Claimed(ctx, about.owner, keys)
	} else {
		r.agreed, r.err = hub.Agreed(ctx, about.owner, about.rival, keys)
	}
	return r
}

func (inv *Inventory) takeAnswers(about topic, questions []question, r reply) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	for _, q := range questions {
		o := q.object
		delete(inv.asking, o.key)
		inv.queue.Add(o.key)
		switch {
		case o.generation != q.generation:
		case r.err != nil:
			o.answer = Unanswered
		case about.rival != "":
			o.answer = Answered
			inv.takeAgreement(o, about.rival, r.agreed[o.key])
		case slices.Contains(r.claimed, o.key):
			o.answer = Claimed
		default:
			o.answer = Answered
		}
	}
}

// takeAgreement notes the manifest that the hub names for the owner and a rival, or "" if they conflict.
func (inv *Inventory) takeAgreement(o *object, id events.PlacementID, agreed events.Digest) {
	held, _ := o.claims.Of(o.record.Owner)
	rival, _ := o.claims.Of(id)
	before := o.record
	switch {
	case agreed == rival.Manifest.Digest:
		o.record.Ahead = agreed
	case agreed == held.Manifest.Digest, agreed == "" && o.record.Ahead == rival.Manifest.Digest:
		o.record.Ahead = ""
	}
	agreeing := slices.DeleteFunc(strings.Fields(o.record.Agreeing), func(other string) bool { return other == string(id) })
	if agreed != "" {
		agreeing = append(agreeing, string(id))
	}
	slices.Sort(agreeing)
	o.record.Agreeing = strings.Join(agreeing, " ")
	inv.recorded(o, before)
}
