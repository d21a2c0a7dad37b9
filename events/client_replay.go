package events

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"strconv"
)

const (
	// LogPath is where the hub's API serves the log, one structured CloudEvent a
	// line. Its parameters are those of [ReplayOptions.Values]. A read that fails
	// on the way ends with a Kubernetes Status.
	LogPath = "/pennant/log"
	// FirstHeader is the sequence at which a response starts to read.
	FirstHeader = "Pennant-First"
	// LastHeader is the log's last sequence as a response begins.
	LastHeader = "Pennant-Last"
)

// ErrOtherHistory means that the hub's log no longer holds what was read from
// it, as after a restore.
var ErrOtherHistory = errors.New("the hub's log is not the one that was being read")

// Replay yields the log's events in order. While it follows, it goes on where
// it was after a broken connection or a restart of the hub. Any read goes on
// after the hub has dropped it because the caller paused for too long.
func (c *Client) Replay(ctx context.Context, options ReplayOptions) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		r := &replay{client: c, options: options, yield: yield}
		err := r.read(ctx)
		for err != nil && (options.Follow && r.began || r.advanced) && passing(err) && pause(ctx) {
			err = r.read(ctx)
		}
		if err != nil && ctx.Err() != nil {
			err = ctx.Err()
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

type replay struct {
	client  *Client
	options ReplayOptions
	yield   func(*Event, error) bool
	began   bool
	// advanced is set if the latest read yielded an event.
	advanced bool
	// last is the last event yielded. Another read starts with it, as a check.
	last *Event
}

func (r *replay) read(ctx context.Context) error {
	r.advanced = false
	response, err := r.client.request(ctx, http.MethodGet, LogPath, r.options.Values(), nil)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	first, errFirst := strconv.ParseUint(response.Header.Get(FirstHeader), 10, 64)
	end, errEnd := strconv.ParseUint(response.Header.Get(LastHeader), 10, 64)
	if errFirst != nil || errEnd != nil {
		return fmt.Errorf("%s does not serve a Pennant log", r.client.base.Host)
	}
	r.began, r.options.From, r.options.Tail = true, Moment{Seq: first}, 0
	if !r.options.Follow && r.options.To.IsZero() {
		r.options.To.Seq = end
	}
	seen := r.last
	if seen != nil && end < seen.Seq {
		return ErrOtherHistory
	}
	for e, err := range ReadLines(response.Body) {
		if line := new(LineError); errors.As(err, &line) && statusError(line.text) != nil {
			return statusError(line.text)
		}
		switch {
		case err != nil:
			return fmt.Errorf("read the log: %w", err)
		case seen == nil:
			r.last, r.options.From.Seq, r.advanced = e, e.Seq, true
			if !r.yield(e, nil) {
				return nil
			}
		case e.Seq != seen.Seq || e.ID != seen.ID || !e.Time.Equal(seen.Time):
			return ErrOtherHistory
		}
		seen = nil
	}
	return nil
}
