package rollout_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// gated is a second placement of the same namespace, whose production stage needs an approval.
const gated events.PlacementID = "gated"

const appKey events.Key = "ConfigMap/shop/app"

var extraMaps = strings.Fields("m1 m2 m3 m4 m5 m6 m7")

// strategies are apply strategies in the order of how much they let an agent write.
var strategies = []string{"{type: ReportDiff}", "{whenToApply: IfNotDrifted}", "{}"}

// team makes ordinary mistakes on a fleet whose decisions are delayed at random.
// It checks the member streams against what it has itself asked for and been
// told, and not against the deciders' reasoning.
type team struct {
	*simtest.Fleet
	t *rapid.T
	// What the team has written.
	env, namespace string
	strategy       map[events.PlacementID]int
	version        int
	leave          bool
	// The gates that the hub has acknowledged.
	frozen bool
	paused map[events.PlacementID]bool
	// confirmed is set once the team has confirmed a removal, or deleted the placement.
	confirmed map[events.PlacementID]bool
	// undone is the version that the team took back from shop, or 0.
	undone int
	// approved is the newest version, and the strategy that writes most, that production may have of gated.
	approved struct{ version, strategy int }
	// existing holds the clusters on which an app that differs was there first.
	existing map[string]bool
	// unwell holds the last event after which shop was not up on each cluster, and
	// changed the release of shop that last took each down.
	unwell map[string]uint64
	// basis is that of the commit being checked.
	basis   uint64
	changed map[string]uint64
	// streams holds what each cluster was last sent of each placement.
	streams map[string]map[events.PlacementID]*events.Assignment
}

// TestNoMistakePassesAGate is repeated with RAPID_SEED, and made longer with -rapid.checks.
func TestNoMistakePassesAGate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newTeam(t)
		for range rapid.IntRange(15, 60).Draw(t, "steps") {
			m.step()
		}
		m.checkItAllEnds()
	})
}

func newTeam(t *rapid.T) *team {
	m := &team{
		Fleet: simtest.New(t, deciders...), t: t, env: "shop", namespace: "shop", version: 1,
		strategy: map[events.PlacementID]int{}, paused: map[events.PlacementID]bool{}, confirmed: map[events.PlacementID]bool{},
		unwell: map[string]uint64{}, changed: map[string]uint64{}, existing: map[string]bool{}, streams: map[string]map[events.PlacementID]*events.Assignment{},
	}
	for _, name := range clusterNames[:4] {
		m.label(name, "shop")
		m.existing[name] = rapid.Bool().Draw(t, "app exists")
		m.streams[name] = map[events.PlacementID]*events.Assignment{}
	}
	m.OnCommit = m.watch
	m.Apply(fleetObject("ClusterStagedUpdateStrategy", "rings", `stages: [{name: canary, labelSelector: {matchLabels: {ring: canary}}},
 {name: prod, labelSelector: {matchLabels: {ring: prod}}, beforeStageTasks: [{type: Approval}]}]`))
	m.writeObjects()
	m.strategy[shop], m.strategy[gated] = rapid.IntRange(0, 2).Draw(t, "strategy"), rapid.IntRange(0, 2).Draw(t, "strategy")
	m.writePlacement(shop)
	m.writePlacement(gated)
	if rapid.Bool().Draw(t, "starts settled") {
		m.finish()
	}
	m.Delay = func(string) bool { return rapid.IntRange(0, 2).Draw(t, "delay") == 2 }
	return m
}

func (m *team) label(cluster, env string) {
	ring := "prod"
	if cluster == clusterNames[0] {
		ring = "canary"
	}
	m.Join(cluster, map[string]string{"env": env, "ring": ring})
}

func (m *team) writeObjects() {
	m.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n" + config("shop", fmt.Sprint(m.version)) +
		"\n---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}}")
	configMaps(m.Fleet, extraMaps, "")
}

func (m *team) writePlacement(id events.PlacementID) {
	strategy, leave := "applyStrategy: "+strategies[m.strategy[id]], ""
	if id == gated {
		strategy += ", type: External, autoRun: {strategyName: rings}"
	}
	if m.leave {
		leave = "whenNoLongerMatching: Leave,"
	}
	m.Apply(fleetObject("ClusterResourcePlacement", string(id), fmt.Sprintf(`resourceSelectors: [{group: "", version: v1, kind: Namespace, name: %s},
 {group: rbac.authorization.k8s.io, version: v1, kind: ClusterRole, name: reader}], strategy: {%s}, policy: {%s affinity: {clusterAffinity: {
 requiredDuringSchedulingIgnoredDuringExecution: {clusterSelectorTerms: [{labelSelector: {matchLabels: {env: %s}}}]}}}}`, m.namespace, strategy, leave, m.env)))
}

func (m *team) step() {
	id := rapid.SampledFrom([]events.PlacementID{shop, shop, gated}).Draw(m.t, "placement")
	ref, p := rollout.Ref{Placement: id}, m.State.Placements[id]
	switch action := rapid.SampledFrom(strings.Fields(`report report report report report wait wait edit edit other strategy strategy
 mistype-env mistype-namespace mend mend delete-objects delete relabel leave freeze pause undo approve approve confirm restart`)).Draw(m.t, "action"); {
	case action == "report":
		m.report(rapid.IntRange(0, 5).Draw(m.t, "failure") == 5)
	case action == "wait":
		m.Must(m.Advance(2 * time.Minute))
	case action == "edit":
		m.version++
		m.Apply(config("shop", fmt.Sprint(m.version)))
	case action == "other":
		configMaps(m.Fleet, []string{fmt.Sprint("x", rapid.IntRange(1, 2).Draw(m.t, "name"))}, "")
	case action == "strategy":
		m.strategy[id] = rapid.IntRange(0, 2).Draw(m.t, "strategy")
		m.writePlacement(id)
	case action == "mistype-env":
		m.env = "shpo"
		m.writePlacement(id)
	case action == "mistype-namespace":
		m.namespace = "shpo"
		m.writePlacement(id)
	case action == "mend":
		m.env, m.namespace = "shop", "shop"
		m.writeObjects()
		m.writePlacement(id)
	case action == "delete-objects" && m.State.Objects["ConfigMap/shop/m1"] != nil:
		var keys []events.Key
		for _, name := range extraMaps {
			keys = append(keys, events.Key("ConfigMap/shop/"+name))
		}
		m.Delete(keys...)
	case action == "relabel":
		m.label(rapid.SampledFrom(clusterNames[:4]).Draw(m.t, "cluster"), rapid.SampledFrom([]string{"shop", "dev"}).Draw(m.t, "env"))
	case action == "leave":
		m.leave = !m.leave
		m.writePlacement(id)
	case action == "freeze" && m.frozen:
		thaw(m.Fleet, nil, "")
	case action == "freeze":
		freeze(m.Fleet, nil, "")
	case action == "restart":
		m.RestartFromCheckpoint()
	case p == nil:
	case action == "delete":
		m.Delete(id.Key())
	case action == "pause" && m.paused[id]:
		send(m.Fleet, rollout.Resume, rollout.ResumeRequest{Ref: ref})
	case action == "pause":
		send(m.Fleet, rollout.Pause, rollout.PauseRequest{Ref: ref})
	case action == "undo" && id == shop && m.undone == 0:
		send(m.Fleet, rollout.Undo, rollout.UndoRequest{Ref: ref})
	case action == "approve":
		m.approve()
	case action == "confirm":
		m.confirm(id)
	}
}

func (m *team) approve() {
	if p := m.State.Placements[gated]; p != nil {
		for _, pending := range rollout.PendingApprovals(m.State, p) {
			send(m.Fleet, rollout.ApproveStage, rollout.ApproveRequest{Ref: rollout.Ref{Placement: gated}, Request: pending.Request})
		}
	}
}

func (m *team) confirm(id events.PlacementID) {
	if held := rollout.HeldRemoval(m.State, m.State.Placements[id]); held != nil {
		send(m.Fleet, rollout.ConfirmRemoval, rollout.ConfirmRequest{Ref: rollout.Ref{Placement: id}, Clusters: held.Clusters, Empty: held.Empty, Objects: held.Objects})
	}
}

// report has every agent answer its stream, as a real one would.
func (m *team) report(fail bool) {
	for _, name := range clusterNames[:4] {
		for _, id := range []events.PlacementID{shop, gated} {
			if _, withdrawn := m.State.Withdrawal(id, name); withdrawn {
				m.Report(id, events.Outcome{Phase: events.PhaseRemoved}, name)
			}
			a, assigned := m.State.Assignment(id, name)
			if !assigned {
				continue
			}
			outcome := events.Outcome{Phase: events.PhaseAvailable}
			switch {
			case a.Settings.Apply.Type == placement.ReportDiff:
				outcome.Phase = events.PhaseDiffReported
			case m.existing[name] && !state.AdoptsDiffering(a.Settings):
				outcome = events.Outcome{Phase: events.PhaseApplyFailed, Diffs: []events.ObjectDiff{{Key: appKey}}}
			case fail && m.State.Placements[id].Targets[name].Outcome == nil:
				outcome.Phase = events.PhaseDegraded
			}
			if m.State.Placements[id].Targets[name].Phase() != outcome.Phase {
				m.Report(id, outcome, name)
			}
		}
	}
}

// versionOf returns the version in a manifest of the app, or 0.
func (m *team) versionOf(digest events.Digest) int {
	var app struct {
		Data struct {
			Version int `json:",string"`
		}
	}
	if manifest := m.State.Manifest(digest); manifest != nil {
		m.Must(json.Unmarshal(manifest.Body, &app))
	}
	return app.Data.Version
}

func (m *team) versionIn(objects []events.ManifestRef) int {
	if i := slices.IndexFunc(objects, func(ref events.ManifestRef) bool { return ref.Key == appKey }); i >= 0 {
		return m.versionOf(objects[i].Digest)
	}
	return 0
}

// rank is the index in strategies.
func rank(settings events.Settings) int {
	switch {
	case settings.Apply.Type == placement.ReportDiff:
		return 0
	case settings.Apply.WhenToApply == placement.ApplyIfNotDrifted:
		return 1
	}
	return 2
}

// watch notes what users were told, and checks each message to a member against it.
func (m *team) watch(change *state.Change) {
	m.basis = change.Events[0].Basis.Seq
	for _, e := range change.Events {
		if e.Source == "api" && !slices.Contains(change.Dropped, e.Seq) {
			m.acknowledged(e.Data)
		}
	}
	for _, cluster := range state.SortedKeys(change.Streams) {
		for _, id := range state.SortedKeys(change.Streams[cluster].Placements) {
			before := m.streams[cluster][id]
			if a, assigned := m.State.Assignment(id, cluster); assigned {
				m.streams[cluster][id] = &a
				m.checkRelease(cluster, before, &a)
			} else {
				delete(m.streams[cluster], id)
				m.checkWithdrawal(cluster, id)
			}
		}
	}
	for cluster := range m.streams {
		if t := m.State.ReleasedTo(shop, cluster); t != nil && !t.Up() {
			m.unwell[cluster] = m.State.Cursor.Seq
		}
	}
}

func (m *team) acknowledged(data events.Data) {
	m.frozen = m.State.Objects[freezeKey] != nil
	switch d := data.(type) {
	case *events.RolloutPaused:
		m.paused[d.Placement] = true
	case *events.RolloutResumed:
		m.paused[d.Placement] = false
		if d.Retry {
			m.undone = 0
		}
	case *events.RemovalConfirmed:
		m.confirmed[d.Placement] = true
	case *events.RolledBack:
		p := m.State.Placements[shop]
		if from := m.versionIn(p.Newest().Objects); from != m.versionIn(p.Revision(d.To).Objects) {
			m.undone = from
		}
	case *events.StageApproved:
		run := facts.Of(m.State).Runs[d.Run]
		m.approved.version = max(m.approved.version, m.versionIn(m.State.Placements[gated].Revision(run.Revision).Objects))
		m.approved.strategy = max(m.approved.strategy, rank(events.Settings{Apply: run.Apply}))
	case *events.ObjectDeleted:
		if id, ok := d.Key.Placement(); ok {
			m.confirmed[id], m.paused[id] = true, false
			if id == shop {
				m.undone = 0
			}
		}
	}
}

func (m *team) checkRelease(cluster string, before, now *events.Assignment) {
	id, version, prod := now.Placement, m.versionIn(now.Objects), cluster != clusterNames[0]
	adopts := state.AdoptsDiffering(now.Settings) && m.existing[cluster]
	if before != nil && before.Digest == now.Digest && rank(now.Settings) <= rank(before.Settings) && (!adopts || state.AdoptsDiffering(before.Settings)) {
		return // It writes no more than before, and may go at once.
	}
	undoing := facts.Of(m.State).For(id).Rollback != nil
	switch {
	case m.frozen:
		m.t.Fatalf("%s went to %s in a freeze", id, cluster)
	case m.paused[id] && !undoing:
		m.t.Fatalf("%s went to %s while it was paused", id, cluster)
	case id == shop && version == m.undone && version != 0 && version == m.version:
		m.t.Fatalf("the undone version %d went to %s again", version, cluster)
	case id == gated && prod && (version > m.approved.version || rank(now.Settings) > m.approved.strategy):
		m.t.Fatalf("version %d went to %s under strategy %d, with only %+v approved", version, cluster, rank(now.Settings), m.approved)
	}
	if before != nil && !undoing && !m.confirmed[id] {
		m.checkNoMassRemoval(cluster, before.Objects, now.Objects)
	}
	if id == shop && rank(now.Settings) > 0 && (adopts || before != nil) {
		m.checkBudget(cluster, before, now)
	}
	if adopts {
		m.existing[cluster] = false
	}
	if shared := facts.SharedManifest(m.State, shop, gated, cluster, appKey); prod && m.versionOf(shared) > m.approved.version {
		m.t.Fatalf("the shared app is at version %d on %s, with only %d approved", m.versionOf(shared), cluster, m.approved.version)
	}
}

func (m *team) checkNoMassRemoval(cluster string, before, now []events.ManifestRef) {
	for _, key := range []events.Key{state.NamespaceKey("shop"), "ConfigMap/shop/m1"} {
		has := func(ref events.ManifestRef) bool { return ref.Key == key }
		if slices.ContainsFunc(before, has) && !slices.ContainsFunc(now, has) {
			m.t.Fatalf("%s and more left %s without a confirmation", key, cluster)
		}
	}
}

// checkBudget fails if a release changed what ran on a cluster while another that
// the rollout had changed was not known to be up. The default budget is one of four.
func (m *team) checkBudget(cluster string, before, now *events.Assignment) {
	if before != nil && m.unwell[cluster] >= m.basis && rank(now.Settings) <= rank(before.Settings) && (!m.existing[cluster] || !state.AdoptsDiffering(now.Settings)) {
		return // It was down when the release was decided.
	}
	for other, t := range m.State.Placements[shop].Targets {
		if other != cluster && t.Scheduled() && t.Released() && m.changed[other] == t.Release && !t.Up() && t.Interim == nil {
			m.t.Fatalf("%s was changed while %s is %q", cluster, other, t.Phase())
		}
	}
	m.changed[cluster] = now.Release
}

func (m *team) checkWithdrawal(cluster string, id events.PlacementID) {
	p := m.State.Placements[id]
	switch {
	case m.frozen:
		m.t.Fatalf("%s left %s in a freeze", id, cluster)
	case m.paused[id]:
		m.t.Fatalf("%s left %s while it was paused", id, cluster)
	case !m.confirmed[id] && len(p.Targets) == 0:
		m.t.Fatalf("%s left its last cluster without a confirmation", id)
	}
}

// finish gives the rollouts all that they could ask for.
func (m *team) finish() {
	for range 10 {
		m.report(false)
		m.approve()
		for _, id := range state.SortedKeys(m.State.Placements) {
			m.confirm(id)
		}
		m.Must(m.Advance(2 * time.Minute))
	}
}

// checkItAllEnds fails if the gates hold a correct change for good.
func (m *team) checkItAllEnds() {
	m.Delay, m.env, m.namespace = nil, "shop", "shop"
	if m.frozen {
		thaw(m.Fleet, nil, "")
	}
	for _, name := range clusterNames[:4] {
		m.label(name, "shop")
	}
	m.version++
	m.writeObjects()
	for _, id := range []events.PlacementID{shop, gated} {
		m.strategy[id] = len(strategies) - 1
		m.writePlacement(id)
		send(m.Fleet, rollout.Resume, rollout.ResumeRequest{Ref: rollout.Ref{Placement: id}, Retry: facts.Of(m.State).For(id).Undone != nil})
	}
	m.finish()
	m.finish()
	for cluster, streams := range m.streams {
		for _, id := range []events.PlacementID{shop, gated} {
			if a := streams[id]; a == nil || m.versionIn(a.Objects) != m.version || rank(a.Settings) != m.strategy[id] || m.existing[cluster] {
				m.t.Fatalf("%s never got the fix of %s: %s", cluster, id, rollout.Obstacle(m.State, m.State.Placements[id], m.Now))
			}
		}
	}
}
