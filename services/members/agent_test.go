package members_test

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// agent runs a simulated member's link, and keeps what it logs.
type agent struct {
	*simulated.Member
	t    *testing.T
	stop func()

	mu  sync.Mutex
	log strings.Builder
}

func newAgent(t *testing.T) *agent {
	return &agent{Member: simulated.New(simulated.Options{KeepManifests: true}), t: t}
}

// join registers a cluster and waits until its agent has joined.
func (h *hub) join(name string) *agent {
	h.t.Helper()
	a := newAgent(h.t).start(link.Options{Join: h.register(name).Encode()})
	h.awaitCluster(name, "has joined", (*state.Cluster).Reachable)
	return a
}

func (a *agent) start(options link.Options) *agent {
	ctx, cancel := context.WithCancel(context.Background())
	options.Log = slog.New(slog.NewTextHandler(a, nil))
	var running sync.WaitGroup
	running.Go(func() {
		if err := a.Run(ctx, options); err != nil {
			options.Log.Error("stopped", "err", err)
		}
	})
	a.stop = func() { cancel(); running.Wait() }
	a.t.Cleanup(a.stop)
	a.t.Cleanup(func() {
		if a.t.Failed() && a.said() != "" && *fleetSize < 100 {
			a.t.Logf("the agent said:\n%s", a.said())
		}
	})
	return a
}

func (a *agent) Write(line []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.log.Write(line)
}

func (a *agent) said() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.log.String()
}

func (a *agent) awaitSaying(text string) {
	a.t.Helper()
	eventually(a.t, "the agent says "+text, func() bool { return strings.Contains(a.said(), text) })
}

// has reports whether the ConfigMap of hub.place is there with a value.
func (a *agent) has(placement, value string) bool {
	manifest, _ := a.Manifest(events.NewKey("", "ConfigMap", placement, "settings"))
	return strings.Contains(string(manifest.Body), fmt.Sprintf(`"value":%q`, value))
}

func (a *agent) awaitValue(placement, value string) {
	a.t.Helper()
	eventually(a.t, fmt.Sprintf("the member has %s=%.20s", placement, value), func() bool { return a.has(placement, value) })
}

// inStep reports whether a member has exactly what is released to it, and the
// hub knows that it has.
func inStep(s *state.State, cluster string, member *simulated.Member) bool {
	released := map[events.PlacementID]events.Digest{}
	for _, id := range s.PlacementsOn(cluster) {
		p, target := s.Placements[id], s.ReleasedTo(id, cluster)
		if target == nil || p.Pending() || !target.Scheduled() || target.Variant != p.Newest().Rendered[cluster] || target.Phase() != events.PhaseAvailable {
			return false
		}
		released[id] = s.Delivery(id, cluster).Digest
	}
	return maps.Equal(released, member.Assigned())
}

// silentOn returns a member that never reports on one placement.
func silentOn(id events.PlacementID) *simulated.Member {
	return simulated.New(simulated.Options{KeepManifests: true, Outcome: func(a events.Assignment) events.Outcome {
		if a.Placement == id {
			return events.Outcome{}
		}
		return events.Outcome{Phase: events.PhaseAvailable}
	}})
}
