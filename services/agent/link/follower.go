package link

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

const (
	// streamBuffer is how far the follower may lag. What is dropped beyond it
	// comes with the next hello.
	streamBuffer = 256
	// refusedPause is the time between hellos while the hub gives no work.
	refusedPause = 2 * time.Second
	// blockedPause is the time between tries at a release whose secret values
	// the hub could not open.
	blockedPause = 5 * time.Second
)

var errGap = errors.New("the member stream has a gap")

// follower follows the member stream for the length of one session.
type follower struct {
	*Link
	s      *session
	member Member
	stream chan *nats.Msg

	// cursor and interval are shared with sendHeartbeats.
	cursor   atomic.Pointer[events.Cursor]
	interval chan time.Duration
	// retry fires when a blocked release should be tried again.
	retry <-chan time.Time
}

func newFollower(l *Link, s *session, member Member) (*follower, error) {
	f := &follower{Link: l, s: s, member: member, stream: make(chan *nats.Msg, streamBuffer), interval: make(chan time.Duration, 1)}
	f.cursor.Store(new(member.Cursor()))
	for _, subject := range []string{events.MemberSubject(s.agent.Cluster), s.agent.Notices()} {
		if _, err := s.conn.ChanSubscribe(subject, f.stream); err != nil {
			return nil, err
		}
	}
	return f, nil
}

// run returns when the session should end.
func (f *follower) run() error {
	ctx, cancel := context.WithDeadlineCause(f.s.ctx, f.s.identity.RenewAt, errRenewalDue)
	defer cancel()
	for failures := 0; ctx.Err() == nil; {
		err := f.hello(ctx)
		if err == nil {
			failures = 0
			f.complain(nil)
			err = f.follow(ctx)
		}
		if failed(err, wire.CodeRevoked) {
			return f.keys.refusal(f.s.identity)
		} else if ctx.Err() != nil || errors.Is(err, errGap) {
			continue
		}
		failures++
		if failures > 1 || !failed(err, wire.CodeStale) {
			f.complain(err)
			f.pause(ctx, min(refusedPause, eagerPause<<min(failures, 5))+rand.N(f.spread+1))
		}
	}
	if f.s.denied.Load() {
		f.s.identity.RenewAt = time.Time{}
	}
	return context.Cause(ctx)
}

// pause waits before the next hello, unless the hub asks for one.
func (f *follower) pause(ctx context.Context, d time.Duration) {
	for timeout := time.After(d); ; {
		select {
		case msg := <-f.stream:
			if msg.Subject == f.s.agent.Notices() {
				return
			}
		case <-timeout:
			return
		case <-ctx.Done():
			return
		}
	}
}

// hello tells the hub where the agent stands, and takes what it missed.
func (f *follower) hello(ctx context.Context) error {
	f.s.welcomed.Store(false)
	select {
	case <-f.s.stale:
	default:
	}
	hello := wire.Hello{
		Release: f.options.Release, Protocols: wire.Protocols,
		Cursor: *f.cursor.Load(), Snapshot: !f.whole, Reported: f.outbox.reported(), Keys: f.s.identity.held(),
	}
	welcome, err := ask[wire.Welcome](ctx, f.s, wire.KindHello, hello)
	if failed(err, wire.CodeUnmatched) {
		hello.Assigned = map[events.PlacementID]events.Digest{}
		maps.Copy(hello.Assigned, f.member.Assigned())
		welcome, err = ask[wire.Welcome](ctx, f.s, wire.KindHello, hello)
	}
	if err != nil {
		return err
	}
	if !slices.Contains(wire.Protocols, welcome.Protocol) || welcome.Heartbeat <= 0 {
		return fmt.Errorf("the hub chose protocol %d and a heartbeat of %s, which this agent cannot follow", welcome.Protocol, welcome.Heartbeat)
	}
	f.spread = max(welcome.Spread, 0)
	f.copies.spread.Store(int64(f.spread))
	select {
	case f.interval <- welcome.Heartbeat:
	case <-ctx.Done():
	}
	f.rekey(ctx, welcome.Keys)
	f.outbox.welcome(welcome)
	if err := f.deliver(ctx, &welcome.Update); err != nil {
		return err
	}
	f.s.welcomed.Store(true)
	f.outbox.wake.Send()
	f.copies.wake.Send()
	return nil
}

// follow takes the stream's messages until one does not fit.
func (f *follower) follow(ctx context.Context) error {
	for {
		select {
		case msg := <-f.stream:
			if err := f.take(ctx, msg); err != nil {
				return err
			}
		case <-f.s.stale:
			return errGap
		case <-f.retry:
			f.whole = false
			return errGap
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (f *follower) take(ctx context.Context, msg *nats.Msg) error {
	cursor := *f.cursor.Load()
	if msg.Subject == f.s.agent.Notices() {
		var head events.Cursor
		if json.Unmarshal(msg.Data, &head) != nil || head != cursor {
			return errGap
		}
		return nil
	}
	e, err := events.FromMessage(msg.Header, msg.Data)
	if err != nil {
		return fmt.Errorf("read the member stream: %w", err)
	}
	update, ok := e.Data.(*events.MemberUpdate)
	switch {
	case ok && update.Cursor.Log == cursor.Log && update.Cursor.Seq <= cursor.Seq:
		return nil // The hello has covered it.
	case !ok || update.Previous != cursor || update.Incomplete:
		return errGap
	}
	return f.deliver(ctx, update)
}

// deliver completes and verifies an update, and hands it to the member.
func (f *follower) deliver(ctx context.Context, update *events.MemberUpdate) error {
	if update.Cluster != f.s.agent.Cluster {
		return fmt.Errorf("the hub sent an update for %q", update.Cluster)
	}
	refusals, blocked, err := f.complete(ctx, update)
	if err != nil {
		return err
	}
	cursor, snapshot := update.Cursor, update.Snapshot
	if err := f.member.Receive(ctx, update); err != nil {
		f.whole = false
		return fmt.Errorf("take an update: %w", err)
	}
	f.cursor.Store(&cursor)
	if snapshot {
		f.whole, f.retry = true, nil
	}
	if blocked {
		f.whole, f.retry = false, time.After(blockedPause)
	}
	f.outbox.add(events.MemberReport{Outcomes: refusals})
	f.outbox.nudge.Send()
	return nil
}
