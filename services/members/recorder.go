package members

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/time/rate"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

const (
	// Commits go out at once while they are few. Past commitBurst they are paced,
	// and what arrives meanwhile shares the next one.
	commitRate  = 100
	commitBurst = 20
	// A commit is full at maxJobs, or at maxJobBytes of news.
	maxJobs     = 2000
	maxJobBytes = 4 << 20
)

// recorder gathers what many agents say into few commits.
type recorder struct {
	runner *runner.Runner
	wake   wake.Signal

	mu    sync.Mutex
	queue []*job
}

type job struct {
	// fill may be called more than once, each time with a new batch.
	fill func(*state.State, *batch)
	size int
	// done is nil if nobody waits.
	done chan error
}

func newRecorder(r *runner.Runner) *recorder {
	return &recorder{runner: r, wake: wake.New()}
}

// post queues news that will be found again if it cannot be recorded.
func (r *recorder) post(fill func(*state.State, *batch)) { r.enqueue(&job{fill: fill}) }

// record returns once the news is on disk and folded. size is that of its JSON.
func (r *recorder) record(ctx context.Context, size int, fill func(*state.State, *batch)) error {
	j := &job{fill: fill, size: size, done: make(chan error, 1)}
	r.enqueue(j)
	select {
	case err := <-j.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *recorder) enqueue(j *job) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue = append(r.queue, j)
	r.wake.Send()
}

func (r *recorder) take() []*job {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := 0
	for size := 0; n < min(len(r.queue), maxJobs); n++ {
		size += r.queue[n].size
		if n > 0 && size > maxJobBytes {
			break
		}
	}
	jobs := r.queue[:n]
	r.queue = slices.Clone(r.queue[n:])
	if len(r.queue) > 0 {
		r.wake.Send()
	}
	return jobs
}

func (r *recorder) run(ctx context.Context) {
	pace := rate.NewLimiter(commitRate, commitBurst)
	for {
		select {
		case <-r.wake:
		case <-ctx.Done():
			return
		}
		jobs := r.take()
		seq, err := r.write(ctx, jobs)
		for _, j := range jobs {
			if j.done != nil {
				j.done <- err
			}
		}
		if seq != 0 {
			_ = pace.Wait(ctx) // It fails only when the context ends.
		}
	}
}

// write appends what is new in the jobs. An append shows by its success that the
// state was not behind another replica's writes. If there is nothing to append,
// only a second look at a state that has caught up can show that.
func (r *recorder) write(ctx context.Context, jobs []*job) (uint64, error) {
	prepare := func(s *state.State) ([]*events.Event, error) {
		b := newBatch()
		for _, j := range jobs {
			j.fill(s, b)
		}
		return b.commit(), nil
	}
	if seq, err := r.runner.Writer(Name).Write(ctx, prepare); seq != 0 || err != nil {
		return seq, err
	}
	if err := r.runner.Sync(ctx); err != nil {
		return 0, err
	}
	return r.runner.Writer(Name).Write(ctx, prepare)
}
