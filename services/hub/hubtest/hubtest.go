// Package hubtest starts a whole hub in a test's process.
package hubtest

import (
	"cmp"
	"context"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pennant-fleet/pennant/internal/porttest"
	"github.com/pennant-fleet/pennant/services/hub"
)

// Hub is a hub that stops with its test.
type Hub struct {
	*hub.Hub
	// Config is the administrator's, with no rate limit.
	Config *rest.Config
	// Options start the same hub again.
	Options hub.Options
	// Stop stops the hub early.
	Stop func()
}

// Start starts a hub with every service, on a new folder and free ports.
func Start(t testing.TB) *Hub { return StartWith(t, hub.Options{}) }

// StartWith is Start with options; the folder and the ports may be left out.
func StartWith(t testing.TB, options hub.Options) *Hub {
	t.Helper()
	if options.Data == "" {
		options.Data = t.TempDir()
	}
	options.Listen = cmp.Or(options.Listen, porttest.One(t))
	if options.NATS == "" {
		options.BusListen = cmp.Or(options.BusListen, porttest.One(t))
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	started, err := hub.Start(ctx, options)
	if err != nil {
		cancel()
		t.Fatal(err)
	}
	h := &Hub{Hub: started, Options: options, Stop: sync.OnceFunc(func() {
		cancel()
		if err := started.Wait(); err != nil {
			t.Error(err)
		}
	})}
	t.Cleanup(h.Stop)
	if h.Kubeconfig != "" {
		if h.Config, err = clientcmd.BuildConfigFromFlags("", h.Kubeconfig); err != nil {
			t.Fatal(err)
		}
		h.Config.QPS = -1
	}
	return h
}
