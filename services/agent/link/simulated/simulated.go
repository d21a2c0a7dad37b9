// Package simulated is a member cluster in memory, behind the agent's real
// link. It is for tests and benchmarks: ten thousand fit in one process.
//
//	member, err := simulated.Start(ctx, hubConfig, "east", labels)
package simulated

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/internal/net/relay"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// Options set up a [Member]. The zero value is a healthy cluster on which
// everything is available at once.
type Options struct {
	Facts *events.Facts
	APIs  events.APIs
	// Outcome judges each assignment. The empty phase reports nothing.
	Outcome func(events.Assignment) events.Outcome
	// KeepManifests keeps bodies for [Member.Manifest], and not only digests.
	KeepManifests bool
	// Read answers users' reads of a member that [Member.Start] runs.
	Read relay.Handler
}

var commonAPIs = events.APIs{
	"v1":                           {"ConfigMap", "Namespace", "Secret", "Service", "ServiceAccount"},
	"apps/v1":                      {"DaemonSet", "Deployment", "StatefulSet"},
	"batch/v1":                     {"CronJob", "Job"},
	"rbac.authorization.k8s.io/v1": {"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"},
}

// Member implements [link.Member] and [link.IdentityStore]. It keeps its state
// from one Run to the next, as a cluster does across its agent's restarts.
type Member struct {
	options Options

	mu          sync.Mutex
	hub         link.Hub
	identity    []byte
	cursor      events.Cursor
	assignments map[events.PlacementID]events.Assignment
	users       map[events.Digest]int
	manifests   map[events.Digest]events.Manifest
}

// New returns a member with nothing on it.
func New(o Options) *Member {
	if o.Facts == nil {
		o.Facts = &events.Facts{Healthy: true, Agent: version.Release, Kubernetes: "v1.34.0"}
	}
	if o.APIs == nil {
		o.APIs = commonAPIs
	}
	if o.Outcome == nil {
		o.Outcome = func(events.Assignment) events.Outcome { return events.Outcome{Phase: events.PhaseAvailable} }
	}
	return &Member{
		options: o, assignments: map[events.PlacementID]events.Assignment{},
		users: map[events.Digest]int{}, manifests: map[events.Digest]events.Manifest{},
	}
}

// Run runs the member's agent until ctx ends. The store defaults to the member.
func (m *Member) Run(ctx context.Context, o link.Options) error {
	hub, err := m.link(ctx, o)
	if err != nil {
		return err
	}
	return hub.Run(ctx, m)
}

func (m *Member) link(ctx context.Context, o link.Options) (*link.Link, error) {
	if o.Store == nil {
		o.Store = m
	}
	hub, err := link.New(ctx, o)
	if err != nil {
		return nil, err
	}
	hub.Report(events.MemberReport{Facts: m.options.Facts, APIs: m.options.APIs})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hub = hub
	return hub, nil
}

// Hub returns the link of the latest Run, or nil.
func (m *Member) Hub() link.Hub {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.hub
}

// Receive implements [link.Member].
func (m *Member) Receive(_ context.Context, update *events.MemberUpdate) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.check(update); err != nil {
		return err
	}
	var report events.MemberReport
	var replaced []events.Assignment
	for _, a := range update.Assignments {
		for _, ref := range a.Objects {
			m.users[ref.Digest]++
		}
		replaced = append(replaced, m.assignments[a.Placement])
		outcome := m.options.Outcome(a)
		m.reportCopies(m.assignments[a.Placement], a, outcome)
		m.assignments[a.Placement] = a
		if outcome.Phase != "" {
			report.Outcomes = append(report.Outcomes, events.PlacementOutcome{Placement: a.Placement, Release: a.Release, Outcome: outcome})
		}
	}
	for _, w := range update.Withdrawals {
		replaced = append(replaced, m.assignments[w.Placement])
		removed := events.Outcome{Phase: events.PhaseRemoved}
		m.reportCopies(m.assignments[w.Placement], events.Assignment{}, removed)
		delete(m.assignments, w.Placement)
		report.Outcomes = append(report.Outcomes, events.PlacementOutcome{Placement: w.Placement, Release: w.Release, Outcome: removed})
	}
	if m.options.KeepManifests {
		for _, manifest := range update.Manifests {
			m.manifests[manifest.Digest] = manifest
		}
	}
	m.forget(replaced)
	m.cursor = update.Cursor
	m.hub.Report(report)
	return nil
}

func (m *Member) check(update *events.MemberUpdate) error {
	sent := make(map[events.Digest]bool, len(update.Manifests))
	for _, manifest := range update.Manifests {
		sent[manifest.Digest] = true
	}
	for _, a := range update.Assignments {
		for _, ref := range a.Objects {
			if !sent[ref.Digest] && m.users[ref.Digest] == 0 {
				return fmt.Errorf("%s lacks the manifest of %s", a.Placement, ref.Key)
			}
		}
	}
	return nil
}

func (m *Member) forget(assignments []events.Assignment) {
	for _, a := range assignments {
		for _, ref := range a.Objects {
			m.users[ref.Digest]--
			if m.users[ref.Digest] == 0 {
				delete(m.users, ref.Digest)
				delete(m.manifests, ref.Digest)
			}
		}
	}
}

// Cursor implements [link.Member].
func (m *Member) Cursor() events.Cursor {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.cursor
}

// Holds implements [link.Member].
func (m *Member) Holds(digest events.Digest) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.users[digest] > 0
}

// Assigned implements [link.Member].
func (m *Member) Assigned() map[events.PlacementID]events.Digest {
	assigned := map[events.PlacementID]events.Digest{}
	for id, a := range m.Assignments() {
		assigned[id] = a.Digest
	}
	return assigned
}

// Assignments returns what is on the member.
func (m *Member) Assignments() map[events.PlacementID]events.Assignment {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.assignments)
}

// Manifest returns an object on the member. It needs KeepManifests.
func (m *Member) Manifest(key events.Key) (events.Manifest, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, manifest := range m.manifests {
		if manifest.Key == key {
			return manifest, true
		}
	}
	return events.Manifest{}, false
}

// LoadIdentity implements [link.IdentityStore].
func (m *Member) LoadIdentity(context.Context) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.identity, nil
}

// SaveIdentity implements [link.IdentityStore].
func (m *Member) SaveIdentity(_ context.Context, identity []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.identity = slices.Clone(identity)
	return nil
}
