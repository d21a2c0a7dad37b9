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
package agent

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/facts"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/agent/store"
)

// DefaultNamespace is where an agent keeps its identity and state.
const DefaultNamespace = "pennant-system"

// workers is how many objects are worked on at once.
const workers = 16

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
	client    *kube.Client
	catalog   *kube.Catalog
	namespace string
	// reportsNamespaces is Options.ReportNamespaces.
	reportsNamespaces bool
	log               *slog.Logger
	queue             workqueue.TypedDelayingInterface[events.Key]
	// news wakes the reporter, and questions the loop that asks the hub about objects.
	news, questions kube.Signal

	// These are set by Run.
	hub     link.Hub
	stop    context.CancelCauseFunc
	running sync.WaitGroup

	// saving guards the next three fields, and is taken before mu.
	saving  sync.Mutex
	journal *store.Journal
	// secrets holds the journal's manifests that have secret values.
	secrets map[events.Digest]events.Key
	// scrubbed is when the journal was last written anew to be rid of one.
	scrubbed time.Time

	mu     sync.Mutex
	cursor events.Cursor
	// heard is set once the hub has spoken to this process.
	heard      bool
	placements map[events.PlacementID]*placed
	objects    map[events.Key]*object
	manifests  map[events.Digest]*events.Manifest
	repairs    map[events.Key]uint64
	watches    map[kube.Scope]*watch
	scaled     autoscalers
	unsaved    unsaved
	// retrying holds the objects that wait for another try, with the reason.
	retrying map[events.Key]string
	// asking holds the objects that wait for the hub's word.
	asking map[events.Key]bool
	// changed holds the placements whose outcome may differ from the last report.
	changed map[events.PlacementID]bool
}

// New returns an agent with the state that the member has stored.
func New(ctx context.Context, config *rest.Config, o Options) (*Agent, error) {
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	a := &Agent{
		client: client, namespace: cmp.Or(o.Namespace, DefaultNamespace), log: cmp.Or(o.Log, slog.Default()),
		reportsNamespaces: o.ReportNamespaces, news: kube.NewSignal(), questions: kube.NewSignal(),
		placements: map[events.PlacementID]*placed{}, objects: map[events.Key]*object{},
		manifests: map[events.Digest]*events.Manifest{}, watches: map[kube.Scope]*watch{},
		secrets:  map[events.Digest]events.Key{},
		retrying: map[events.Key]string{}, asking: map[events.Key]bool{}, changed: map[events.PlacementID]bool{},
	}
	a.catalog = kube.NewCatalog(client, a.kindsChanged)
	stored := store.New(client, a.namespace)
	a.IdentityStore = stored
	var entries store.Entries
	if a.journal, entries, err = stored.OpenJournal(ctx); err != nil {
		return nil, err
	}
	state, err := merge(entries)
	if err != nil {
		return nil, err
	}
	if entries.Damaged {
		a.log.Warn("part of the stored state is missing; objects that it no longer lists will be adopted, and never deleted", "namespace", a.namespace)
	}
	a.queue = workqueue.NewTypedDelayingQueue[events.Key]()
	a.restore(state)
	return a, nil
}

// Run does the agent's work, with or without a reachable hub, until ctx ends.
// It fails if another agent turns out to use the same namespace. Call it once.
func (a *Agent) Run(ctx context.Context, hub link.Hub) error {
	ctx, a.stop = context.WithCancelCause(ctx)
	defer a.stop(nil)
	a.hub = hub
	a.running.Go(func() { a.catalog.Run(ctx) })
	a.running.Go(func() {
		facts.Run(ctx, a.client, a.catalog, a.reportsNamespaces, func(f events.Facts) { hub.Report(events.MemberReport{Facts: &f}) })
	})
	a.running.Go(func() { a.report(ctx) })
	a.running.Go(func() { a.ask(ctx) })
	select {
	case <-a.catalog.Ready():
		for range workers {
			a.running.Go(func() { a.work(ctx) })
		}
	case <-ctx.Done():
	}
	<-ctx.Done()
	a.queue.ShutDown()
	a.running.Wait()
	if cause := context.Cause(ctx); errors.Is(cause, store.ErrFenced) {
		return cause
	}
	return nil
}

// kindsChanged tells the hub of the member's APIs, and looks again at objects of the changed kinds.
func (a *Agent) kindsChanged(served *kube.Served, kinds []string) {
	a.hub.Report(events.MemberReport{APIs: served.APIs()})
	changed := map[string]bool{}
	for _, kind := range kinds {
		changed[kind] = true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for key := range a.objects {
		if changed[key.GroupKind()] {
			a.queue.Add(key)
		}
	}
}
