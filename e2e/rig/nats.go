package rig

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strings"
)

const natsServers = 3

// NATSServer builds nats-server, at the version that the hub embeds, and returns its path.
func (r *Rig) NATSServer(ctx context.Context) (string, error) {
	server := filepath.Join(r.Dir, "nats-server")
	_, err := Run(ctx, "", "go", "build", "-o", server, "github.com/nats-io/nats-server/v2")
	return server, err
}

// NATS starts three NATS processes with new keys, and returns the flags with which a hub uses them.
func (r *Rig) NATS(ctx context.Context) (flags []string, err error) {
	pennant, err := Binary("pennant")
	if err != nil {
		return nil, err
	}
	keys := filepath.Join(r.Dir, "keys")
	server, err := r.NATSServer(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := Run(ctx, "", pennant, "keys", keys); err != nil {
		return nil, err
	}
	addresses, err := FreeAddresses(2 * natsServers)
	if err != nil {
		return nil, err
	}
	clients, routes := addresses[:natsServers], addresses[natsServers:]
	for i := range natsServers {
		name := fmt.Sprint("nats-", i)
		dir := filepath.Join(r.Dir, name)
		_, err := Run(ctx, "", pennant, "nats-config", "--keys", keys, "--out", dir, "--store", filepath.Join(dir, "store"),
			"--listen", clients[i], "--cluster-listen", routes[i], "--route", strings.Join(routes, ","))
		if err != nil {
			return nil, err
		}
		p, err := r.Start(name, server, "--config", filepath.Join(dir, "nats.conf"), "--name", name)
		if err != nil {
			return nil, err
		}
		if err := p.Await(ctx, func() error { return listens(clients[i]) }); err != nil {
			return nil, err
		}
	}
	return []string{"--bus-listen=", "--keys", keys, "--nats", "tls://" + strings.Join(clients, ",tls://")}, nil
}

func listens(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
