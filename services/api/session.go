package api

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	selectorfacts "github.com/pennant-fleet/pennant/services/selector/facts"
	"github.com/pennant-fleet/pennant/services/selector/sessions"
)

const (
	// kubectlHeader has one value in all the requests of one kubectl command.
	kubectlHeader = "Kubectl-Session"
	// quiet is how long a client may do nothing new before its session ends.
	quiet = 2 * time.Second
	// keepAlive is how often the log hears of a session that changes nothing.
	keepAlive = sessions.Silence / 3
	// maxRemembered bounds the requests that a session remembers.
	maxRemembered = 50_000
)

// commands follows the kubectl and Helm commands that are writing to this replica,
// and tells the log when each has ended. A command's session opens with kubectl's
// first write, or when Helm stores a pending release. It ends when the connection
// closes, when Helm stores the outcome, or when the client has gone quiet. Asking
// the same again, as a client does while it waits, counts as quiet.
type commands struct {
	runner *runner.Runner

	mu sync.Mutex
	// open holds the sessions by their connection's address and kubectl's header.
	open map[string]map[string]*session
}

// client is where a request comes from. The zero value is inside the process.
type client struct{ address, header string }

func clientOf(r *http.Request) client { return client{r.RemoteAddr, r.Header.Get(kubectlHeader)} }

type session struct {
	id    string
	asked map[string]bool
	// busy counts the new requests in flight. The timer runs while there is none.
	busy  int
	timer *time.Timer
	// logged is when the log last heard of the session.
	logged time.Time
}

// serve notes a request, and returns a function to call once it is answered.
func (c *commands) serve(r *http.Request, verb string) (done func()) {
	from := clientOf(r)
	c.mu.Lock()
	defer c.mu.Unlock()
	if from.header != "" && r.Method != http.MethodGet {
		c.begin(from)
	}
	s, request := c.open[from.address][from.header], r.Method+" "+r.URL.Path
	// Creations share one path, and each is of another object.
	if s == nil || verb == "watch" || s.asked[request] && verb != "create" || len(s.asked) >= maxRemembered {
		return func() {}
	}
	s.asked[request] = true
	s.busy++
	s.timer.Stop()
	if time.Since(s.logged) > keepAlive {
		s.logged = time.Now()
		go c.tell(s.id, &events.SessionContinued{SessionRef: events.SessionRef{Session: s.id}})
	}
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		s.busy--
		if s.busy == 0 {
			s.timer.Reset(quiet)
		}
	}
}

// begin opens a client's session unless it has one. The caller holds the lock.
func (c *commands) begin(from client) {
	open := c.open[from.address]
	if open[from.header] != nil {
		return
	}
	s := &session{id: strings.ToLower(rand.Text()[:10]), asked: map[string]bool{}, logged: time.Now()}
	s.timer = time.AfterFunc(quiet, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.open[from.address][from.header] == s {
			c.end(from)
		}
	})
	state.Put(&open, from.header, s)
	state.Put(&c.open, from.address, open)
}

// end closes a client's session if it has one. The caller holds the lock.
func (c *commands) end(from client) {
	s := c.open[from.address][from.header]
	if s == nil {
		return
	}
	s.timer.Stop()
	delete(c.open[from.address], from.header)
	if len(c.open[from.address]) == 0 {
		delete(c.open, from.address)
	}
	go c.tell(s.id, &events.SessionEnded{SessionRef: events.SessionRef{Session: s.id}})
}

// write returns the id of the session that a write of an object with these labels
// belongs to, or "". Call done once the write is in the log.
func (c *commands) write(from client, labels map[string]string) (id string, done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	done = func() {}
	// Helm stores its release as pending before it writes any object, and stores the
	// outcome after the last. Its header is empty, also when another tool embeds it.
	if status := labels["status"]; labels["owner"] == "helm" && from.address != "" && from.header == "" {
		if strings.HasPrefix(status, "pending-") || status == "uninstalling" {
			c.begin(from)
		} else if status == "deployed" || status == "failed" {
			// This write may still take hooks back, which must not have gone out by then.
			done = func() {
				c.mu.Lock()
				defer c.mu.Unlock()
				c.end(from)
			}
		}
	}
	s := c.open[from.address][from.header]
	if s == nil {
		return "", done
	}
	s.logged = time.Now()
	return s.id, done
}

// tell appends news of a session that holds a placement. If that fails, the
// deciders stop waiting by themselves.
func (c *commands) tell(id string, news events.Data) {
	_, _ = c.runner.Writer(runner.API).Write(context.Background(), func(s *state.State) ([]*events.Event, error) {
		if (*selectorfacts.Of(s))[id] == nil {
			return nil, nil
		}
		return []*events.Event{{Data: news}}, nil
	})
}

// listen returns a listener that ends the sessions of each connection that closes.
func (c *commands) listen(inner net.Listener) net.Listener { return &commandListener{inner, c} }

type commandListener struct {
	net.Listener
	commands *commands
}

func (l *commandListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &commandConn{conn, l.commands}, nil
}

type commandConn struct {
	net.Conn
	commands *commands
}

func (conn *commandConn) Close() error {
	c, address := conn.commands, conn.RemoteAddr().String()
	c.mu.Lock()
	for header := range c.open[address] {
		c.end(client{address, header})
	}
	c.mu.Unlock()
	return conn.Conn.Close()
}
