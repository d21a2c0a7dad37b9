package doctor

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// No label names a cluster, a placement or anything else that a user or a
// member chooses, so a fleet of any size has the same few series.
var (
	buildInfo    = gauge("build_info", "The release of this process.", "release")
	logWritable  = gauge("log_writable", "Whether the log has a quorum and room.")
	logSequence  = gauge("log_sequence", "The last event that this process has folded.")
	logBehind    = gauge("log_behind_events", "Events that this process has yet to fold.")
	damaged      = gauge("storage_damaged", "Whether the latest background check found damage.")
	checked      = gauge("storage_checked_timestamp_seconds", "When the latest background check began.")
	natsServers  = gauge("nats_servers", "NATS servers, by whether they store events at present.", "state")
	storageUsed  = gauge("storage_used_bytes", "What a NATS server stores.", "server")
	storageFree  = gauge("storage_free_bytes", "How much more a NATS server can store.", "server")
	storageFull  = gauge("storage_full_seconds", "How long until a NATS server is full at the present rate, up to ten years.", "server")
	caExpiry     = gauge("ca_expiry_timestamp_seconds", "When the hub's CA expires.")
	clusterCount = gauge("clusters", "Member clusters, by state.", "state")
	placements   = gauge("placements", "Placements, by their worst health on any cluster.", "health")
	targets      = gauge("placement_clusters", "Pairs of a placement and a cluster, by health.", "health")
	serviceUp    = gauge("service_up", "Whether any process answers for a service.", "service")
	owedSeconds  = gauge("service_wait_seconds", "The longest that a placement has waited for a service's answer.", "service")
	drifting     = gauge("drifted_objects", "Objects on members with an open episode of drift.")
)

func gauge(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("pennant_"+name, help, labels, nil)
}

// Metrics returns the hub's metrics, and counts events from now on.
func (m *Monitor) Metrics() prometheus.Gatherer {
	folded := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "pennant_events_total", Help: "Events that this process has folded, by the service that wrote them.",
	}, []string{"service"})
	dropped := prometheus.NewCounter(prometheus.CounterOpts{
		Name: "pennant_decisions_dropped_total", Help: "Decisions that a later change had overtaken.",
	})
	m.runner.Observe(func(s *state.State, change *state.Change) {
		if change == nil {
			for service := range s.Written {
				folded.WithLabelValues(service)
			}
			return
		}
		folded.WithLabelValues(change.Events[0].Source).Add(float64(len(change.Events)))
		dropped.Add(float64(len(change.Dropped)))
	})
	registry := prometheus.NewRegistry()
	registry.MustRegister(folded, dropped, collector{m})
	return registry
}

// collector reads the gauges at each scrape.
type collector struct{ *Monitor }

// Describe sends nothing, which lets a scrape leave out what it cannot learn.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	set := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	v := c.survey(context.Background())
	set(buildInfo, 1, version.Release)
	set(logWritable, oneIf(v.logErr == nil))
	set(logSequence, float64(v.folded))
	set(logBehind, float64(v.last-min(v.last, v.folded)))
	if v.health != nil {
		set(damaged, oneIf(v.health.Damaged()))
		set(checked, float64(v.health.Checked.Unix()))
	}
	set(natsServers, float64(len(v.storage)), "up")
	set(natsServers, float64(v.servers-len(v.storage)), "down")
	for _, s := range v.storage {
		set(storageUsed, float64(s.Used), s.Server)
		set(storageFree, float64(s.Free), s.Server)
		set(storageFull, v.forecasts[s.Server].trustedFull().Seconds(), s.Server)
	}
	set(caExpiry, float64(v.caExpires.Unix()))
	for _, name := range clusterStates {
		set(clusterCount, float64(len(v.clusters[name])), name)
	}
	for i, service := range v.services {
		set(serviceUp, oneIf(v.present[i]), service)
	}
	for service, owed := range v.owed {
		set(owedSeconds, owed.Seconds(), service)
	}
	set(drifting, float64(v.drifting))
	worst, pairs := c.healths()
	for _, health := range status.Healths {
		set(placements, float64(worst[health]), string(health))
		set(targets, float64(pairs[health]), string(health))
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

// healths counts placements and their clusters. The fold goes on in between.
func (m *Monitor) healths() (worst, pairs map[status.Health]int) {
	worst, pairs = map[status.Health]int{}, map[status.Health]int{}
	var ids []events.PlacementID
	m.runner.Read(func(s *state.State) { ids = state.SortedKeys(s.Placements) })
	for _, id := range ids {
		m.runner.Read(func(s *state.State) {
			p := s.Placements[id]
			if p == nil {
				return
			}
			standings := status.Standings(s, p)
			worst[status.Summarize(s, p, standings).Health]++
			for _, standing := range standings {
				pairs[standing.Health]++
			}
		})
	}
	return worst, pairs
}
