package kubeapi

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"sync/atomic"
)

// door is the server's side towards clients, which it can close without failing a request.
type door struct {
	server     *http.Server
	leaving    atomic.Bool
	endStreams context.CancelFunc
}

// open returns the HTTP server for the listener.
func (d *door) open(ctx context.Context, next http.Handler) *http.Server {
	streams, endStreams := context.WithCancel(ctx)
	d.endStreams = endStreams
	d.server = httpServer(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if d.leaving.Load() {
			// The client's next request makes a new connection, to another replica.
			// Over HTTP/2, Go sends this as GOAWAY.
			w.Header().Set("Connection", "close")
		}
		if isStream(r) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(streams, cancel)()
			r = r.WithContext(ctx)
		}
		next.ServeHTTP(w, r)
	}))
	return d.server
}

// isStream reports whether a request never ends by itself. Its client expects to be cut off, and resumes.
func isStream(r *http.Request) bool {
	query := r.URL.Query()
	watch, _ := strconv.ParseBool(query.Get("watch"))
	follow, _ := strconv.ParseBool(query.Get("follow"))
	return watch || follow
}

func (d *door) ready(*http.Request) error {
	if d.leaving.Load() {
		return errors.New("the server is about to stop")
	}
	return nil
}

// Leave fails /readyz and sends clients elsewhere. Every request is still served.
func (s *Server) Leave() { s.door.leaving.Store(true) }

// Drain closes the listener, ends the watches, and waits for the other requests
// until ctx ends. Call it only after Started.
func (s *Server) Drain(ctx context.Context) error {
	s.door.endStreams()
	return s.door.server.Shutdown(ctx)
}
