package daemon

import (
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/pennant-fleet/pennant/services/agent/link"
)

// probes answers the kubelet. An agent is ready once it has joined, so that an
// install that cannot reach the hub fails. From then on neither answer depends
// on the hub, since an agent has work to do without one.
type probes struct {
	server *http.Server
	link   atomic.Pointer[link.Link]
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
		switch hub := p.link.Load(); {
		case hub == nil:
			http.Error(w, "loading the stored state", http.StatusServiceUnavailable)
		case !hub.Joined():
			http.Error(w, "has not joined the hub yet; the agent's output says why", http.StatusServiceUnavailable)
		}
	})
	go func() { _ = p.server.Serve(listener) }() // If it fails, so do the probes.
	return p, nil
}

func (p *probes) stop() { _ = p.server.Close() }
