package daemon

import (
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// probes answers the kubelet. Neither answer depends on the hub, since an agent
// has work to do without one.
type probes struct {
	server *http.Server
	ready  atomic.Bool
}

func serveProbes(address string) (*probes, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--health-listen: %w", err)
	}
	mux := http.NewServeMux()
	p := &probes{server: &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}}
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !p.ready.Load() {
			http.Error(w, "loading the stored state", http.StatusServiceUnavailable)
		}
	})
	go func() { _ = p.server.Serve(listener) }() // If it fails, so do the probes.
	return p, nil
}

func (p *probes) setReady() { p.ready.Store(true) }

func (p *probes) stop() { _ = p.server.Close() }
