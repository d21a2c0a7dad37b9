package wire

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	fastjson "github.com/go-json-experiment/json/v1"
	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/events"
)

const (
	// chunkSize keeps one large answer from holding up other agents' messages.
	chunkSize = 512 << 10
	// chunkHeader is "SUM INDEX COUNT" on each part of an answer that has several.
	chunkHeader = "Pennant-Chunk"
)

type envelope[T any] struct {
	Failure *Failure `json:"failure,omitempty"`
	Answer  T        `json:"answer,omitzero"`
}

// EncodeAnswer returns the messages that carry an answer or a failure.
func EncodeAnswer[T any](subject string, answer T, failure *Failure) ([]*nats.Msg, error) {
	data, err := json.Marshal(envelope[T]{failure, answer})
	if err != nil || len(data) <= chunkSize {
		return []*nats.Msg{{Subject: subject, Data: data}}, err
	}
	var msgs []*nats.Msg
	sum, count := events.Sum(data), (len(data)+chunkSize-1)/chunkSize
	for chunk := range slices.Chunk(data, chunkSize) {
		header := nats.Header{chunkHeader: {fmt.Sprint(sum, " ", len(msgs), " ", count)}}
		msgs = append(msgs, &nats.Msg{Subject: subject, Header: header, Data: chunk})
	}
	return msgs, nil
}

// DecodeAnswer reads a whole answer. The error may be a *[Failure].
func DecodeAnswer[T any](data []byte) (T, error) {
	var e envelope[*T]
	var none T
	switch err := fastjson.Unmarshal(data, &e); {
	case err != nil:
		return none, fmt.Errorf("read the hub's answer: %w", err)
	case e.Failure != nil:
		return none, e.Failure
	case e.Answer == nil:
		return none, errors.New("the hub's answer is empty")
	}
	return *e.Answer, nil
}

// Assembler puts an answer together from its messages.
type Assembler struct {
	sum  events.Digest
	next int
	data []byte
}

// Add takes the next message, and returns the answer once it is whole. An
// answer with a part missing or damaged is never returned.
func (a *Assembler) Add(msg *nats.Msg) (answer []byte, whole bool) {
	header := msg.Header.Get(chunkHeader)
	if header == "" {
		return msg.Data, true
	}
	var sum events.Digest
	var index, count int
	if _, err := fmt.Sscan(header, &sum, &index, &count); err != nil {
		return nil, false
	}
	if index == 0 {
		*a = Assembler{sum: sum}
	}
	if sum != a.sum || index != a.next {
		return nil, false
	}
	a.data, a.next = append(a.data, msg.Data...), index+1
	return a.data, a.next == count && events.Sum(a.data) == sum
}
