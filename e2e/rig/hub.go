package rig

import (
	"context"
	"os"
	"path/filepath"

	"github.com/pennant-fleet/pennant/internal/porttest"
)

// A Hub is a running `pennant hub`.
type Hub struct {
	API
	// Process is the hub's current process.
	Process *Process
	// Data is its data folder.
	Data string
	// Address and BusAddress are where it listens, as HOST:PORT.
	Address, BusAddress string

	rig *Rig
}

// Hub starts a hub on an empty folder, with any further flags, and waits until it is ready.
func (r *Rig) Hub(ctx context.Context, flags ...string) (*Hub, error) {
	binary, err := Binary("pennant")
	if err != nil {
		return nil, err
	}
	addresses, err := porttest.Reserve(2)
	if err != nil {
		return nil, err
	}
	h := &Hub{Address: addresses[0], BusAddress: addresses[1], rig: r}
	if h.Data, err = os.MkdirTemp(r.Dir, "hub-"); err != nil {
		return nil, err
	}
	args := []string{"hub", "--data", h.Data, "--listen", h.Address, "--bus-listen", h.BusAddress}
	if h.Process, err = r.Start("hub", binary, append(args, flags...)...); err != nil {
		return nil, err
	}
	return h, h.await(ctx)
}

// Restart kills the hub if it runs, starts it on the same folder and addresses, and waits until it is ready.
func (h *Hub) Restart(ctx context.Context) (err error) {
	if h.Process, err = h.Process.Again(); err != nil {
		return err
	}
	return h.await(ctx)
}

func (h *Hub) await(ctx context.Context) error {
	return h.Process.Await(ctx, func() (err error) {
		if h.API, err = Connect(filepath.Join(h.Data, "admin.kubeconfig")); err != nil {
			return err
		}
		return h.get(ctx, "/readyz")
	})
}

// Pennant runs a client command as the hub's administrator and returns its standard output.
func (h *Hub) Pennant(ctx context.Context, args ...string) (string, error) {
	return h.PennantWithInput(ctx, "", args...)
}

// PennantWithInput is Pennant with text on standard input.
func (h *Hub) PennantWithInput(ctx context.Context, stdin string, args ...string) (string, error) {
	binary, err := Binary("pennant")
	if err != nil {
		return "", err
	}
	return Run(ctx, stdin, binary, append([]string{"--kubeconfig", h.Kubeconfig}, args...)...)
}

// Join registers a cluster with labels of the form K=V, starts its agent, and
// waits until it has joined. It returns the agent.
func (h *Hub) Join(ctx context.Context, c *Cluster, labels ...string) (*Process, error) {
	file := filepath.Join(h.rig.Dir, c.Name+".join")
	args := []string{"join", c.Name, "--out", file}
	for _, label := range labels {
		args = append(args, "--label", label)
	}
	if _, err := h.Pennant(ctx, args...); err != nil {
		return nil, err
	}
	agent, err := c.Agent("--join", file)
	if err != nil {
		return nil, err
	}
	return agent, agent.Await(ctx, func() error {
		_, err := h.Kubectl(ctx, "wait", "--for=condition=Joined", "--timeout=5s", "membercluster/"+c.Name)
		return err
	})
}

// Agent starts pennant-agent on the cluster with the given flags.
func (c *Cluster) Agent(flags ...string) (*Process, error) {
	binary, err := Binary("pennant-agent")
	if err != nil {
		return nil, err
	}
	return c.rig.Start("agent-"+c.Name, binary, append([]string{"--kubeconfig", c.Kubeconfig}, flags...)...)
}
