package hub

import (
	"cmp"
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"time"

	"k8s.io/apiserver/pkg/admission"

	"github.com/pennant-fleet/pennant/services/api"
	"github.com/pennant-fleet/pennant/services/api/audit"
	"github.com/pennant-fleet/pennant/services/api/bundles"
	"github.com/pennant-fleet/pennant/services/hub/backup"
	"github.com/pennant-fleet/pennant/services/hub/deciders"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

// serve starts the listener: the API, or only the health endpoints.
func (h *Hub) serve(ctx context.Context) error {
	serving, err := h.keys.ServerTLS(h.options.Hosts...)
	if err != nil {
		return err
	}
	if !h.options.runs(runner.API) {
		h.spawn(ctx, "health endpoints", func(ctx context.Context) error { return h.serveProbes(ctx, serving) })
		return nil
	}
	service, err := h.newAPI(ctx, serving)
	if err != nil {
		return err
	}
	h.api = service
	h.spawn(ctx, runner.API, service.Run)
	select {
	case <-service.Started():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (h *Hub) newAPI(ctx context.Context, serving *tls.Config) (*api.Service, error) {
	authenticators, err := h.options.OIDC.Authenticators(ctx)
	if err != nil {
		return nil, err
	}
	authz, past := h.policy.Authorizer(), audit.NewPast(h.Runner.Log, h.checkpoints.At)
	return api.New(api.Config{
		Runner: h.Runner, Vault: h.vault, Bus: h.Bus, Listener: h.listener,
		TLS: serving, Gate: h.gate,
		Authenticators: authenticators, Authorizer: authz, Settle: h.source.Settle,
		Admission: admission.NewChainHandler(h.policy.Admission(), bundles.Admission{Hub: bundles.Hub(authz, h.Runner.Read), Read: h.Runner.Read}),
		Alive:     h.alive, Past: past.At, Metrics: h.monitor.Metrics(), Deciders: deciders.All(),
		KubernetesVersion: h.options.kubernetesVersion(),
		Routes: append([]rpc.Route{
			audit.LogRoute(h.Runner, authz), past.Route(), backup.Route(h.Runner, h.vault, h.keys, h.Scrubber.BeforeBackup),
			audit.OriginRoute(h.Runner.Log), h.compactor().Route(),
			h.monitor.Route(), h.rotation.Route(),
			h.gate.IssueRoute(), h.gate.RenewRoute(), h.gate.RevokeRoute(authz),
		}, h.startInspection(ctx)...),
	})
}

func (h *Hub) serveProbes(ctx context.Context, serving *tls.Config) error {
	mux := http.NewServeMux()
	probe := func(check func(context.Context) error) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if err := check(r.Context()); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
			_, _ = w.Write([]byte("ok")) // only a client that has gone makes it fail
		}
	}
	mux.Handle("/livez", probe(h.alive))
	mux.Handle("/healthz", probe(h.alive))
	mux.Handle("/readyz", probe(func(ctx context.Context) error {
		if err := cmp.Or(h.Bus.Ready(), h.alive(ctx)); err != nil {
			return err
		}
		return h.Runner.Sync(ctx)
	}))
	server := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second,
		TLSConfig: serving,
		ErrorLog:  slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // ServeTLS reports it
	return server.ServeTLS(h.listener, "", "")
}
