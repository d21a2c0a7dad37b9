package members_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/porttest"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/sim"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/members"
	"github.com/pennant-fleet/pennant/services/override"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

const patience = time.Minute

var (
	quiet    = slog.New(slog.DiscardHandler)
	deciders = []decide.Decider{selector.Decider, scheduler.Decider, override.Decider, releaser}
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// hub is one hub process without its API. It can be stopped and started again.
type hub struct {
	t          *testing.T
	busOptions bus.Options
	deciders   []decide.Decider
	lifetime   time.Duration
	dialled    int
	archive    string

	bus     *bus.Bus
	runner  *runner.Runner
	vault   *vault.Vault
	service *members.Service
	stop    func()
	muted   atomic.Bool
}

func newHub(t *testing.T, adjust ...func(*hub)) *hub {
	h := &hub{t: t, deciders: deciders, busOptions: bus.Options{
		Keys: must(pki.Open(t.TempDir())), StoreDir: t.TempDir(), Listen: porttest.One(t), Logger: quiet,
	}}
	for _, change := range adjust {
		change(h)
	}
	h.start()
	return h
}

func on(servers *bustest.Cluster) func(*hub) {
	return func(h *hub) { h.busOptions = bus.Options{Keys: servers.Keys, URL: servers.URL(), Logger: quiet} }
}

// onEachBus runs a test on the embedded server and on an external one.
func onEachBus(t *testing.T, test func(*testing.T, *hub)) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { test(t, newHub(t)) })
	t.Run("external", func(t *testing.T) { test(t, newHub(t, on(bustest.StartCluster(t, 1)))) })
}

func (h *hub) start() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	run := func(service func(context.Context) error) {
		running.Go(func() {
			if err := service(ctx); ctx.Err() == nil && !h.muted.Load() {
				h.t.Errorf("a service stopped: %v", err)
			}
		})
	}
	b := must(bus.Open(ctx, h.busOptions))
	h.stop = sync.OnceFunc(func() { cancel(); running.Wait(); b.Close() })
	h.t.Cleanup(h.stop)
	r := runner.New(must(eventlog.Open(ctx, b.Log, b.Replicas)), state.New())
	r.Log.ArchiveDir = h.archive
	run(r.Run)
	check(r.Start(ctx))
	h.bus, h.runner, h.vault = b, r, must(vault.New(ctx, b.Log, b.Replicas, h.busOptions.Keys))
	h.service = members.New(members.Options{
		Bus: b, Runner: r, Keys: h.busOptions.Keys, Vault: h.vault, Log: quiet, CertificateLifetime: h.lifetime,
	})
	check(h.service.Start(ctx))
	run(h.service.Run)
	check(b.Admit(h.service.Admit, bustest.AnyUser))
	if h.busOptions.URL == "" {
		must(b.Listen())
	}
	for _, d := range h.deciders {
		run(func(ctx context.Context) error { return r.Host(ctx, d) })
	}
}

// write appends events as the api service does.
func (h *hub) write(prepare func(*state.State) []events.Data) {
	must(h.runner.Submit(h.t.Context(), func(s *state.State) (commit []*events.Event, _ error) {
		for _, data := range prepare(s) {
			commit = append(commit, &events.Event{Data: data})
		}
		return commit, nil
	}))
}

func (h *hub) emit(data ...events.Data) { h.write(func(*state.State) []events.Data { return data }) }

func (h *hub) apply(format string, args ...any) {
	h.write(func(s *state.State) []events.Data {
		return (&simtest.Fleet{Sim: &sim.Sim{State: s}, T: h.t}).Applied(fmt.Sprintf(format, args...))
	})
}

const clusterYAML = `{apiVersion: cluster.kubernetes-fleet.io/v1beta1, kind: MemberCluster, metadata: {name: %s}, spec: {heartbeatPeriodSeconds: %d}}`

// register creates a cluster and returns its join file.
func (h *hub) register(name string) *wire.JoinFile {
	h.apply(clusterYAML, name, 60)
	return h.issue(name, time.Hour)
}

func (h *hub) issue(name string, lifetime time.Duration) *wire.JoinFile {
	file := h.joinFile(name, lifetime)
	h.emit(&events.JoinTokenIssued{Cluster: name, Sum: wire.TokenSum(file.Token), Expires: file.Expires})
	return file
}

func (h *hub) joinFile(name string, lifetime time.Duration) *wire.JoinFile {
	return &wire.JoinFile{
		Cluster: name, URLs: h.bus.URLs(""), CA: string(h.busOptions.Keys.CAPEM()), Token: rand.Text(), Expires: time.Now().Add(lifetime),
	}
}

// place puts a namespace with one ConfigMap on the named clusters.
func (h *hub) place(name, value string, clusters ...string) {
	h.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: %[1]s}, data: {value: %[2]q}}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata: {name: %[1]s}
spec:
  resourceSelectors: [{group: "", version: v1, kind: Namespace, name: %[1]s}]
  policy: {placementType: PickFixed, clusterNames: [%[3]s]}
`, name, value, strings.Join(clusters, ", "))
}

func (h *hub) await(what string, done func(*state.State) bool) {
	h.t.Helper()
	eventually(h.t, what, func() (ok bool) {
		h.runner.Read(func(s *state.State) { ok = done(s) })
		return ok
	})
}

func (h *hub) awaitCluster(name, what string, done func(*state.Cluster) bool) {
	h.t.Helper()
	h.await(name+" "+what, func(s *state.State) bool { return s.Clusters[name] != nil && done(s.Clusters[name]) })
}

// awaitPhase waits for a cluster's report on a placement's newest revision.
func (h *hub) awaitPhase(id events.PlacementID, cluster string, phase events.Phase) (outcome events.Outcome) {
	h.t.Helper()
	h.await(fmt.Sprintf("%s is %s on %s", id, phase, cluster), func(s *state.State) bool {
		p, target := s.Placements[id], s.ReleasedTo(id, cluster)
		if target == nil || p.Pending() || p.SettingsPending() || target.Variant != p.Newest().Rendered[cluster] || target.Phase() != phase {
			return false
		}
		outcome = *target.Outcome
		return true
	})
	return outcome
}

func (h *hub) cluster(name string) (c state.Cluster) {
	h.runner.Read(func(s *state.State) { c = *s.Clusters[name] })
	return c
}

// logged returns the log's events of one type.
func logged[T events.Data](h *hub) (found []T) {
	for e, err := range h.runner.Log.Read(h.t.Context(), 1, h.runner.Cursor().Seq) {
		check(err)
		if data, ok := e.Data.(T); ok {
			found = append(found, data)
		}
	}
	return found
}

// releaser stands in for the rollout service and holds nothing back.
var releaser = decide.Decider{
	Name: "rollout", All: decide.AllPlacements,
	Keys: func(_ *state.State, change *state.Change) []string {
		return decide.ChangedPlacements(change, ^state.ProgressChanged)
	},
	Decide: func(s *state.State, key string, _ time.Time) (result decide.Result) {
		p := s.Placements[events.PlacementID(key)]
		if p == nil || p.Pending() || p.Newest() == nil {
			return result
		}
		due, withdrawn := map[events.Digest][]string{}, &events.Withdrawn{PlacementRef: p.Ref()}
		for name, target := range p.Targets {
			if variant := p.Newest().Rendered[name]; !target.Scheduled() {
				withdrawn.Clusters = append(withdrawn.Clusters, name)
			} else if variant != target.Variant || p.SettingsPending() {
				due[variant] = append(due[variant], name)
			}
		}
		for id, clusters := range due {
			variants := []events.ReleasedVariant{{ID: id, Revision: p.Newest().Index, Clusters: clusters}}
			result.Events = append(result.Events, &events.Released{PlacementRef: p.Ref(), Settings: p.WantedSettings(), Variants: variants})
		}
		if len(withdrawn.Clusters) > 0 {
			result.Events = append(result.Events, withdrawn)
		}
		return result
	},
}
