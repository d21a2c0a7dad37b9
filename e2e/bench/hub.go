package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

const natsServers = 3

// startHub starts a hub on its embedded bus, or on three NATS processes.
func startHub(ctx context.Context, r *rig.Rig, external bool) (*rig.Hub, error) {
	if !external {
		return r.Hub(ctx)
	}
	pennant, err := rig.Binary("pennant")
	if err != nil {
		return nil, err
	}
	keys, server := filepath.Join(r.Dir, "keys"), filepath.Join(r.Dir, "nats-server")
	if _, err := rig.Run(ctx, "", "go", "build", "-o", server, "github.com/nats-io/nats-server/v2"); err != nil {
		return nil, err
	}
	if _, err := rig.Run(ctx, "", pennant, "keys", keys); err != nil {
		return nil, err
	}
	addresses, err := rig.FreeAddresses(2 * natsServers)
	if err != nil {
		return nil, err
	}
	clients, routes := addresses[:natsServers], addresses[natsServers:]
	for i := range natsServers {
		name := fmt.Sprint("nats-", i)
		dir := filepath.Join(r.Dir, name)
		_, err := rig.Run(ctx, "", pennant, "nats-config", "--keys", keys, "--out", dir, "--store", filepath.Join(dir, "store"),
			"--listen", clients[i], "--cluster-listen", routes[i], "--route", strings.Join(routes, ","))
		if err != nil {
			return nil, err
		}
		if _, err := r.Start(name, server, "--config", filepath.Join(dir, "nats.conf"), "--name", name); err != nil {
			return nil, err
		}
	}
	return r.Hub(ctx, "--bus-listen=", "--keys", keys, "--nats", "tls://"+strings.Join(clients, ",tls://"))
}
