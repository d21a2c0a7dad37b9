package pods

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// maxFollowed is the most containers that are followed at once.
	maxFollowed = 100
	// relistPause is how often Follow looks for new pods and new runs of containers.
	relistPause = 3 * time.Second
)

var errTooMany = fmt.Errorf("at most %d containers can be followed: choose a cluster or a container", maxFollowed)

// Follow passes on lines as they come, beginning with a listing's pods. It takes up new pods
// and restarted containers, and goes on where it was after a broken connection. It returns
// when ctx ends, or when the hub will no longer list the pods for this user.
func (l *Logs) Follow(ctx context.Context, req Request, listing Listing) error {
	running := slices.DeleteFunc(l.containers(listing), func(c container) bool { return !c.Running })
	if len(running) > maxFollowed {
		return fmt.Errorf("%d containers are running, and %w", len(running), errTooMany)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	f := &follower{Logs: l, began: listing.Time, known: map[containerID]*followed{}, steps: make(chan func())}
	f.update(ctx, listing)
	go f.relist(ctx, req)
	for f.err == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case step := <-f.steps:
			step()
		}
	}
	return f.err
}

// follower is the state of Follow. Other goroutines reach it only through steps.
type follower struct {
	*Logs
	began time.Time
	known map[containerID]*followed
	open  int
	steps chan func()
	err   error
}

// containerID tells a container from that of an earlier pod with the same name.
type containerID struct{ cluster, podUID, name string }

// followed is what is remembered of one container.
type followed struct {
	// open is set while the log is read, and opened once it has been.
	open, opened bool
	// run is the count of restarts when the log was last opened. whole is set if that log was read to its end.
	run   int32
	whole bool
	// last is the time of the last line that was passed on.
	last time.Time
	// failure is why the last read failed, so that it is told once.
	failure string
}

// do has Follow take a step.
func (f *follower) do(ctx context.Context, step func()) {
	select {
	case f.steps <- step:
	case <-ctx.Done():
	}
}

func (f *follower) relist(ctx context.Context, req Request) {
	for ctx.Err() == nil {
		time.Sleep(relistPause)
		listing, err := List.Ask(ctx, f.Hub, req)
		f.do(ctx, func() {
			switch {
			case ctx.Err() != nil:
			case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err), apierrors.IsNotFound(err):
				f.err = err
			case err != nil:
				f.Missing([]Missing{{Why: "cannot look for new pods: " + err.Error()}})
			default:
				f.Missing(listing.Missing)
				f.update(ctx, listing)
			}
		})
	}
}

// update opens the logs that may have lines which have not been passed on.
func (f *follower) update(ctx context.Context, listing Listing) {
	listed := map[containerID]bool{}
	for _, c := range f.containers(listing) {
		id := containerID{c.source.Cluster, c.podUID, c.Name}
		listed[id] = true
		if f.known[id] == nil {
			f.known[id] = new(followed)
		}
		switch state := f.known[id]; {
		case state.open, state.whole && state.run == c.Restarts && !c.Running:
		case f.open < maxFollowed:
			f.read(ctx, c, state)
		case c.Running:
			f.fail(c, state, errTooMany)
		}
	}
	// A pod that is not listed may only be on a cluster that did not answer.
	if len(listing.Missing) == 0 {
		maps.DeleteFunc(f.known, func(id containerID, _ *followed) bool { return !listed[id] })
	}
}

func (f *follower) read(ctx context.Context, c container, state *followed) {
	options := logOptions{Follow: true, Tail: -1, After: state.last}
	// Only a pod that was there before Follow began has lines to skip.
	if state.last.IsZero() && c.created.Before(f.began) {
		// With no tail, all that has come since is new. The same holds once a run has been read to its end.
		if state.whole || state.opened && f.Tail == 0 {
			options.After = f.began
		} else {
			options.Tail = f.Tail
		}
	}
	state.open, state.opened, state.run = true, true, c.Restarts
	f.open++
	go func() {
		err := readLog(ctx, f.Hub, c.source, options, func(line Line) {
			f.do(ctx, func() {
				if line.Time.After(state.last) {
					state.last = line.Time
				}
				state.failure = ""
				f.Line(line)
			})
		})
		f.do(ctx, func() {
			state.open, state.whole = false, err == nil
			f.open--
			// A pod that has gone is no failure.
			if err != nil && ctx.Err() == nil && !apierrors.IsNotFound(err) {
				f.fail(c, state, err)
			}
		})
	}()
}

func (f *follower) fail(c container, state *followed, err error) {
	if state.failure != err.Error() {
		state.failure = err.Error()
		f.Failed(c.source, err)
	}
}
