// Package agent keeps one member cluster as its hub says it should be.
//
// An update changes what placements claim of objects, and queues those objects.
// So does a watch. Workers take one object at a time and create, update, compare
// or remove it. When all of a placement's objects have a result, the state is
// stored in the member and the outcome goes to the hub.
//
//	a, err := agent.New(ctx, config, agent.Options{})
//	// Give a to the link as its Member and IdentityStore, then:
//	err = a.Run(ctx, hub)
//
// This package only puts the parts together. Each job has a package below it:
//
//	inventory   claims, records and progress; a worker's Turn on one object
//	wave        the order of work within a placement
//	hooks       Helm's and Argo CD's hooks and sync waves
//	place       what is due for a wanted object: create, adopt, change or compare
//	apply       how an object is written
//	health      whether an applied object is available, and what its pods say
//	drift       comparing, and repairing changes made on the member
//	remove      deleting or releasing what is no longer wanted
//	keep        what must not be deleted, as it holds data or is marked
//	result      what became of an object, and a placement's outcome
//	copies      the state of an object, for the status of the hub's own
//	watch       the live state of objects
//	persist     saving and loading the inventory, in the Secrets of package store
//	reads       what users read of the member through the hub
//	properties  the member's version, health and capacity
package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/health"
	"github.com/pennant-fleet/pennant/services/agent/hooks"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/keep"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/agent/persist"
	"github.com/pennant-fleet/pennant/services/agent/properties"
	"github.com/pennant-fleet/pennant/services/agent/store"
	"github.com/pennant-fleet/pennant/services/agent/watch"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// DefaultNamespace is where an agent keeps its identity and state.
const DefaultNamespace = wire.AgentNamespace

// Options vary an agent. The zero value is ready for use.
type Options struct {
	// Namespace is the agent's own, to which no placement may write. It is DefaultNamespace if empty.
	Namespace string
	// ReportNamespaces tells the hub the names of the member's namespaces.
	ReportNamespaces bool
	// Log is slog's default logger if nil.
	Log *slog.Logger
}

// Agent is the engine of a member agent. It is a link.Member and a link.IdentityStore.
type Agent struct {
	link.IdentityStore
	namespace string
	// reportsNamespaces is Options.ReportNamespaces.
	reportsNamespaces bool
	log               *slog.Logger

	client      *kube.Client
	catalog     *kube.Catalog
	watches     *watch.Set
	autoscalers *watch.Autoscalers
	guard       *keep.Guard
	pods        *health.Pods
	inventory   *inventory.Inventory
	saver       *persist.Saver
	queue       workqueue.TypedDelayingInterface[events.Key]
	memories    memories

	// These are set by Run.
	hub  link.Hub
	stop context.CancelCauseFunc
}

// New returns an agent with the state that the member has stored.
func New(ctx context.Context, config *rest.Config, o Options) (*Agent, error) {
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	a := &Agent{
		client: client, namespace: cmp.Or(o.Namespace, DefaultNamespace), log: cmp.Or(o.Log, slog.Default()),
		reportsNamespaces: o.ReportNamespaces, queue: workqueue.NewTypedDelayingQueue[events.Key](),
		memories: memories{byKey: map[events.Key]*memory{}},
	}
	a.catalog = kube.NewCatalog(client, a.kindsChanged)
	a.guard = keep.NewGuard(client, a.catalog)
	a.watches = watch.NewSet(client, a.log, a.queue.Add)
	a.pods = health.NewPods(a.queue.Add)
	a.autoscalers = watch.NewAutoscalers(a.watches)
	a.inventory = inventory.New(a.queue, a.watches, a.log, a.dropped)
	stored := store.New(client, a.namespace)
	saver, damaged, err := persist.Open(ctx, stored, a.inventory, func(err error) { a.stop(err) })
	if err != nil {
		a.queue.ShutDown()
		return nil, err
	}
	if damaged {
		a.log.Warn("part of the stored state is missing; objects that it no longer lists will be adopted, and never deleted", "namespace", a.namespace)
	}
	a.IdentityStore, a.saver = stored, saver
	return a, nil
}

// Run does the agent's work, with or without a reachable hub, until ctx ends.
// It fails if another agent turns out to use the same namespace. Call it once.
func (a *Agent) Run(ctx context.Context, hub link.Hub) error {
	ctx, a.stop = context.WithCancelCause(ctx)
	defer a.stop(nil)
	a.hub = hub
	var running sync.WaitGroup
	running.Go(func() { a.catalog.Run(ctx) })
	running.Go(func() {
		properties.Run(ctx, a.client, a.catalog, a.reportsNamespaces, a.pods.Handler(), func(f events.Facts) {
			hub.Report(events.MemberReport{Facts: &f})
		})
	})
	running.Go(func() { a.pods.Run(ctx, a.client) })
	running.Go(func() { a.report(ctx) })
	running.Go(func() { a.saver.Mend(ctx, a.log) })
	running.Go(func() { a.inventory.Ask(ctx, hub) })
	select {
	case <-a.catalog.Ready():
		runner := &hooks.Runner{
			Client: a.client, Catalog: a.catalog, Guard: a.guard, Pods: a.pods, Inventory: a.inventory, Saver: a.saver,
			Hub: hub, Log: a.log, Namespace: a.namespace,
		}
		running.Go(func() { runner.Run(ctx) })
		for range workers {
			running.Go(func() { a.work(ctx) })
		}
	case <-ctx.Done():
	}
	<-ctx.Done()
	a.queue.ShutDown()
	running.Wait()
	a.watches.Wait()
	if cause := context.Cause(ctx); errors.Is(cause, store.ErrFenced) {
		return cause
	}
	return nil
}

// kindsChanged tells the hub of the member's APIs, and looks again at objects of the changed kinds.
func (a *Agent) kindsChanged(served *kube.Served, kinds []string) {
	a.hub.Report(events.MemberReport{APIs: served.APIs()})
	a.inventory.QueueKinds(kinds)
}

// Cursor implements link.Member.
func (a *Agent) Cursor() events.Cursor { return a.inventory.Cursor() }

// Holds implements link.Member.
func (a *Agent) Holds(digest events.Digest) bool { return a.inventory.Holds(digest) }

// Assigned implements link.Member.
func (a *Agent) Assigned() map[events.PlacementID]events.Digest { return a.inventory.Assigned() }

// Receive implements link.Member.
func (a *Agent) Receive(ctx context.Context, u *events.MemberUpdate) error {
	return a.inventory.Receive(ctx, u)
}
