package relay

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

// The limits of one agent, whatever the number of users and hub processes.
const (
	maxOpen                 = 256
	openRate, openBurst     = 50, 500
	bytesPerSecond          = 4 << 20
	maxLifetime, maxStalled = 4 * time.Hour, time.Minute
	// maxInTransit bounds the data of all reads that the agent has sent and the NATS server
	// has yet to get. It is the most that a heartbeat or a report can be queued behind.
	maxInTransit = 128 << 10
)

// Handler answers a read. Only the answer's code, its body and its
// wire.ReadAnswerHeaders are sent. An error without a Kubernetes status counts as 503.
type Handler func(context.Context, wire.Read) (*http.Response, error)

// server is an agent's end of all reads on one connection.
type server struct {
	ctx     context.Context
	conn    *nats.Conn
	agent   wire.Agent
	handler Handler

	opens, bytes *rate.Limiter
	inTransit    *semaphore.Weighted

	mu   sync.Mutex
	open map[string]*sender
}

// Serve answers an agent's reads in the background, until ctx ends.
func Serve(ctx context.Context, conn *nats.Conn, agent wire.Agent, handler Handler) error {
	s := &server{
		ctx: ctx, conn: conn, agent: agent, handler: handler, open: map[string]*sender{},
		opens: rate.NewLimiter(openRate, openBurst), bytes: rate.NewLimiter(bytesPerSecond, maxInTransit),
		inTransit: semaphore.NewWeighted(maxInTransit),
	}
	_, err := conn.Subscribe(agent.ReadControl("*"), s.receive)
	return err
}

// receive takes the hub's messages in turn, so it must not wait.
func (s *server) receive(msg *nats.Msg) {
	var c control
	if json.Unmarshal(msg.Data, &c) != nil {
		return
	}
	id := msg.Subject[strings.LastIndexByte(msg.Subject, '.')+1:]
	s.mu.Lock()
	defer s.mu.Unlock()
	switch known := s.open[id]; {
	case known == nil && c.Open != nil:
		s.start(id, c.Open)
	case known == nil:
	case c.Close:
		known.cancel()
	case c.Taken > known.taken.Load():
		known.taken.Store(c.Taken)
		known.credited.Send()
	}
}

// start needs the lock.
func (s *server) start(id string, request []byte) {
	subject := s.agent.ReadFrames(id)
	var refusal error
	if len(s.open) >= maxOpen {
		refusal = apierrors.NewTooManyRequests(fmt.Sprintf("its agent has %d reads open, which is the limit", maxOpen), 0)
	} else if !s.opens.Allow() {
		refusal = apierrors.NewTooManyRequests(fmt.Sprintf("its agent takes at most %d reads a second", openRate), 1)
	}
	if refusal != nil {
		_ = s.conn.PublishMsg(frameMessage(subject, frameFailure, 0, encodeFailure(refusal))) // The hub says so if no answer comes.
		return
	}
	out := &sender{server: s, subject: subject, credited: wake.New()}
	out.ctx, out.cancel = context.WithCancel(s.ctx)
	s.open[id] = out
	go func() {
		out.run(request)
		out.cancel()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, id)
	}()
}

func encodeFailure(err error) []byte {
	failure := apierrors.NewServiceUnavailable(err.Error())
	errors.As(err, &failure)
	status := failure.ErrStatus
	status.Message = status.Message[:min(len(status.Message), 2<<10)] // It must fit a frame, however it is escaped.
	data, _ := json.Marshal(status)                                   // It holds nothing that can fail.
	return data
}

// publish sends a frame once the connection has room for it.
func (s *server) publish(ctx context.Context, frame *nats.Msg) error {
	size := len(frame.Data)
	if size == 0 {
		return s.conn.PublishMsg(frame)
	}
	if err := s.bytes.WaitN(ctx, size); err != nil {
		return err
	}
	if err := s.inTransit.Acquire(ctx, int64(size)); err != nil {
		return err
	}
	err := s.conn.PublishMsg(frame)
	go func() {
		// The server answers a flush once it has read all before it. If it does not, the connection is as good as lost.
		_ = s.conn.FlushTimeout(maxStalled)
		s.inTransit.Release(int64(size))
	}()
	return err
}

// sender is the agent's end of one read.
type sender struct {
	server  *server
	subject string
	// ctx ends when the hub no longer wants the answer.
	ctx    context.Context
	cancel context.CancelFunc

	taken    atomic.Uint64
	credited wake.Signal

	// mu keeps frames in order.
	mu   sync.Mutex
	sent uint64
}

func (s *sender) run(request []byte) {
	s.send(frameAlive, nil)
	go func() {
		for {
			select {
			case <-time.After(idlePause):
				s.send(frameAlive, nil)
			case <-s.ctx.Done():
				return
			}
		}
	}()
	ctx, cancel := context.WithTimeout(s.ctx, maxLifetime)
	defer cancel()
	switch err := s.answer(ctx, request); {
	case err == nil:
		s.send(frameEnd, nil)
	case ctx.Err() != nil:
		s.send(frameFailure, encodeFailure(fmt.Errorf("a read lasts at most %.0f hours", maxLifetime.Hours())))
	default:
		s.send(frameFailure, encodeFailure(err))
	}
}

func (s *sender) answer(ctx context.Context, request []byte) error {
	var read wire.Read
	decoder := json.NewDecoder(bytes.NewReader(request))
	// A field of a later release may narrow what the user is to see, so it cannot be ignored.
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&read); err != nil {
		return apierrors.NewBadRequest("its agent does not understand the request, and may need an upgrade: " + err.Error())
	}
	response, err := s.server.handler(ctx, read)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }() // It was only read.
	h, err := json.Marshal(head{Code: response.StatusCode, Header: wire.OnlyHeaders(response.Header, wire.ReadAnswerHeaders)})
	if err != nil {
		return err
	}
	s.send(frameHead, h)
	for buffer := make([]byte, frameSize); ctx.Err() == nil; {
		n, err := response.Body.Read(buffer)
		if n > 0 {
			s.send(frameData, buffer[:n])
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("its API server broke off the answer: %w", err)
		}
	}
	return ctx.Err()
}

// send waits until the hub has room for a frame, and sends it. If it cannot, it ends the read.
func (s *sender) send(kind frameKind, data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.ctx.Err() == nil && s.sent >= s.taken.Load()+window {
		select {
		case <-s.credited:
		case <-s.ctx.Done():
		case <-time.After(maxStalled):
			s.cancel()
		}
	}
	if s.ctx.Err() != nil || s.server.publish(s.ctx, frameMessage(s.subject, kind, s.sent, data)) != nil {
		s.cancel()
	}
	s.sent++
}
