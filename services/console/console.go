// Package console serves a web page that shows the fleet, to one browser on the
// user's own machine and with the user's own credentials.
//
// Pages are rendered on the server from the queries that the CLI uses. A small
// script fetches the page again when a server-sent event says that the log has grown.
//
//	server, err := console.Start(ctx, config, console.Options{})
//	fmt.Println(server.Link)
//	err = server.Wait()
package console

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/audit"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

//go:embed templates static
var files embed.FS

// Options vary a console. The zero value is ready for use.
type Options struct {
	// Listen is a loopback HOST:PORT. It defaults to a free port on 127.0.0.1.
	Listen string
	// Namespace keeps the console to one namespace's placements.
	Namespace string
}

// Server is a running console.
type Server struct {
	// Link opens the console. It admits one browser.
	Link string
	done chan error
}

// Start checks that the hub answers, and serves the console until ctx ends.
func Start(ctx context.Context, config *rest.Config, o Options) (*Server, error) {
	hub, err := rpc.NewClient(config)
	if err != nil {
		return nil, err
	}
	log, err := events.NewClient(config)
	if err != nil {
		return nil, err
	}
	objects, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	if _, err := queries.Head.Ask(ctx, hub, struct{}{}); err != nil {
		return nil, err
	}
	listener, err := listen(cmp.Or(o.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, err
	}
	c := &console{hub: hub, log: log, objects: objects, namespace: o.Namespace}
	door := newGate(c.routes())
	// client-go would log each request that a browser abandons.
	quiet := klog.NewContext(ctx, klog.Logger{})
	web := &http.Server{Handler: door, ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return quiet }}
	s := &Server{Link: "http://" + listener.Addr().String() + door.entry(), done: make(chan error, 1)}
	context.AfterFunc(ctx, func() { _ = web.Close() }) // Serve reports how it ended.
	go func() { s.done <- web.Serve(listener) }()
	return s, nil
}

// Wait returns when the console has stopped. Call it once.
func (s *Server) Wait() error {
	if err := <-s.done; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func listen(address string) (net.Listener, error) {
	if host, _, err := net.SplitHostPort(address); err != nil || !loopback(host) {
		return nil, fmt.Errorf("the console acts with your credentials, so it listens only on a loopback HOST:PORT, not %q; from another machine, use ssh -L", address)
	}
	return net.Listen("tcp", address)
}

// console holds what the pages are made from.
type console struct {
	hub       *rpc.Client
	log       audit.Replayer
	objects   dynamic.Interface
	namespace string
}

func (c *console) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /fleet", view(c, "fleet", loadFleet))
	mux.Handle("GET /placement", view(c, "placement", loadPlacement))
	mux.Handle("GET /cluster", view(c, "cluster", loadCluster))
	mux.Handle("GET /target", view(c, "target", loadTarget))
	mux.Handle("GET /pods", view(c, "pods", loadPods))
	mux.Handle("GET /bundles", view(c, "bundles", loadBundles))
	mux.Handle("GET /bundle", view(c, "bundle", loadBundle))
	mux.Handle("GET /held", view(c, "held", loadHeld))
	mux.Handle("GET /kept", view(c, "kept", loadKeptPage))
	mux.Handle("GET /rollouts", view(c, "rollouts", loadRollouts))
	mux.Handle("GET /upgrades", view(c, "upgrades", loadUpgrades))
	mux.Handle("GET /drift", view(c, "drift", loadDrift))
	mux.Handle("GET /history", view(c, "history", loadHistory))
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	mux.HandleFunc("GET /live", c.live)
	mux.HandleFunc("POST /act", c.act)
	return mux
}
