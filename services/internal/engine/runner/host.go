package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

const (
	// takeover is how long a standby lets work lie before it does it itself.
	takeover    = 2 * time.Second
	standbyPoll = 200 * time.Millisecond
	errorPause  = time.Second

	// The fold waits while a decider makes a pass, so these limits keep a pass short.
	passTime   = 25 * time.Millisecond
	passEvents = 500
	passBytes  = 8 << 20

	// A key whose decision takes longer than slowDecision rests for restFactor
	// times as long, so that it cannot hold up the fold again and again.
	slowDecision = 10 * time.Second
	restFactor   = 5
)

// host runs one decider. There is no election: whoever appended last leads,
// and the fence stops a leader that has been overtaken.
type host struct {
	runner *Runner
	// agenda is changed by the fold under the runner's write lock, and by the
	// host under its read lock.
	agenda *decide.Agenda
	// last is the service's last event that the host knows of.
	last    uint64
	standby bool
	// stalled is when this standby first saw work that the leader has not done.
	stalled time.Time
	// takeovers is the value of Runner.takeovers when the leader last appended.
	takeovers int64
}

// pass is what a decider made of one state.
type pass struct {
	keys []string
	// decisions holds each key's events.
	decisions [][]*events.Event
	commit    []*events.Event
	written   uint64
	// more is set if keys are still due; wake is the next timer.
	more bool
	wake time.Time
}

// Host runs a decider until the context ends. Call it after Start.
func (r *Runner) Host(ctx context.Context, d decide.Decider) error {
	h := &host{runner: r, agenda: decide.NewAgenda(d)}
	work := wake.New()
	defer r.Observe(func(s *state.State, change *state.Change) {
		if change == nil {
			h.last = s.Written[d.Name]
			h.agenda.Start(s)
		} else if h.agenda.Note(s, change) {
			work.Send()
		}
	})()
	for ctx.Err() == nil {
		p, pause, err := h.pass(ctx)
		if err != nil {
			return err
		}
		if pause > 0 {
			r.Read(func(*state.State) { h.agenda.Add(p.keys) })
			wait(ctx, nil, time.Now().Add(pause))
		} else if !p.more {
			wait(ctx, work, p.wake)
		}
	}
	return ctx.Err()
}

func (h *host) pass(ctx context.Context) (p pass, pause time.Duration, err error) {
	h.runner.passes.RLock()
	defer h.runner.passes.RUnlock()
	p, err = h.decide()
	if err != nil {
		return p, 0, err
	}
	return p, h.act(ctx, p), nil
}

func (h *host) decide() (p pass, err error) {
	h.runner.Read(func(s *state.State) {
		start, size := now(), 0
		for h.agenda.Due(start) && len(p.commit) < passEvents && size < passBytes && time.Since(start) < passTime {
			key, decided := h.next(s, start)
			if len(decided) == 0 {
				continue
			}
			for _, e := range decided {
				size += len(e.Raw)
			}
			p.keys, p.decisions, p.commit = append(p.keys, key), append(p.decisions, decided), append(p.commit, decided...)
		}
		p.more, p.wake, p.written = h.agenda.Due(start), h.agenda.Wake(), s.Written[h.agenda.Name]
		err = decide.Stamp(p.commit, h.agenda.Name, s.Cursor.Position, start)
	})
	return p, err
}

// next decides about one key, and tells the operator if it is set aside.
func (h *host) next(s *state.State, at time.Time) (key string, decided []*events.Event) {
	began := time.Now()
	key, decision := h.agenda.Next(s, at)
	if decision.Failure != nil {
		attributes := []any{"service", h.agenda.Name, "key", key, "err", decision.Failure}
		if fault := new(decide.Panic); errors.As(decision.Failure, &fault) {
			attributes = append(attributes, "stack", string(fault.Stack))
		}
		slog.Error("a decision is set aside", attributes...)
	}
	if took := time.Since(began); took > h.runner.slowDecision {
		until := now().Add(restFactor * took)
		h.agenda.Rest(key, until)
		reason := fmt.Sprintf("a decision took %s, so the next waits until %s", took.Round(time.Second), until.Format(time.RFC3339))
		slog.Warn(reason, "service", h.agenda.Name, "key", key)
		if s.Features.Level() > 1 && decision.Failure == nil {
			return key, append(decision.Events, h.agenda.SetAside(key, at, events.DecisionSetAside{Reason: reason, Slow: true}))
		}
	}
	return key, decision.Events
}

// act appends a pass's decisions. If it does not, it returns how long to wait
// before deciding on their keys again.
func (h *host) act(ctx context.Context, p pass) (pause time.Duration) {
	if p.written != h.last {
		h.last = p.written
		h.stepBack()
	}
	if len(p.commit) == 0 {
		if !p.more {
			h.stalled = time.Time{}
		}
		return 0
	}
	if h.standby {
		if h.stalled.IsZero() {
			h.stalled = time.Now()
		}
		// The leaders of several services often share a process. Once one of them has proved
		// dead, take over the others without waiting again.
		if time.Since(h.stalled) >= takeover {
			h.runner.takeovers.Add(1)
		} else if h.runner.takeovers.Load() == h.takeovers {
			return standbyPoll
		}
		h.standby = false
		slog.Info("taking over", "service", h.agenda.Name)
	}
	err := h.append(ctx, p)
	// Whatever was stored must be folded before the next decision.
	switch err = errors.Join(err, h.runner.Await(ctx, h.last)); {
	case err == nil || ctx.Err() != nil:
		return 0
	case errors.Is(err, eventlog.ErrConflict):
		h.stepBack()
		return standbyPoll
	default:
		slog.Error("cannot append", "service", h.agenda.Name, "err", err)
		return errorPause
	}
}

func (h *host) stepBack() {
	h.standby, h.stalled, h.takeovers = true, time.Time{}, h.runner.takeovers.Load()
}

func (h *host) append(ctx context.Context, p pass) error {
	commits := [][]*events.Event{p.commit}
	if len(p.commit) < h.runner.Log.BatchFrom() {
		commits = p.decisions
	}
	for _, commit := range commits {
		for i, e := range commit {
			e.Remaining = len(commit) - 1 - i
		}
		seq, err := h.runner.Log.Append(ctx, h.last, commit)
		if err != nil {
			return err
		}
		h.last = seq
	}
	return nil
}

// wait returns on work, at a time unless that is zero, or with the context.
func wait(ctx context.Context, work <-chan struct{}, until time.Time) {
	var timer <-chan time.Time
	if !until.IsZero() {
		timer = time.After(time.Until(until))
	}
	select {
	case <-ctx.Done():
	case <-work:
	case <-timer:
	}
}
