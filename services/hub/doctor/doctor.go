// Package doctor looks a hub over, for `pennant doctor` and for Prometheus.
package doctor

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/status"
	driftfacts "github.com/pennant-fleet/pennant/services/drift/facts"
	"github.com/pennant-fleet/pennant/services/hub/damage"
	"github.com/pennant-fleet/pennant/services/hub/rotation"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/base"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// askTimeout bounds the questions to NATS, to stay within a scrape's ten seconds.
const askTimeout = 6 * time.Second

// The states of a cluster. Each is in one.
const (
	ready     = "ready"
	unjoined  = "unjoined"
	lost      = "lost"
	held      = "held"
	skewed    = "skewed"
	contested = "duplicate_agent"
	unhealthy = "unhealthy"
	noNodes   = "no_capacity"
)

var clusterStates = []string{ready, unjoined, lost, held, skewed, contested, unhealthy, noNodes}

// Monitor watches one process of a hub.
type Monitor struct {
	runner   *runner.Runner
	bus      *bus.Bus
	rotation *rotation.Follower
	scrubber *damage.Scrubber
	// services are all that a hub should be running.
	services []string
	trends   trends
}

// New returns a monitor.
func New(r *runner.Runner, b *bus.Bus, keys *rotation.Follower, scrubber *damage.Scrubber, services []string) *Monitor {
	return &Monitor{runner: r, bus: b, rotation: keys, scrubber: scrubber, services: services}
}

// survey is how a hub stands at one time.
type survey struct {
	now time.Time
	// logErr is why the log takes no writes. Without one, first and last bound the stream.
	logErr              error
	first, last, folded uint64
	origin              base.Origin

	servers    int
	storage    []bus.Storage
	storageErr error
	forecasts  map[string]forecast
	caExpires  time.Time
	// health is nil until the first background check has ended.
	health *damage.Health

	level     int
	processes map[string]state.Process
	// present says of each of services whether it answers.
	services []string
	present  []bool
	// clusters holds sorted names by state, and agents counts them by release.
	clusters map[string][]string
	agents   map[string]int
	// owed is how long each service's oldest question has gone unanswered.
	owed     map[string]time.Duration
	drifting int
	// mismatches describes the placements that stay on relabelled clusters. The metrics do without it and the next.
	mismatches []string
	tenantGaps []string
	setAside   []state.Trouble
}

func (m *Monitor) survey(ctx context.Context) *survey {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	v := &survey{now: time.Now(), services: m.services, health: m.scrubber.Last()}
	var asking sync.WaitGroup
	defer asking.Wait()
	asking.Go(func() {
		v.storage, v.servers, v.storageErr = m.bus.Storage(ctx)
		v.forecasts = m.trends.forecasts(v.now, v.storage)
	})
	asking.Go(func() { v.origin, _ = m.runner.Log.Origin(ctx) }) // If the log does not answer, logErr says so.
	asking.Go(func() { v.present = m.rollCall(ctx) })
	v.first, v.last, v.logErr = m.runner.Log.Bounds(ctx)
	if v.logErr == nil {
		v.logErr = m.bus.Room()
	}
	v.caExpires = m.rotation.Keys.Ring().InUse(pki.HubCA).Expires()
	m.runner.Read(v.read)
	return v
}

func (v *survey) read(s *state.State) {
	v.folded, v.level, v.processes = s.Cursor.Seq, s.Features.Level(), maps.Clone(s.Features.Processes)
	v.clusters, v.agents = map[string][]string{}, map[string]int{}
	for _, name := range s.ClusterNames() {
		c := s.Clusters[name]
		v.clusters[stateOf(c)] = append(v.clusters[stateOf(c)], name)
		if c.Facts.Agent != "" {
			v.agents[c.Facts.Agent]++
		}
	}
	v.setAside = s.SetAside.All()
	v.owed = map[string]time.Duration{"selector": 0, "scheduler": 0, "override": 0}
	owe := func(service string, pending bool, since time.Time) {
		if pending {
			v.owed[service] = max(v.owed[service], v.now.Sub(since))
		}
	}
	for _, p := range s.Placements {
		if _, setAside := s.SetAside.About(p.ID.Key()); setAside {
			continue
		}
		owe("selector", p.Selection.Pending(), p.Selection.Time)
		owe("scheduler", p.SchedulePending(), p.Written)
		owe("override", p.Rendering.Pending(), p.Rendering.Time)
	}
	for _, episodes := range driftfacts.Of(s).Open {
		v.drifting += len(episodes)
	}
}

var stateLabels = map[status.ClusterState]string{
	status.ClusterHeld: held, status.ClusterOutOfWindow: skewed, status.ClusterJoining: unjoined,
	status.ClusterStale: lost, status.ClusterUnhealthy: unhealthy, status.ClusterNoCapacity: noNodes, status.ClusterReady: ready,
}

// stateOf returns a cluster's state as the metrics name it. They have one more
// than status has, for a cluster that two agents claim.
func stateOf(c *state.Cluster) string {
	if c.Reachable() && c.Concerns[events.ConcernDuplicate] != "" {
		return contested
	}
	return stateLabels[status.StateOf(c)]
}
