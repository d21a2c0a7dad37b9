package kubeapi

import (
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/apiserver/pkg/endpoints/responsewriter"
)

// stallTimeout is how long a client may leave its answer unread before it is
// dropped. Until then the server holds what it was about to send. Tests shorten it.
var stallTimeout = 30 * time.Second

// stallPiece is how much a client must read in that time.
const stallPiece = 64 << 10

// stallGuard calls drop if a write blocks for stallTimeout.
type stallGuard struct {
	timer *time.Timer
	// mu keeps drop from running once the write has returned.
	mu      sync.Mutex
	writing bool
}

func newStallGuard(drop func()) *stallGuard {
	g := &stallGuard{}
	g.timer = time.AfterFunc(stallTimeout, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.writing {
			drop()
		}
	})
	g.timer.Stop()
	return g
}

func (g *stallGuard) watch(writing bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.writing = writing
	if writing {
		g.timer.Reset(stallTimeout)
	} else {
		g.timer.Stop()
	}
}

// impatientListener closes connections whose peer has stopped reading.
type impatientListener struct{ net.Listener }

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &impatientConn{conn, newStallGuard(func() { _ = conn.Close() })}, nil // The blocked write reports it.
}

type impatientConn struct {
	net.Conn
	guard *stallGuard
}

// Write gets one TLS record at a time, which is smaller than stallPiece.
func (c *impatientConn) Write(p []byte) (int, error) {
	c.guard.watch(true)
	defer c.guard.watch(false)
	return c.Conn.Write(p)
}

// dropStalledStreams does the same for HTTP/2, where a client can stop reading
// one answer while its connection goes on.
func dropStalledStreams(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 {
			control := http.NewResponseController(w)
			// A deadline in the past resets the stream, and the blocked write reports it.
			guard := newStallGuard(func() { _ = control.SetWriteDeadline(time.Unix(1, 0)) })
			w = responsewriter.WrapForHTTP1Or2(&impatientStream{w, control, guard})
		}
		next.ServeHTTP(w, r)
	})
}

type impatientStream struct {
	http.ResponseWriter
	control *http.ResponseController
	guard   *stallGuard
}

func (s *impatientStream) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s *impatientStream) Write(p []byte) (written int, _ error) {
	defer s.guard.watch(false)
	for piece := range slices.Chunk(p, stallPiece) {
		s.guard.watch(true)
		n, err := s.ResponseWriter.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (s *impatientStream) Flush() {
	s.guard.watch(true)
	defer s.guard.watch(false)
	_ = s.control.Flush() // The next write fails too.
}
