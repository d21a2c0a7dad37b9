// Package prober reads metric gates from Prometheus and records the verdicts in
// the log, where the deciders, which do no I/O, find them.
package prober

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
)

// Name is the source of the prober's events.
const Name = "prober"

const (
	defaultInterval = 10 * time.Second
	// scanEvery is how soon a stage that starts to wait gets its first reading.
	scanEvery = 500 * time.Millisecond
	// maxQueries bounds the queries in flight to one server.
	maxQueries = 8
)

// Source lists the gates on which one service's stages wait.
type Source func(*state.State) []stage.Probe

// Prober reads the gates of its sources. Several replicas can run at once.
type Prober struct {
	Runner  *runner.Runner
	Servers Servers
	Sources []Source
	// Interval is how often a gate is read again. The default is 10 s.
	Interval time.Duration
}

// attempt is the last query for one gate.
type attempt struct {
	sent time.Time
	done chan struct{}
}

func (a *attempt) running() bool {
	select {
	case <-a.done:
		return false
	default:
		return true
	}
}

// Run probes until the context ends.
func (p *Prober) Run(ctx context.Context) error {
	var queries sync.WaitGroup
	defer queries.Wait()
	ticker := time.NewTicker(scanEvery)
	defer ticker.Stop()
	for attempts := map[events.GateRef]*attempt{}; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
			attempts = p.scan(ctx, attempts, &queries)
		}
	}
}

func (p *Prober) probes(s *state.State) (probes []stage.Probe) {
	for _, source := range p.Sources {
		probes = append(probes, source(s)...)
	}
	return probes
}

// scan starts the queries that are due, and returns the attempts still of interest.
func (p *Prober) scan(ctx context.Context, before map[events.GateRef]*attempt, queries *sync.WaitGroup) map[events.GateRef]*attempt {
	var probes []stage.Probe
	p.Runner.Read(func(s *state.State) { probes = p.probes(s) })
	interval := p.Interval
	if interval == 0 {
		interval = defaultInterval
	}
	attempts := make(map[events.GateRef]*attempt, len(probes))
	for _, probe := range probes {
		last := before[probe.Ref]
		if last != nil && (last.running() || time.Since(last.sent) < interval && !last.sent.Before(probe.Since)) {
			attempts[probe.Ref] = last
			continue
		}
		next := &attempt{sent: time.Now(), done: make(chan struct{})}
		attempts[probe.Ref] = next
		queries.Go(func() {
			defer close(next.done)
			if err := p.probe(ctx, probe, next.sent); err != nil && ctx.Err() == nil {
				slog.Error("cannot record a metric", "owner", probe.Ref.Owner, "gate", probe.Ref.Gate, "err", err)
			}
		})
	}
	return attempts
}

func (p *Prober) probe(ctx context.Context, probe stage.Probe, sent time.Time) error {
	verdict, message := p.Servers.Measure(ctx, probe.Gate)
	if ctx.Err() != nil || verdict == probe.Last && !probe.Owed {
		return ctx.Err()
	}
	_, err := p.Runner.Writer(Name).Write(ctx, func(s *state.State) ([]*events.Event, error) {
		// The stage may have moved on, or another replica may have said the same.
		wanted := slices.ContainsFunc(p.probes(s), func(now stage.Probe) bool {
			return now.Ref == probe.Ref && !sent.Before(now.Since) && (now.Owed || now.Last != verdict)
		})
		if !wanted {
			return nil, nil
		}
		measured := &events.MetricMeasured{GateRef: probe.Ref, Verdict: verdict, Message: message, Placement: probe.Placement}
		return []*events.Event{{Subject: string(probe.Ref.Owner), Time: sent.UTC().Round(0), Data: measured}}, nil
	})
	return err
}
