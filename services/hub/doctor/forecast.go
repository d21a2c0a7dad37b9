package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
)

const (
	sampleEvery = time.Minute
	// rateWindow is the stretch that the present rate is taken over. A whole day evens out the working hours.
	rateWindow = 24 * time.Hour
	// trustedAfter is how long a rate must have been measured to be warned of.
	trustedAfter = 10 * time.Minute
	fullSoon     = 14 * 24 * time.Hour
	// farOff is as far as a forecast goes.
	farOff = 10 * 365 * 24 * time.Hour
)

// sample is a server's free space at one time.
type sample struct {
	at   time.Time
	free uint64
}

// trends holds the samples of the last rateWindow, by server.
type trends struct {
	mu      sync.Mutex
	samples map[string][]sample
}

// forecast says how a server's disk is filling, by whatever writes to it.
type forecast struct {
	// over is how long the rate was measured for.
	over time.Duration
	// lost is how far the free space fell in that time.
	lost uint64
	// perDay is 0 if the free space has not fallen, and full is then farOff.
	perDay float64
	full   time.Duration
}

// WatchDisks samples the servers' free space until ctx ends.
func (m *Monitor) WatchDisks(ctx context.Context) error {
	for {
		asking, cancel := context.WithTimeout(ctx, askTimeout)
		storage, _, _ := m.bus.Storage(asking) // A server that does not answer gets no sample.
		cancel()
		m.trends.add(time.Now(), storage)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(sampleEvery):
		}
	}
}

func (t *trends) add(now time.Time, storage []bus.Storage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.samples == nil {
		t.samples = map[string][]sample{}
	}
	for _, s := range storage {
		recent := slices.DeleteFunc(t.samples[s.Server], func(old sample) bool { return now.Sub(old.at) > rateWindow })
		t.samples[s.Server] = append(recent, sample{now, s.Free})
	}
}

// forecasts measures each server's rate from when it had the most room. Space that
// was added or freed earlier in the day then does not hide how fast it is filling.
func (t *trends) forecasts(now time.Time, storage []bus.Storage) map[string]forecast {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := map[string]forecast{}
	for _, s := range storage {
		var from sample
		for i, old := range t.samples[s.Server] {
			if i == 0 || old.free > from.free && now.Sub(old.at) >= trustedAfter {
				from = old
			}
		}
		if from.at.IsZero() || !now.After(from.at) {
			continue
		}
		f := forecast{over: now.Sub(from.at), full: farOff}
		if from.free > s.Free {
			f.lost = from.free - s.Free
			f.perDay = float64(f.lost) / f.over.Hours() * 24
			f.full = time.Duration(min(float64(s.Free)/f.perDay*24, farOff.Hours()) * float64(time.Hour))
		}
		all[s.Server] = f
	}
	return all
}

// trustedFull is full, or farOff while the rate is too new to go by.
func (f forecast) trustedFull() time.Duration {
	if f.over < trustedAfter {
		return farOff
	}
	return f.full
}

// String continues a sentence about the server.
func (f forecast) String() string {
	switch {
	case f.over == 0:
		return ""
	case f.full >= farOff:
		return fmt.Sprintf("; at the rate of the last %s it will not be full within %s", roughly(f.over), roughly(farOff))
	}
	return fmt.Sprintf("; at the rate of the last %s, %.0f MiB a day, it will be full in %s", roughly(f.over), f.perDay/(1<<20), roughly(f.full))
}

func roughly(d time.Duration) string {
	for _, unit := range []struct {
		name string
		size time.Duration
	}{{"year", 365 * 24 * time.Hour}, {"day", 24 * time.Hour}, {"hour", time.Hour}, {"minute", time.Minute}} {
		if d >= 2*unit.size {
			return prose.Count(int(d.Round(unit.size)/unit.size), unit.name)
		}
	}
	return prose.Count(max(int(d.Seconds()), 1), "second")
}
