package hub_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/internal/porttest"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
)

func TestPortZeroIsChosenOnceAndKept(t *testing.T) {
	h := hubtest.StartWith(t, hub.Options{Listen: "127.0.0.1:0", BusListen: "127.0.0.1:0", Services: []string{"members"}})
	busAddress := h.Bus.URLs("")[0]
	h.Stop()
	api, bus := filepath.Join(h.Options.Data, "api.port"), filepath.Join(h.Options.Data, "bus.port")
	if kept := string(must(os.ReadFile(api))(t)); kept == "0" || !strings.HasSuffix(h.URL, ":"+kept) {
		t.Errorf("the hub at %s kept port %s", h.URL, kept)
	}
	if kept := string(must(os.ReadFile(bus))(t)); kept == "0" || !strings.HasSuffix(busAddress, ":"+kept) {
		t.Errorf("the bus at %s kept port %s", busAddress, kept)
	}

	// Another test may have taken the chosen ports by now.
	wantAPI, wantBus := porttest.One(t), porttest.One(t)
	check(t, os.WriteFile(api, []byte(strings.TrimPrefix(wantAPI, "127.0.0.1:")), 0o600))
	check(t, os.WriteFile(bus, []byte(strings.TrimPrefix(wantBus, "127.0.0.1:")), 0o600))
	h = hubtest.StartWith(t, h.Options)
	if h.URL != "https://"+wantAPI || h.Bus.URLs("")[0] != "tls://"+wantBus {
		t.Errorf("the hub is at %s and its bus at %s, want %s and %s", h.URL, h.Bus.URLs(""), wantAPI, wantBus)
	}
}
