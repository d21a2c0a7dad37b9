// Package relay carries a user's read of a member over the agent's connection to
// the bus. Any hub process can [Open] a read, and the agent's end is [Serve].
//
// The agent answers in numbered frames, and sends no more than a few beyond those
// that the hub has passed on. So a slow user slows the read at the member, and
// nothing piles up on the way.
package relay

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// frameSize is the most data in a frame, and window the most frames of a read that the hub has not taken.
	frameSize, window = 32 << 10, 8
	// MaxAnswer is the size at which an answer is cut off.
	MaxAnswer = 256 << 20
	// idlePause is how often an agent with nothing to send says that it is still there.
	idlePause = 5 * time.Second

	frameHeader = "Pennant-Frame"
)

// control is a message from the hub about one read.
type control struct {
	// Open is the wire.Read, in the first message.
	Open json.RawMessage `json:"open,omitempty"`
	// Taken counts the frames that the hub has passed on.
	Taken uint64 `json:"taken,omitempty"`
	Close bool   `json:"close,omitempty"`
}

// frameKind says what a frame holds.
type frameKind string

const (
	// frameAlive is empty. It is the first frame, and fills pauses.
	frameAlive frameKind = "alive"
	// frameHead holds a head, and the frames of kind frameData the body.
	frameHead frameKind = "head"
	frameData frameKind = "data"
	// The last frame is an empty frameEnd, or a frameFailure with a Kubernetes Status.
	frameEnd     frameKind = "end"
	frameFailure frameKind = "failure"
)

// head is the start of an answer.
type head struct {
	Code   int         `json:"code"`
	Header http.Header `json:"header,omitempty"`
}

func frameMessage(subject string, kind frameKind, number uint64, data []byte) *nats.Msg {
	return &nats.Msg{Subject: subject, Header: nats.Header{frameHeader: {fmt.Sprint(kind, " ", number)}}, Data: data}
}

func parseFrame(msg *nats.Msg) (kind frameKind, number uint64, err error) {
	_, err = fmt.Sscan(msg.Header.Get(frameHeader), &kind, &number)
	return kind, number, err
}
