// Package runner keeps a process's state up with the log, calls the deciders
// that the process hosts, and appends what they and other services write.
package runner

import (
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// Runner shares one fold among the services of a process.
type Runner struct {
	Log *eventlog.Log

	mu        sync.RWMutex
	state     *state.State
	observers []*observer
	// folded is closed and replaced with each commit.
	folded chan struct{}
	// stopped is closed when Run returns err.
	stopped chan struct{}
	err     error

	// takeovers counts the leaders that this process has found dead.
	takeovers atomic.Int64

	// slowDecision is a field so that tests can shorten it.
	slowDecision time.Duration

	// passes is held for reading while a decider decides and appends.
	passes sync.RWMutex

	writers sync.Map // service name to *Writer
}

type observer struct {
	notify func(*state.State, *state.Change)
}

// New returns a runner that folds on from s: state.New() or a checkpoint.
func New(log *eventlog.Log, s *state.State) *Runner {
	r := &Runner{Log: log, state: s, folded: make(chan struct{}), stopped: make(chan struct{}), slowDecision: slowDecision}
	log.Follow(r)
	return r
}

// Run folds the log until the context ends or an event cannot be folded.
func (r *Runner) Run(ctx context.Context) error {
	defer close(r.stopped)
	for commit, err := range state.Commits(r.Log.Read(ctx, r.Cursor().Seq+1, eventlog.Forever)) {
		if err == nil {
			err = r.fold(commit)
		}
		if r.err = err; err != nil {
			break
		}
	}
	return r.err
}

func (r *Runner) fold(commit []*events.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	change, err := r.state.Fold(commit)
	if err != nil {
		return err
	}
	for _, o := range r.observers {
		o.notify(r.state, change)
	}
	close(r.folded)
	r.folded = make(chan struct{})
	return nil
}

// Start waits for the fold to catch up, and gives a new log its id and level.
func (r *Runner) Start(ctx context.Context) error {
	if err := r.Sync(ctx); err != nil {
		return err
	}
	_, err := r.Writer(API).Write(ctx, func(s *state.State) ([]*events.Event, error) {
		if s.Cursor.Log != "" {
			return nil, nil
		}
		return []*events.Event{{Data: &events.LogCreated{Log: rand.Text()}}, {Data: &events.LevelRaised{Level: version.Level}}}, nil
	})
	return err
}

// Read calls read with the state, which holds still meanwhile. The fold waits,
// so read must be quick, and must not call the runner.
func (r *Runner) Read(read func(*state.State)) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	read(r.state)
}

// Copy returns a state of the caller's own, for work that takes long. The fold goes on meanwhile.
func (r *Runner) Copy() *state.State {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.state.Clone()
}

// Cursor returns how far the fold has come.
func (r *Runner) Cursor() events.Cursor {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.state.Cursor
}

// Observe calls notify once with the present state and a nil change, and then
// after every commit until stop is called. No Read runs meanwhile, so notify
// must be quick, must not block and must not call the runner.
func (r *Runner) Observe(notify func(*state.State, *state.Change)) (stop func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	o := &observer{notify}
	r.observers = append(r.observers, o)
	notify(r.state, nil)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.observers = slices.DeleteFunc(r.observers, func(other *observer) bool { return other == o })
	}
}

// Sync waits until the state holds every write acknowledged before the call.
func (r *Runner) Sync(ctx context.Context) error {
	_, last, err := r.Log.Bounds(ctx)
	if err != nil {
		return err
	}
	return r.Await(ctx, last)
}

// Await waits until the fold has passed a sequence.
func (r *Runner) Await(ctx context.Context, seq uint64) error {
	for {
		r.mu.RLock()
		reached, folded := r.state.Cursor.Seq >= seq, r.folded
		r.mu.RUnlock()
		if reached {
			return nil
		}
		select {
		case <-folded:
		case <-r.stopped:
			return r.err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
