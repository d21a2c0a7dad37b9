// Package members is the hub's side of every agent's link. It admits agents,
// publishes each cluster's member stream, and records in the log what agents
// report and when they fall silent.
//
//	service := members.New(members.Options{Bus: b, Runner: r, Keys: keys, Vault: v})
//	err := service.Start(ctx) // before the deciders
//	err = b.Admit(service.Admit)
//	err = service.Run(ctx)
//
// Replicas run side by side. Each hears every agent, and each cluster is served
// by one of them. Nothing breaks while they disagree on which.
package members

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

// Name is the service's name, and the source of its events.
const Name = "members"

// Vault opens secret values. One that it cannot open is absent from the result.
type Vault interface {
	Open(ctx context.Context, refs []events.SealedRef) (map[events.SealedRef]string, error)
}

// Options set up a [Service].
type Options struct {
	Bus    *bus.Bus
	Runner *runner.Runner
	Keys   *pki.Keys
	Vault  Vault
	// Log defaults to slog.Default.
	Log *slog.Logger
	// CertificateLifetime defaults to 30 days.
	CertificateLifetime time.Duration
}

// Service is one replica of the members service.
type Service struct {
	options   Options
	replicas  *replicas
	publisher *publisher
	recorder  *recorder
	// revoked asks for the connections of former agents to be closed.
	revoked wake.Signal

	// mu is taken under the runner's lock, so its holder must not call the runner.
	mu      sync.Mutex
	peers   map[string]*peer
	reports lastReports
	// countsRoom is what the state last said.
	countsRoom bool
	// listened is how long the service has been able to hear agents. Silence is
	// measured on this clock, so that the hub's own absence does not count.
	listened time.Duration
}

// New returns a service that does nothing until it is run.
func New(o Options) *Service {
	if o.Log == nil {
		o.Log = slog.Default()
	}
	if o.CertificateLifetime == 0 {
		o.CertificateLifetime = 30 * 24 * time.Hour
	}
	return &Service{
		options: o, replicas: newReplicas(o.Bus.Log),
		publisher: newPublisher(o.Bus.Fleet, o.Log), recorder: newRecorder(o.Runner),
		revoked: wake.New(), peers: map[string]*peer{}, reports: lastReports{},
	}
}

// Start records that the hub listens again, so that the time it was away does
// not count towards a failover. Call it before the scheduler runs.
func (m *Service) Start(ctx context.Context) error {
	_, err := m.options.Runner.Writer(Name).Write(ctx, func(s *state.State) ([]*events.Event, error) {
		if !clockRuns(s) {
			return nil, nil
		}
		return []*events.Event{{Data: &events.ListeningResumed{}}}, nil
	})
	return err
}

// Run serves agents until the context ends.
func (m *Service) Run(ctx context.Context) error {
	defer m.options.Runner.Observe(m.observe)()
	if err := m.readNotes(ctx); err != nil {
		return err
	}
	leave, err := m.replicas.join()
	if err != nil {
		return fmt.Errorf("meet the other members services: %w", err)
	}
	defer leave()
	requests, err := m.options.Bus.Fleet.Subscribe(wire.Requests, func(msg *nats.Msg) { m.dispatch(ctx, msg) })
	if err != nil {
		return fmt.Errorf("listen to agents: %w", err)
	}
	defer func() { _ = requests.Unsubscribe() }()

	var workers sync.WaitGroup
	for _, work := range []func(context.Context){m.publisher.run, m.recorder.run, m.keepTime, m.dropRevoked} {
		workers.Go(func() { work(ctx) })
	}
	workers.Wait()
	return ctx.Err()
}

// observe follows the fold. It runs under the runner's lock.
func (m *Service) observe(s *state.State, change *state.Change) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trackRoom(s)
	if change == nil {
		for name := range s.Clusters {
			m.track(s, name)
		}
		return
	}
	for _, e := range change.Events {
		if e.Source == Name {
			m.reports.read(e.Seq, e.Note)
		}
	}
	for name := range change.Clusters {
		m.track(s, name)
	}
	parcels := parcels{}
	for name, stream := range change.Streams {
		if p, c := m.peers[name], s.Clusters[name]; p != nil && p.served && !c.Held && c.Concerns[events.ConcernSkew] == "" {
			p.credit = min(p.credit+creditPerRelease*float64(len(stream.Placements)+1), maxEarnedCredit)
			m.publisher.add(s, c, stream, parcels)
		}
	}
}
