// Package api is the hub's front door. It serves the Kubernetes API from the
// fold, turns users' writes into events, and carries out the batches that are
// published on the bus.
//
// Every write, single or batched, passes through Kubernetes' own handlers into
// a transaction, which the committer checks against the state and appends.
package api

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/api/users"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/sim"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

// The first sweep of the vault comes early, so that a hub that restarts often has one.
const firstSweep, sweepInterval = time.Minute, 10 * time.Minute

// Config describes the service. The first seven fields are required.
type Config struct {
	// Runner must have started.
	Runner     *runner.Runner
	Vault      *vault.Vault
	Bus        *bus.Bus
	Listener   net.Listener
	TLS        *tls.Config
	Gate       *users.Gate
	Authorizer authorizer.Authorizer

	// Deciders are those that a plan runs.
	Deciders []decide.Decider
	// Settle runs a plan's simulation with the services that are not deciders. Without it, bundles are not planned.
	Settle func(context.Context, *sim.Sim, vault.Values) error
	// Authenticators are tried after the client's certificate.
	Authenticators []authenticator.Request
	// Admission runs after the service's own.
	Admission admission.Interface
	// Past answers queries about an earlier state.
	Past func(ctx context.Context, at string) (*state.State, error)
	// Routes are served beside the Kubernetes API, queries and plans.
	Routes []rpc.Route
	// Ready is a further check for /readyz.
	Ready func(context.Context) error
	// Alive is a further check for /livez.
	Alive func(context.Context) error
	// KubernetesVersion, if set, is reported in place of the oldest member's.
	KubernetesVersion *utilversion.Version
	// Metrics is served on /metrics.
	Metrics prometheus.Gatherer
}

// Service is the api service.
type Service struct {
	config    Config
	server    *kubeapi.Server
	backend   *backend
	latest    *latestBackend
	unchanged unchanged
	started   chan struct{}
	// draining asks servePublished to take no more events, and drained says that it has answered all.
	draining, drained chan struct{}
}

// New builds the service.
func New(config Config) (*Service, error) {
	s := &Service{config: config, backend: newBackend(config.Runner, config.Vault), started: make(chan struct{})}
	s.draining, s.drained = make(chan struct{}), make(chan struct{})
	s.latest = newLatestBackend(s.backend, config.Bus)
	var admit admission.Interface = rules{s}
	if config.Admission != nil {
		admit = admission.NewChainHandler(admit, config.Admission)
	}
	routes := append([]rpc.Route{planRoute(s, config.Deciders), rpc.Queries(config.Runner, config.Past), rpc.DryRunRoute(config.Runner, config.Authorizer)}, config.Routes...)
	handlers := rpc.Handlers(config.Authorizer, routes...)
	handlers[events.CredentialPath] = config.Bus.Credentials(config.Authorizer)
	config.TLS.ClientAuth = tls.RequestClientCert

	var err error
	s.unchanged.replicas = config.Bus.Replicas
	if s.unchanged.js, err = jetstream.New(config.Bus.Log); err != nil {
		return nil, err
	}
	if s.backend.lastHeard, err = config.Bus.WatchHeartbeats(); err != nil {
		return nil, err
	}
	s.server, err = kubeapi.New(kubeapi.Config{
		Listener:      s.backend.commands.listen(config.Listener),
		TLS:           config.TLS,
		Backend:       routedBackend{s.backend, s.latest},
		Authenticator: config.Gate.Authenticator(config.Authenticators...),
		Guard:         config.Gate.Guard,
		Authorizer:    config.Authorizer,
		CRDs:          schemas.CRDs(),
		Admission:     admit,
		Handlers:      handlers,
		Wrap:          func(next http.Handler) http.Handler { return limitStreams(s.wrap(next)) },
		Ready:         s.ready,
		Alive:         config.Alive,
		Metrics:       config.Metrics,
	})
	if err != nil {
		return nil, err
	}
	s.backend.userDefinition, s.backend.stageHelmHooks = s.server.UserDefinition, s.stageHelmHooks
	s.backend.markTenantWritten = s.markTenantWritten
	return s, nil
}

// Started closes once the API is served and published events are taken.
func (s *Service) Started() <-chan struct{} { return s.started }

// Run serves until ctx ends, and closes the listener.
func (s *Service) Run(ctx context.Context) error {
	defer s.config.Runner.Observe(s.latest.watchFold)()
	defer s.config.Runner.Observe(s.backend.observe)()
	tasks, running := errgroup.WithContext(ctx)
	tasks.Go(func() error { return s.backend.committer.run(running) })
	tasks.Go(func() error { return s.latest.run(running) })
	tasks.Go(func() error { return s.followFleet(running) })
	tasks.Go(func() error { return s.server.Run(running) })
	tasks.Go(func() error { return s.servePublished(running) })
	tasks.Go(func() error { return s.eraseSecrets(running) })
	if err := tasks.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// prepare returns once requests can be served.
func (s *Service) prepare(ctx context.Context) error {
	// Some clients know a cluster by the UID of its kube-system.
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem} {
		if err := s.server.EnsureNamespace(ctx, name); err != nil {
			return err
		}
	}
	select {
	case <-s.server.Started():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Service) ready(ctx context.Context) error {
	select {
	case <-s.started:
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := s.config.Bus.Ready(); err != nil {
		return err
	}
	if err := s.config.Runner.Sync(ctx); err != nil || s.config.Ready == nil {
		return err
	}
	return s.config.Ready(ctx)
}

func (s *Service) eraseSecrets(ctx context.Context) error {
	for wait := firstSweep; ; wait = sweepInterval {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
			if err := s.sweep(ctx, time.Now()); err != nil && ctx.Err() == nil {
				slog.Warn("cannot erase unused secret values; will try again", "err", err)
			}
		}
	}
}

func (s *Service) sweep(ctx context.Context, now time.Time) (err error) {
	var needed map[events.SealedRef]bool
	if err := s.config.Runner.View(ctx, func(st *state.State) { needed, err = vault.Needed(st) }); err != nil {
		return err
	}
	if err != nil {
		return err
	}
	return s.config.Vault.Sweep(ctx, needed, now)
}
