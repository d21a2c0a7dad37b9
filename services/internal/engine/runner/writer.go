package runner

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
)

// API is the service that writes on users' behalf.
const API = "api"

// writeTimeout bounds the wait for a log that has lost its quorum.
const writeTimeout = 45 * time.Second

// Writer appends for a service that runs in several replicas at once.
type Writer struct {
	runner  *Runner
	service string
	turn    chan struct{}
}

// Writer returns the process's writer for a service.
func (r *Runner) Writer(service string) *Writer {
	w, _ := r.writers.LoadOrStore(service, &Writer{runner: r, service: service, turn: make(chan struct{}, 1)})
	return w.(*Writer)
}

// Write appends, as one commit, the events that prepare returns for a state
// that holds all the service's earlier writes. Prepare runs as in Read, and
// again if another replica gets in first; it sets each event's Data and, where
// they apply, Subject, Author and Cause. Write returns once the commit is on
// disk and folded, with its last sequence, or 0 if there were no events.
func (w *Writer) Write(ctx context.Context, prepare func(*state.State) ([]*events.Event, error)) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	for {
		seq, err := w.try(ctx, prepare)
		if !errors.Is(err, eventlog.ErrConflict) {
			return seq, err
		}
		if err := w.runner.Sync(ctx); err != nil {
			return 0, err
		}
	}
}

func (w *Writer) try(ctx context.Context, prepare func(*state.State) ([]*events.Event, error)) (seq uint64, err error) {
	var (
		commit []*events.Event
		basis  events.Position
		after  uint64
		level  int
	)
	w.runner.Read(func(s *state.State) {
		basis, after, level = s.Cursor.Position, s.Written[w.service], s.Features.Level()
		if commit, err = prepare(s); err == nil {
			err = errors.Join(s.Features.Admit(commit), decide.Stamp(commit, w.service, basis, now()))
		}
	})
	if err != nil || len(commit) == 0 {
		return 0, err
	}
	if seq, err = w.runner.Log.Append(ctx, after, commit); err != nil {
		return 0, err
	}
	if err := w.runner.Await(ctx, seq); err != nil {
		return seq, err
	}
	// At feature level 1 the fold does not drop a release that a pause or a freeze
	// overtakes. So the user is answered only once such a release is in the log too.
	if level == 1 && slices.ContainsFunc(commit, state.MayCloseGate) {
		w.runner.awaitPasses()
	}
	return seq, nil
}

// awaitPasses returns once the decisions that this process has begun are appended or given up.
func (r *Runner) awaitPasses() {
	r.passes.Lock()
	defer r.passes.Unlock()
}

func now() time.Time { return time.Now().UTC().Round(0) }

// View calls read with a state that holds every acknowledged write.
func (r *Runner) View(ctx context.Context, read func(*state.State)) error {
	if err := r.Sync(ctx); err != nil {
		return err
	}
	r.Read(read)
	return nil
}

// Submit writes as the api service, on a state that has caught up.
func (r *Runner) Submit(ctx context.Context, prepare func(*state.State) ([]*events.Event, error)) (uint64, error) {
	if err := r.Sync(ctx); err != nil {
		return 0, err
	}
	return r.Writer(API).Write(ctx, prepare)
}
