package runner

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/version"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

const (
	// announcer is the source of what processes say about themselves.
	announcer = "hub"
	// retireTimeout bounds how long a stopping process tries to say so.
	retireTimeout = 2 * time.Second
)

// Announce keeps this process's release on record until the context ends, so
// that the feature level is never raised past it. The name must differ from
// that of every other process; alone says that there is none. Call it after Start.
func (r *Runner) Announce(ctx context.Context, name string, services []string, alone bool) error {
	self := &events.ProcessAnnounced{Process: name, Services: services, Level: version.Level, Alone: alone}
	missing := wake.New()
	stop := r.Observe(func(s *state.State, change *state.Change) {
		if change == nil {
			warnOfSkew(s, self)
		}
		if _, known := s.Features.Processes[name]; change == nil || !known {
			missing.Send()
		}
	})
	for retry := (time.Time{}); ; {
		wait(ctx, missing, retry)
		if ctx.Err() != nil {
			break
		}
		retry = time.Time{}
		if err := r.say(ctx, self, func(s *state.State) bool { return !announced(s, self) }); err != nil && ctx.Err() == nil {
			slog.Error("cannot announce this process", "err", err)
			retry = time.Now().Add(errorPause)
		}
	}
	stop()
	if !alone {
		last, cancel := context.WithTimeout(context.WithoutCancel(ctx), retireTimeout)
		defer cancel()
		// If this fails, the process stays listed like one that crashed.
		_ = r.say(last, &events.ProcessRetired{Process: name}, func(*state.State) bool { return true })
	}
	return ctx.Err()
}

func (r *Runner) say(ctx context.Context, data events.Data, needed func(*state.State) bool) error {
	_, err := r.Writer(announcer).Write(ctx, func(s *state.State) ([]*events.Event, error) {
		if !needed(s) {
			return nil, nil
		}
		return []*events.Event{{Data: data}}, nil
	})
	return err
}

func announced(s *state.State, self *events.ProcessAnnounced) bool {
	p, known := s.Features.Processes[self.Process]
	return known && p.Release == version.Release && p.Level == self.Level && slices.Equal(p.Services, self.Services) &&
		(!self.Alone || len(s.Features.Processes) == 1)
}

// warnOfSkew only warns, since the other process may have crashed long ago.
func warnOfSkew(s *state.State, self *events.ProcessAnnounced) {
	for name, other := range s.Features.Processes {
		if !self.Alone && name != self.Process && !version.Compatible(other.Release, version.Release) {
			slog.Warn("another hub process is too many releases away; see pennant version", "process", name, "release", other.Release)
		}
	}
}
