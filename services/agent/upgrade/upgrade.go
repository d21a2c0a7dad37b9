// Package upgrade carries out the hub's orders to upgrade a cluster.
//
// The hub names a cluster, a type and a version. How the upgrade is done is set
// on the agent alone. A driver's result only says that it did its part: the hub
// judges success by what the member itself reports.
package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/internal/kube/kubeversion"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// maxError bounds what a result says, since it goes into the hub's log.
const maxError = 500

var errLate = errors.New("the order reached the agent too late to start; if this repeats, compare the clocks of agent and hub")

// Driver is one way to upgrade a cluster.
type Driver interface {
	// Upgrade returns when it has done its part. After a restart it may be given
	// the same order again, and must then not start a second upgrade beside the first.
	Upgrade(ctx context.Context, order events.UpgradeOrder, target kubeversion.Version) error
}

// Options choose the drivers. With none, every order is refused.
type Options struct {
	// Command is the program that upgrades the agent's own cluster.
	Command string
	// Dir holds the command's lock, record and output. It defaults to a folder in the user's cache.
	Dir string
	// ClusterAPI lists the namespaces whose Cluster API Clusters the agent may upgrade.
	ClusterAPI []string
}

// Upgrader holds an agent's drivers, either of which may be nil.
type Upgrader struct {
	command, clusterAPI Driver
	log                 *slog.Logger
}

// New checks the options and returns their drivers. Log may be nil.
func New(config *rest.Config, o Options, log *slog.Logger) (u *Upgrader, err error) {
	u = &Upgrader{log: cmp.Or(log, slog.Default())}
	if o.Command != "" {
		if u.command, err = newCommand(o.Command, o.Dir, config.Host); err != nil {
			return nil, fmt.Errorf("the upgrade command: %w", err)
		}
	}
	if len(o.ClusterAPI) > 0 {
		u.clusterAPI, err = newClusterAPI(config, o.ClusterAPI)
	}
	return u, err
}

// Wrap returns a member that also acts on the upgrade orders in its updates, until ctx ends.
func (u *Upgrader) Wrap(ctx context.Context, inner link.Member, hub link.Hub) link.Member {
	return &member{Member: inner, upgrader: u, life: ctx, hub: hub}
}

// carryOut has the right driver act on an order to the agent of the cluster self.
func (u *Upgrader) carryOut(ctx context.Context, self string, order events.UpgradeOrder) error {
	target, err := kubeversion.ParseTarget(order.Type, order.Version)
	switch {
	case err != nil:
		return err
	case order.Type == pennant.Agent && version.Compare(version.Release, order.Version) >= 0:
		return nil // This process is the outcome of the order.
	case order.Cluster == self && u.command != nil:
		return u.command.Upgrade(ctx, order, target)
	case order.Type != pennant.Agent && u.clusterAPI != nil:
		return u.clusterAPI.Upgrade(ctx, order, target)
	case order.Cluster == self:
		return fmt.Errorf("the agent of %s has no way to upgrade it: start the agent with --upgrade-command", self)
	}
	return fmt.Errorf("the agent of %s has no way to upgrade other clusters: start it with --upgrade-cluster-api", self)
}

func late(order events.UpgradeOrder) bool { return time.Now().After(order.StartBy) }

// attemptID tells orders apart. Sequences alone repeat after a hub is restored.
func attemptID(order events.UpgradeOrder) string {
	return fmt.Sprintf("%d %s %s %s %d", order.Seq, order.Cluster, order.Type, order.Version, order.StartBy.Unix())
}

type member struct {
	link.Member
	upgrader *Upgrader
	life     context.Context
	hub      link.Hub

	mu sync.Mutex
	// open holds the orders of the last update, each with its result once it has one.
	open map[string]*events.UpgradeResult
}

// Receive implements link.Member. Withdrawing an order stops nothing, since half
// an upgrade is worse than a whole one.
func (m *member) Receive(ctx context.Context, update *events.MemberUpdate) error {
	if err := m.Member.Receive(ctx, update); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	open := map[string]*events.UpgradeResult{}
	for _, order := range update.Orders.Upgrades {
		id := attemptID(order)
		result, taken := m.open[id]
		open[id] = result
		if !taken {
			go m.run(update.Cluster, order)
		} else if result != nil {
			m.report(result) // The hub may have lost it.
		}
	}
	m.open = open
	return nil
}

func (m *member) run(self string, order events.UpgradeOrder) {
	log := m.upgrader.log.With("cluster", order.Cluster, "type", order.Type, "version", order.Version)
	log.Info("upgrade ordered")
	err := m.upgrader.carryOut(m.life, self, order)
	if m.life.Err() != nil {
		return // The next agent is given the order again.
	}
	result := &events.UpgradeResult{Seq: order.Seq, Cluster: order.Cluster}
	if err != nil {
		log.Warn("upgrade failed", "err", err)
		result.Error = strings.ToValidUTF8(fmt.Sprintf("%.*s", maxError, err), "?")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, wanted := m.open[attemptID(order)]; wanted {
		m.open[attemptID(order)] = result
		m.report(result)
	}
}

func (m *member) report(result *events.UpgradeResult) {
	m.hub.Report(events.MemberReport{Upgrades: []events.UpgradeResult{*result}})
}
