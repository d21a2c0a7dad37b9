package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/pennant-fleet/pennant/internal/porttest"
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
	c, err := r.NATSCluster(ctx)
	return c.Flags(), err
}

// A NATSCluster is three NATS processes.
type NATSCluster struct {
	// Keys is the folder of the hub's keys.
	Keys string

	rig                       *Rig
	binary                    string
	clients, routes, monitors []string
	processes                 [natsServers]*Process
}

// NATSCluster starts the processes with new keys.
func (r *Rig) NATSCluster(ctx context.Context) (c *NATSCluster, err error) {
	c = &NATSCluster{rig: r, Keys: filepath.Join(r.Dir, "keys")}
	if c.binary, err = r.NATSServer(ctx); err != nil {
		return c, err
	}
	addresses, err := porttest.Reserve(3 * natsServers)
	if err != nil {
		return c, err
	}
	c.clients, c.routes, c.monitors = addresses[:natsServers], addresses[natsServers:2*natsServers], addresses[2*natsServers:]
	err = runPennant(ctx, "keys", c.Keys)
	for i := 0; i < natsServers && err == nil; i++ {
		err = c.start(ctx, i)
	}
	return c, err
}

// Flags returns those with which a hub uses the cluster.
func (c *NATSCluster) Flags() []string {
	return []string{"--bus-listen=", "--keys", c.Keys, "--nats", "tls://" + strings.Join(c.clients, ",tls://")}
}

// Restart does what the chart does: each server in turn gets a new configuration, restarts and catches up.
func (c *NATSCluster) Restart(ctx context.Context) error {
	for i := range natsServers {
		c.processes[i].Stop()
		if err := c.start(ctx, i); err != nil {
			return err
		}
		if err := c.processes[i].Await(ctx, func() error { return healthy(c.monitors[i]) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *NATSCluster) start(ctx context.Context, i int) error {
	name := fmt.Sprint("nats-", i)
	dir := filepath.Join(c.rig.Dir, name)
	err := runPennant(ctx, "nats-config", "--keys", c.Keys, "--out", dir, "--store", filepath.Join(dir, "store"),
		"--listen", c.clients[i], "--cluster-listen", c.routes[i], "--route", strings.Join(c.routes, ","))
	if err != nil {
		return err
	}
	_, monitor, _ := net.SplitHostPort(c.monitors[i])
	if c.processes[i], err = c.rig.Start(name, c.binary, "--config", filepath.Join(dir, "nats.conf"), "--name", name, "--http_port", monitor); err != nil {
		return err
	}
	return c.processes[i].Await(ctx, func() error { return listens(c.clients[i]) })
}

func runPennant(ctx context.Context, args ...string) error {
	binary, err := Binary("pennant")
	if err == nil {
		_, err = Run(ctx, "", binary, args...)
	}
	return err
}

func healthy(monitor string) error {
	response, err := http.Get("http://" + monitor + "/healthz")
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		err = errors.New(response.Status)
	}
	return errors.Join(err, response.Body.Close())
}

func listens(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
