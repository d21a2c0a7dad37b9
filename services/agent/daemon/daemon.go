// Package daemon runs a whole agent: the engine that acts on a cluster, and the
// link that connects it to a hub.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/services/agent"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/agent/reads"
	"github.com/pennant-fleet/pennant/services/agent/upgrade"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// Options set up an agent. Only Config is required once the cluster has joined.
type Options struct {
	// Join is the content of a join file.
	Join []byte
	// Config is the way to the member cluster.
	Config *rest.Config
	// Namespace is where the agent keeps its state; see [agent.Options].
	Namespace string
	// ReportNamespaces tells the hub the names of the member's namespaces.
	ReportNamespaces bool
	// RefuseReads keeps users from reading the member's objects and logs through the hub.
	RefuseReads bool
	// Upgrade chooses how the agent upgrades clusters.
	Upgrade upgrade.Options
	// Log defaults to slog.Default.
	Log *slog.Logger
	// Started is called once the stored state is loaded. The hub may be away.
	Started func(*link.Link)
}

// Run runs the agent until ctx ends, and then returns nil.
func Run(ctx context.Context, o Options) error {
	if err := run(ctx, o); ctx.Err() == nil || !errors.Is(err, ctx.Err()) {
		return err
	}
	return nil
}

func run(ctx context.Context, o Options) error {
	// A bad file is refused before anything is written to the cluster.
	if o.Join != nil {
		if _, err := wire.ParseJoinFile(o.Join); err != nil {
			return err
		}
	}
	upgrader, err := upgrade.New(o.Config, o.Upgrade, o.Log)
	if err != nil {
		return err
	}
	engine, err := agent.New(ctx, o.Config, agent.Options{Namespace: o.Namespace, ReportNamespaces: o.ReportNamespaces, Log: o.Log})
	if err != nil {
		return fmt.Errorf("start on the cluster at %s: %w", o.Config.Host, err)
	}
	reader, err := reads.New(o.Config, engine.Readable())
	if err != nil {
		return err
	}
	read := reader.Read
	if o.RefuseReads {
		read = reads.Refuse
	}
	hub, err := link.New(ctx, link.Options{Join: o.Join, Store: engine, Try: engine.Try, Read: read, Log: o.Log})
	if err != nil {
		return err
	}
	if o.Started != nil {
		o.Started(hub)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return engine.Run(ctx, hub) })
	group.Go(func() error { return hub.Run(ctx, upgrader.Wrap(ctx, engine, hub)) })
	return group.Wait()
}
