package hub

import (
	"crypto/tls"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

func TestAProcessWhoseFoldHangsFailsItsProbes(t *testing.T) {
	usual := stuckAfter
	stuckAfter = 2 * time.Second
	t.Cleanup(func() { stuckAfter = usual })
	for _, service := range []string{"api", "selector"} {
		t.Run(service, func(t *testing.T) {
			t.Parallel()
			h, err := Start(t.Context(), Options{Data: t.TempDir(), Listen: "127.0.0.1:0", BusListen: "127.0.0.1:0", Services: []string{service}})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { _ = h.Wait() })
			client := &http.Client{Timeout: 2 * time.Second, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: h.keys.Pool()}}}
			await := func(path string, healthy bool) {
				t.Helper()
				for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
					if response, err := client.Get(h.URL + path); err == nil {
						_ = response.Body.Close()
						if passed := response.StatusCode == http.StatusOK; passed == healthy {
							return
						}
					}
				}
				t.Fatalf("%s never said that healthy is %t", path, healthy)
			}
			await("/livez", true)

			hung := make(chan struct{})
			release := sync.OnceFunc(func() { close(hung) })
			defer release()
			h.Runner.Observe(func(_ *state.State, change *state.Change) {
				if change != nil {
					<-hung
				}
			})
			// The first event hangs the fold, and the second leaves it behind.
			for _, source := range []string{"one", "two"} {
				e := &events.Event{ID: source, Source: source, Time: time.Now(), Data: &events.ObjectDeleted{Key: "ConfigMap/default/none"}}
				if err := e.Encode(); err != nil {
					t.Fatal(err)
				}
				if _, err := h.Bus.Log.RequestMsg(e.Message("log."+source), time.Minute); err != nil {
					t.Fatal(err)
				}
			}
			await("/livez", false)
			release()
			await("/livez", true)
			await("/readyz", true)
		})
	}
}
