// Package agenttest runs the agent's engine against any API server, with a
// scripted hub, a record of its requests and a way to crash it.
package agenttest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/services/agent"
)

// Patience bounds every wait.
const Patience = time.Minute

// T is the part of a test that this package needs.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Request is one request that the agent made.
type Request struct {
	Method, Path  string
	Watch, DryRun bool
}

// Writes reports whether the request can change something.
func (r Request) Writes() bool { return r.Method != http.MethodGet && !r.DryRun }

// Interceptor stands between the agent and the server. It calls send to pass the request on.
type Interceptor func(r Request, send func() (*http.Response, error)) (*http.Response, error)

// Harness is an agent that can be stopped and started, and its hub.
type Harness struct {
	*Hub
	// Agent is the running engine.
	Agent *agent.Agent
	// Namespace is the agent's own.
	Namespace string

	t      T
	config *rest.Config
	stop   func()

	mu        sync.Mutex
	requests  []Request
	intercept Interceptor
	log       strings.Builder
}

// Start runs an agent that keeps its state in the given namespace, until the test ends.
func Start(t T, config *rest.Config, namespace string) *Harness {
	t.Helper()
	h := &Harness{Hub: newHub(), Namespace: namespace, t: t, config: rest.CopyConfig(config), stop: func() {}}
	h.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{h, next} })
	t.Cleanup(h.Stop)
	h.Restart()
	return h
}

// Stop ends the agent at once, as a crash does: it saves nothing on the way out.
func (h *Harness) Stop() { h.stop() }

// Restart stops the agent and starts a new one. The hub tells it nothing until Sync.
func (h *Harness) Restart() {
	h.t.Helper()
	h.Stop()
	ctx, cancel := context.WithCancel(context.Background())
	log := slog.New(slog.NewTextHandler(logWriter{h}, nil))
	a, err := agent.New(ctx, h.config, agent.Options{Namespace: h.Namespace, Log: log})
	if err != nil {
		h.t.Fatalf("start the agent: %v", err)
	}
	h.forgetOutcomes()
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := a.Run(ctx, h.Hub); err != nil {
			log.Error("the agent ended", "error", err)
		}
	}()
	h.Agent, h.stop = a, func() { cancel(); <-done }
}

// Intercept puts a function in the way of the agent's requests. Nil takes it out.
func (h *Harness) Intercept(intercept Interceptor) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.intercept = intercept
}

// CrashAfter lets n more writes reach the server. The answer to the last is lost,
// and so is every later write. The result tells whether that point has come.
func (h *Harness) CrashAfter(n int) (crashed func() bool) {
	var mu sync.Mutex
	h.Intercept(func(r Request, send func() (*http.Response, error)) (*http.Response, error) {
		if !r.Writes() {
			return send()
		}
		mu.Lock()
		defer mu.Unlock()
		n--
		if n > 0 {
			return send()
		}
		if n == 0 {
			if response, err := send(); err == nil {
				_ = response.Body.Close() // Nobody is left to read it.
			}
		}
		return nil, errors.New("the agent has crashed")
	})
	return func() bool {
		mu.Lock()
		defer mu.Unlock()
		return n <= 0
	}
}

// Requests returns the requests made since the last call whose path contains the text.
func (h *Harness) Requests(containing string) []Request {
	h.mu.Lock()
	defer h.mu.Unlock()
	requests := slices.DeleteFunc(h.requests, func(r Request) bool { return !strings.Contains(r.Path, containing) })
	h.requests = nil
	return requests
}

// Log returns all that the agent has logged.
func (h *Harness) Log() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log.String()
}

// Eventually ends the test unless check returns nil within Patience.
func (h *Harness) Eventually(check func() error) {
	h.t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(10 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			h.t.Fatalf("gave up waiting: %v\nThe agent's log:\n%s", err, h.Log())
		}
	}
}

// Equal returns an error unless two values print the same. It is for use in Eventually.
func Equal(got, want any) error {
	if fmt.Sprint(got) != fmt.Sprint(want) {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

type logWriter struct{ h *Harness }

func (w logWriter) Write(line []byte) (int, error) {
	w.h.mu.Lock()
	defer w.h.mu.Unlock()
	return w.h.log.Write(line)
}

type transport struct {
	h    *Harness
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	query := request.URL.Query()
	r := Request{Method: request.Method, Path: request.URL.Path, Watch: query.Has("watch"), DryRun: query.Has("dryRun")}
	t.h.mu.Lock()
	t.h.requests = append(t.h.requests, r)
	intercept := t.h.intercept
	t.h.mu.Unlock()
	if r.Writes() {
		// A write that has left ends before Stop returns, as it would before a process is restarted.
		request = request.WithContext(context.WithoutCancel(request.Context()))
	}
	send := func() (*http.Response, error) { return t.next.RoundTrip(request) }
	if intercept == nil {
		return send()
	}
	return intercept(r, send)
}

// crashDuring lets the agent make some writes for a change, and then starts it anew.
func (h *Harness) crashDuring(writes int, change func()) {
	crashed := h.CrashAfter(writes)
	change()
	for wait := 0; wait < 20 && !crashed(); wait++ {
		time.Sleep(5 * time.Millisecond)
	}
	h.restart()
}

func (h *Harness) restart() {
	h.Stop()
	h.Intercept(nil)
	h.Restart()
}
