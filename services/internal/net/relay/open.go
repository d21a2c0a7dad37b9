package relay

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/nats-io/nats.go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

const (
	// firstPatience is how long the hub waits for a read's first frame, which an agent sends at once.
	firstPatience = 5 * time.Second
	// laterPatience is how long it waits for each of the others.
	laterPatience = 6 * idlePause
)

var (
	// ErrUnheard says that no agent listens for reads: it is not connected, or is too old.
	ErrUnheard = errors.New("its agent is not connected")
	// ErrSilent says that an agent is connected as far as the bus knows, and sends nothing.
	ErrSilent = errors.New("its agent does not answer")

	errGarbled = errors.New("part of its agent's answer was lost or is malformed")
)

// Open sends a read to an agent, and returns the member's answer with the body still
// to come. The caller must close that. A refusal by the agent is a StatusError.
func Open(ctx context.Context, conn *nats.Conn, agent wire.Agent, read wire.Read) (*http.Response, error) {
	request, err := json.Marshal(read)
	if err != nil {
		return nil, err
	}
	id := rand.Text()
	r := &receiver{ctx: ctx, conn: conn, control: agent.ReadControl(id), frames: make(chan *nats.Msg, window)}
	if r.subscription, err = conn.ChanSubscribe(agent.ReadFrames(id), r.frames); err != nil {
		return nil, err
	}
	h, err := r.begin(request)
	if err != nil {
		_ = r.Close() // It never fails.
		return nil, err
	}
	return &http.Response{StatusCode: h.Code, Header: wire.OnlyHeaders(h.Header, wire.ReadAnswerHeaders), Body: r}, nil
}

// receiver is the hub's end of one read.
type receiver struct {
	ctx          context.Context
	conn         *nats.Conn
	control      string
	subscription *nats.Subscription
	frames       chan *nats.Msg

	taken uint64
	size  int
	// unread is what is left of the last frame, and err what ended the read.
	unread []byte
	err    error
}

func (r *receiver) begin(request []byte) (h head, err error) {
	// The reply subject only lets the server say that nobody listens.
	if err := r.tell(control{Open: request}, r.subscription.Subject); err != nil {
		return h, err
	}
	data, err := r.next(frameHead)
	if errors.Is(err, io.EOF) || err == nil && (json.Unmarshal(data, &h) != nil || !validCode(h.Code)) {
		err = errGarbled
	}
	return h, err
}

func validCode(code int) bool { return code >= http.StatusOK && code < 600 }

func (r *receiver) tell(c control, reply string) error {
	data, err := json.Marshal(c)
	if err != nil {
		return err
	}
	return r.conn.PublishMsg(&nats.Msg{Subject: r.control, Reply: reply, Data: data})
}

// Read returns io.EOF only after the whole answer.
func (r *receiver) Read(p []byte) (int, error) {
	for len(r.unread) == 0 && r.err == nil {
		r.unread, r.err = r.next(frameData)
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// next returns the data of the next frame that has any, which must be of the wanted kind.
func (r *receiver) next(wanted frameKind) ([]byte, error) {
	for {
		kind, data, err := r.take()
		switch {
		case err != nil:
			return nil, err
		case kind == frameAlive:
		case kind == wanted:
			return data, nil
		case kind == frameEnd:
			return nil, io.EOF
		default:
			failure := new(apierrors.StatusError)
			if kind != frameFailure || json.Unmarshal(data, &failure.ErrStatus) != nil || !validCode(int(failure.ErrStatus.Code)) {
				return nil, errGarbled
			}
			return nil, failure
		}
	}
}

// take waits for a frame, and lets the agent send one more.
func (r *receiver) take() (frameKind, []byte, error) {
	patience := laterPatience
	if r.taken == 0 {
		patience = firstPatience
	}
	var msg *nats.Msg
	select {
	case msg = <-r.frames:
	case <-time.After(patience):
		return "", nil, ErrSilent
	case <-r.ctx.Done():
		return "", nil, context.Cause(r.ctx)
	}
	if msg.Header.Get("Status") == "503" {
		return "", nil, ErrUnheard
	}
	kind, number, err := parseFrame(msg)
	if err != nil || number != r.taken || len(msg.Data) > frameSize {
		return "", nil, errGarbled
	}
	r.taken++
	r.size += len(msg.Data)
	if r.size > MaxAnswer {
		return "", nil, fmt.Errorf("the answer passes the limit of %d MiB", MaxAnswer>>20)
	}
	return kind, msg.Data, r.tell(control{Taken: r.taken}, "")
}

// Close ends the read at the agent too. If the bus is down, the agent gives up by itself.
func (r *receiver) Close() error {
	_, _ = r.subscription.Unsubscribe(), r.tell(control{Close: true}, "")
	return nil
}
