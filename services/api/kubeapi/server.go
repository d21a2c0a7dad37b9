// Package kubeapi is a Kubernetes API server that runs inside a process, over
// storage that the caller supplies. It serves the built-in kinds and CRDs with
// discovery, OpenAPI, tables and server-side apply, and is inert: it runs no
// workload, calls no webhook and adds no defaults to built-in kinds.
//
// The hub gives [New] a [Backend] on its log. [StartMember] runs one in memory,
// as a stand-in for a member cluster.
package kubeapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc/test/bufconn"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	listers "k8s.io/apiextensions-apiserver/pkg/client/listers/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	requestmetrics "k8s.io/apiserver/pkg/endpoints/metrics"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/server/routes"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/metrics/legacyregistry"
)

// MaxRequestBytes bounds a request's body. It leaves room for a large object
// together with the copy in its last-applied annotation.
const MaxRequestBytes = 16 << 20

// Config describes a server. The first five fields are required.
type Config struct {
	Listener      net.Listener
	TLS           *tls.Config
	Backend       Backend
	Authenticator authenticator.Request
	Authorizer    authorizer.UnconditionalAuthorizer

	// CRDs are always served, and cannot be changed or deleted. The server takes them over.
	CRDs []*CRD
	// Admission runs after the server's own checks.
	Admission admission.Interface
	// Handlers serve further paths; one that ends in a slash is a prefix. Their
	// requests are authenticated, but neither authorized nor timed out.
	Handlers map[string]http.Handler
	// Guard, if set, goes around all that is served on the listener, outside authentication.
	Guard func(http.Handler) http.Handler
	// Wrap, if set, goes around the API's handlers, inside authorization.
	Wrap func(http.Handler) http.Handler
	// Ready is a further check for /readyz.
	Ready func(context.Context) error
	// Alive is a further check for /livez, /healthz and /readyz.
	Alive func(context.Context) error
	// Metrics is served on /metrics beside Kubernetes' own.
	Metrics prometheus.Gatherer
	// Version is the Kubernetes version to report. The default is that of the libraries.
	Version string
}

// Server is an embedded Kubernetes API server.
type Server struct {
	config      Config
	generic     *genericserver.GenericAPIServer
	definitions *definitions
	crds        listers.CustomResourceDefinitionLister
	loopback    *bufconn.Listener
	started     chan struct{}
	door        door
}

// New builds a server. It reads nothing from the backend before Run.
func New(config Config) (*Server, error) {
	quietLibraries()
	defs, err := newDefinitions(config.Backend, config.CRDs)
	if err != nil {
		return nil, err
	}
	s := &Server{config: config, definitions: defs, loopback: bufconn.Listen(64 << 10), started: make(chan struct{})}
	defs.await = s.AwaitCRD

	generic := s.genericConfig()
	extension, err := (&extensions.Config{
		GenericConfig: generic,
		ExtraConfig: extensions.ExtraConfig{
			CRDRESTOptionsGetter: customOptions(config.Backend, defs),
			MasterCount:          1,
			ServiceResolver:      webhook.NewDefaultServiceResolver(),
		},
	}).Complete().New(genericserver.NewEmptyDelegate())
	if err != nil {
		return nil, fmt.Errorf("build the API server: %w", err)
	}
	s.generic = extension.GenericAPIServer
	s.crds = extension.Informers.Apiextensions().V1().CustomResourceDefinitions().Lister()
	if err := s.installBuiltins(); err != nil {
		return nil, fmt.Errorf("install the built-in kinds: %w", err)
	}
	s.installRootDiscovery()
	s.installHandlers()
	s.generic.PrepareRun()
	generic.OpenAPIV3Config.Definitions = nil // These take megabytes, and a builder makes its own.
	s.generic.Handler.NonGoRestfulMux.HandlePrefix("/openapi/", &specs{
		builtIn: s.generic.Handler.GoRestfulContainer, crds: s.crds, built: map[string]builtSpec{},
		config: routes.OpenAPI{Config: generic.OpenAPIConfig, V3Config: generic.OpenAPIV3Config},
	})
	return s, nil
}

func (s *Server) genericConfig() *genericserver.RecommendedConfig {
	c := genericserver.NewRecommendedConfig(extensions.Codecs)
	c.ExternalAddress = s.config.Listener.Addr().String()
	c.EffectiveVersion = newVersion(s.config.Version)
	c.MergedResourceConfig = extensions.DefaultAPIResourceConfigSource()
	c.RESTOptionsGetter = typedOptions(s.definitions, CRDKind, extensions.Codecs.LegacyCodec(apiextensionsv1.SchemeGroupVersion))
	c.OpenAPIConfig, c.OpenAPIV3Config = openAPIConfigs()
	c.SkipOpenAPIInstallation = true
	c.MaxRequestBodyBytes, c.JSONPatchMaxCopyBytes = MaxRequestBytes, MaxRequestBytes
	c.EnableProfiling, c.EnableMetrics = false, false
	// This hook exits the process if the server is stopped while it starts.
	c.DisabledPostStartHooks.Insert("crd-informer-synced")

	c.LoopbackClientConfig = &rest.Config{
		Host: "http://localhost", QPS: -1,
		Dial: func(ctx context.Context, _, _ string) (net.Conn, error) { return s.loopback.DialContext(ctx) },
	}
	c.Authentication.Authenticator = authenticator.RequestFunc(s.authenticate)
	c.Authorization.Authorizer = authorizer.AuthorizerFunc(s.authorize)
	c.AdmissionControl = guard{s}
	if s.config.Admission != nil {
		c.AdmissionControl = admission.NewChainHandler(guard{s}, s.config.Admission)
	}
	c.LongRunningFunc = func(r *http.Request, info *request.RequestInfo) bool {
		return info.Verb == "watch" || s.isExtra(r.URL.Path) || inProcess(r.Context())
	}
	c.BuildHandlerChainFunc = func(h http.Handler, c *genericserver.Config) http.Handler {
		if s.config.Wrap != nil {
			h = s.config.Wrap(h)
		}
		return genericserver.DefaultBuildHandlerChain(h, c)
	}
	c.AddReadyzChecks(healthz.NamedCheck("leaving", s.door.ready))
	if s.config.Alive != nil {
		c.AddHealthChecks(healthz.NamedCheck("storage", func(r *http.Request) error { return s.config.Alive(r.Context()) }))
	}
	if s.config.Ready != nil {
		c.AddReadyzChecks(healthz.NamedCheck("service", func(r *http.Request) error { return s.config.Ready(r.Context()) }))
	}
	return c
}

func (s *Server) installHandlers() {
	mux := s.generic.Handler.NonGoRestfulMux
	requestmetrics.Register()
	gatherers := prometheus.Gatherers{legacyregistry.DefaultGatherer}
	if s.config.Metrics != nil {
		gatherers = append(gatherers, s.config.Metrics)
	}
	// Both may hold the Go runtime's metrics; the duplicates are left out.
	mux.Handle("/metrics", promhttp.HandlerFor(gatherers, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}))
	for pattern, handler := range s.config.Handlers {
		if strings.HasSuffix(pattern, "/") {
			mux.HandlePrefix(pattern, handler)
		} else {
			mux.Handle(pattern, handler)
		}
	}
}

// Started closes once every kind is served and the listener is read.
func (s *Server) Started() <-chan struct{} { return s.started }

// Run serves until ctx ends, and closes the listener.
func (s *Server) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	inner := httpServer(withCaller(ctx, loopbackUser), s.generic.Handler)
	var handler http.Handler = s.generic.Handler
	if s.config.Guard != nil {
		handler = s.config.Guard(handler)
	}
	outer := s.door.open(ctx, dropStalledStreams(handler))
	outer.TLSConfig = s.config.TLS.Clone()
	outer.TLSConfig.MinVersion = max(outer.TLSConfig.MinVersion, tls.VersionTLS12)
	defer func() {
		cancel()
		// Nothing is left to do about a connection that fails to close.
		_, _, _ = outer.Close(), inner.Close(), s.config.Listener.Close()
		s.generic.Destroy()
	}()

	failed := make(chan error, 2)
	go func() { failed <- inner.Serve(s.loopback) }()
	s.generic.RunPostStartHooks(ctx)
	if wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, s.hooksDone) != nil {
		return nil // stopped while starting
	}
	go func() {
		// After Drain, the server's other work goes on until ctx ends.
		if err := outer.ServeTLS(impatientListener{s.config.Listener}, "", ""); !errors.Is(err, http.ErrServerClosed) {
			failed <- err
		}
	}()
	close(s.started)
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return fmt.Errorf("serve the API: %w", err)
	}
}

// hooksDone reports whether the stored CRDs have been read and are in discovery.
func (s *Server) hooksDone(ctx context.Context) (bool, error) {
	_, err := s.Do(ctx, loopbackUser, Request{Method: http.MethodGet, Path: "/livez"})
	return err == nil, nil
}

func httpServer(ctx context.Context, h http.Handler) *http.Server {
	return &http.Server{
		Handler:           h,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       90 * time.Second,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
}
