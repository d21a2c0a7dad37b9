package hub_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/pennant-fleet/pennant/internal/porttest"
)

// startNATS runs three servers on what pennant nats-config writes.
func startNATS(t *testing.T, keys string) (servers []*server.Server, url string) {
	addresses := must(porttest.Reserve(6))(t)
	for i := range 3 {
		dir := t.TempDir()
		must(pennant(t, "", "nats-config", "--keys", keys, "--out", dir, "--store", filepath.Join(dir, "store"),
			"--listen", addresses[i], "--cluster-listen", addresses[3+i], "--route", strings.Join(addresses[3:], ",")))(t)
		options := must(server.ProcessConfigFile(filepath.Join(dir, "nats.conf")))(t)
		options.ServerName, options.NoSigs = fmt.Sprint("nats-", i), true
		s := must(server.NewServer(options))(t)
		s.Start()
		t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
		servers = append(servers, s)
	}
	return servers, "tls://" + strings.Join(addresses[:3], ",tls://")
}
