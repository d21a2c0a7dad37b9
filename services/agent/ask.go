package agent

import (
	"context"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// answer is the hub's word on whether another placement is about to claim an object.
type answer int

const (
	unasked answer = iota
	unclaimed
	claimed
	unanswered
)

const (
	askTimeout = 10 * time.Second
	// askLimit keeps one question well within a message.
	askLimit = 1000
)

// question is one object to ask about, as of one generation of its claims.
type question struct {
	object     *object
	generation int
}

// ask puts the waiting objects to the hub, many in each question, so that no worker waits for it.
func (a *Agent) ask(ctx context.Context) {
	for a.questions.Wait(ctx) {
		var err error // After one failure, the rest of the round need not wait for theirs.
		for id, questions := range a.takeQuestions() {
			for batch := range slices.Chunk(questions, askLimit) {
				var taken []events.Key
				if err == nil {
					taken, err = a.askHub(ctx, id, batch)
				}
				a.takeAnswers(batch, taken, err == nil)
			}
		}
	}
}

func (a *Agent) takeQuestions() map[events.PlacementID][]question {
	a.mu.Lock()
	defer a.mu.Unlock()
	questions := map[events.PlacementID][]question{}
	for key := range a.asking {
		if o := a.objects[key]; o != nil && o.leaving() {
			questions[o.record.Owner] = append(questions[o.record.Owner], question{o, o.generation})
		} else {
			delete(a.asking, key)
		}
	}
	return questions
}

func (a *Agent) askHub(ctx context.Context, id events.PlacementID, questions []question) ([]events.Key, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	keys := make([]events.Key, len(questions))
	for i, q := range questions {
		keys[i] = q.object.key
	}
	return a.hub.Claimed(ctx, id, keys)
}

func (a *Agent) takeAnswers(questions []question, taken []events.Key, answered bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, q := range questions {
		delete(a.asking, q.object.key)
		a.queue.Add(q.object.key)
		switch {
		case q.object.generation != q.generation:
		case !answered:
			q.object.answer = unanswered
		case slices.Contains(taken, q.object.key):
			q.object.answer = claimed
		default:
			q.object.answer = unclaimed
		}
	}
}
