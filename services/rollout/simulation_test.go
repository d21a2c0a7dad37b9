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
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

const soak = 10 * time.Minute

var (
	rings        = []string{"canary", "mid", "prod"}
	clusterNames = strings.Fields("a b c d e f g h i")
)

// world is a fleet in which anything may happen, and a watcher of the decisions.
type world struct {
	*simtest.Fleet
	t      *rapid.T
	staged bool
	// limit is maxUnavailable, or each stage's maxConcurrency.
	limit    int
	strategy string
	edits    int
	// before holds each target as the previous commit left it.
	before map[string]state.Target
	// healthy measures, apart from the engine, how long each run's canaries were all available.
	healthy map[events.Key]time.Duration
	// wasHealthy is the run for which that held after the commit at seen.
	wasHealthy events.Key
	seen       time.Time
}

func TestSimulation(t *testing.T) {
	for name, staged := range map[string]bool{"rolling": false, "staged": true} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			w := newWorld(t, staged)
			for range rapid.IntRange(10, 80).Draw(t, "steps") {
				w.step()
				w.checkObstacleIsNamed()
			}
			w.checkAFixFinishes()
		}))
	}
}

func newWorld(t *rapid.T, staged bool) *world {
	w := &world{
		Fleet: simtest.New(t, deciders...), t: t, staged: staged, limit: rapid.IntRange(1, 3).Draw(t, "limit"),
		healthy: map[events.Key]time.Duration{},
	}
	w.strategy = fmt.Sprintf("rollingUpdate: {maxUnavailable: %d, maxSurge: 1}", w.limit)
	if staged {
		w.strategy = "type: External, autoRun: {strategyName: rings}"
	}
	if rapid.Bool().Draw(t, "rolls back") {
		w.strategy += ", autoRollback: {progressDeadlineSeconds: 900, failureThreshold: 2}"
	}
	for i, name := range clusterNames[:6] {
		w.Join(name, map[string]string{"ring": rings[i%3]})
	}
	w.Apply(fleetObject("ClusterStagedUpdateStrategy", "rings", fmt.Sprintf(`stages: [
 {name: canary, labelSelector: {matchLabels: {ring: canary}}, maxConcurrency: %d, afterStageTasks: [{type: TimedWait, waitTime: %s}]},
 {name: mid, labelSelector: {matchLabels: {ring: mid}}, maxConcurrency: %[1]d, afterStageTasks: [{type: Approval}]},
 {name: prod, labelSelector: {matchLabels: {ring: prod}}, maxConcurrency: %[1]d, beforeStageTasks: [{type: Approval}]}]`, w.limit, soak)))
	w.OnCommit = w.watch
	w.edit()
	w.want(9)
	w.finish()
	w.edit()
	w.Report(shop, events.Outcome{Phase: events.PhaseAvailable})
	return w
}

func (w *world) placement() *state.Placement { return w.State.Placements[shop] }

func (w *world) edit() {
	w.edits++
	w.Apply(config(string(shop), fmt.Sprint(w.edits)))
}

func (w *world) want(n int) {
	w.Apply(place(string(shop), fmt.Sprintf(
		"revisionHistoryLimit: 2, policy: {placementType: PickN, numberOfClusters: %d, failover: {afterSeconds: 1200}}, strategy: {%s}", n, w.strategy)))
}

func (w *world) approve() {
	for _, pending := range rollout.PendingApprovals(w.State, w.placement()) {
		send(w.Fleet, rollout.ApproveStage, rollout.ApproveRequest{Ref: onShop, Request: pending.Request})
	}
}

func (w *world) step() {
	name := rapid.SampledFrom(clusterNames).Draw(w.t, "cluster")
	c, target := w.State.Clusters[name], w.placement().Targets[name]
	switch action := rapid.SampledFrom(strings.Fields(
		"up up up up fail blip blip converge converge edit override join lose return leave wait wait approve restart scale pause undo confirm",
	)).Draw(w.t, "action"); {
	case action == "join":
		w.Join(name, map[string]string{"ring": rapid.SampledFrom(rings).Draw(w.t, "ring")})
	case action == "wait":
		w.Must(w.Advance(time.Duration(rapid.IntRange(1, 12).Draw(w.t, "minutes")) * time.Minute))
	case action == "scale":
		w.want(rapid.IntRange(1, 9).Draw(w.t, "wanted"))
	case action == "edit":
		w.edit()
	case action == "override":
		w.edits++
		commands[action](w.Fleet, []string{fmt.Sprint(w.edits)}, "")
	case action == "approve":
		w.approve()
	case action == "converge":
		w.Converge()
	case action == "restart":
		w.RestartFromCheckpoint()
	case action == "pause" && facts.Of(w.State).For(shop).Paused != nil:
		commands["resume"](w.Fleet, nil, "")
	case action == "pause", action == "undo", action == "confirm":
		commands[action](w.Fleet, nil, "")
	case c == nil:
	case action == "leave":
		w.Delete(events.ClusterKey(name))
	case action == "lose":
		w.Emit("members", &events.ClustersLost{Clusters: []string{name}})
	case action == "return":
		w.Observe(name, c.Facts)
	case target == nil || !target.Released() || !c.Reachable():
	case action == "up":
		w.Report(shop, events.Outcome{Phase: events.PhaseAvailable}, name)
	case action == "blip":
		w.Report(shop, events.Outcome{Phase: events.PhaseDegraded}, name)
		w.Must(w.Advance(soak / 2))
		w.Converge()
	default:
		w.Report(shop, events.Outcome{Phase: events.PhaseDegraded}, name)
	}
}

// watch checks each decision against what the clusters had said before it.
func (w *world) watch(change *state.Change) {
	if len(change.Dropped) > 0 {
		w.t.Fatalf("a decision was dropped: %v", change.Dropped)
	}
	if w.wasHealthy != "" {
		w.healthy[w.wasHealthy] += w.Now.Sub(w.seen)
	}
	p, r := w.placement(), facts.Of(w.State).For(shop)
	if p == nil {
		return
	}
	for _, e := range change.Events {
		released, isRelease := e.Data.(*events.Released)
		if !isRelease {
			continue
		}
		for _, name := range released.Clusters() {
			if !w.State.Clusters[name].Reachable() || r.Paused != nil && r.Rollback == nil {
				w.t.Fatalf("released to %s while it was offline or the rollout paused", name)
			}
			if variant := p.Variants[p.Targets[name].Variant]; r.Rollback != nil && variant.Revision != r.Rollback.To {
				w.t.Fatalf("revision %d went to %s after a rollback to %d", variant.Revision, name, r.Rollback.To)
			}
			if !w.staged {
				w.checkBudget(name)
			} else if r.Rollback == nil {
				w.checkStage(name)
			}
		}
	}
	w.before, w.seen, w.wasHealthy = map[string]state.Target{}, w.Now, ""
	for name, target := range p.Targets {
		w.before[name] = *target
	}
	if run := facts.Of(w.State).Runs[r.Active]; run != nil {
		if up, down := w.count(run, 0); up > 0 && down == 0 && len(w.waiting(run, 0)) == 0 {
			w.wasHealthy = run.Key
		}
	}
}

// checkBudget fails if a release took a serving cluster down beyond maxUnavailable.
func (w *world) checkBudget(released string) {
	if before := w.before[released]; !before.Up() {
		return
	}
	var down []string
	for name, target := range w.placement().Targets {
		if target.Scheduled() && target.Released() && !target.Up() && w.State.Clusters[name].Reachable() {
			down = append(down, name)
		}
	}
	if len(down) > w.limit {
		w.t.Fatalf("the release to %s leaves %v unavailable, with a budget of %d", released, down, w.limit)
	}
}

// count tells how many of a stage's reachable clusters are up and down on the run's revision.
func (w *world) count(run *facts.Run, stage int) (up, down int) {
	for name, member := range run.Members {
		switch target := w.placement().Targets[name]; {
		case member.Stage != stage || target == nil || target.Variant != member.Variant || !w.State.Clusters[name].Reachable():
		case target.Up():
			up++
		default:
			down++
		}
	}
	return up, down
}

func (w *world) waiting(run *facts.Run, stage int) (names []string) {
	for name, member := range run.Members {
		if target := w.placement().Targets[name]; member.Stage == stage && target != nil && target.Variant != member.Variant && w.State.Clusters[name].Reachable() {
			names = append(names, name)
		}
	}
	return names
}

// checkStage fails unless some run had passed every gate before the cluster's stage.
func (w *world) checkStage(released string) {
	r, at := facts.Of(w.State).For(shop), slices.Index(rings, w.State.Clusters[released].Labels["ring"])
	var refusals []string
	for _, key := range []events.Key{r.Active, r.Last} {
		run := facts.Of(w.State).Runs[key]
		if run == nil || run.Members[released] == nil || run.Members[released].Variant != w.placement().Targets[released].Variant {
			continue
		}
		_, down := w.count(run, at)
		switch {
		case run.Progress.Current() < at:
			refusals = append(refusals, "an earlier stage is not completed")
		case at > 0 && !run.Progress.At(0).Skipped && w.healthy[key] < soak:
			refusals = append(refusals, fmt.Sprintf("the canaries were healthy for only %s", w.healthy[key]))
		case at == 2 && (!run.Progress.At(2).Before.Given() || !run.Progress.At(1).Skipped && !run.Progress.At(1).After.Given()):
			refusals = append(refusals, "an approval is missing")
		case down > w.limit && key == r.Active:
			refusals = append(refusals, fmt.Sprintf("%d clusters are under way", down))
		default:
			return
		}
	}
	w.t.Fatalf("no run may release to %s: %v", released, refusals)
}

func (w *world) checkObstacleIsNamed() {
	report := rollout.Describe(w.State, w.placement(), w.Now)
	if report.Obstacle.Why != "" {
		return
	}
	if report.Phase != rollout.Complete {
		w.t.Fatalf("the rollout is %s and names no obstacle", report.Phase)
	}
	for _, standing := range status.Standings(w.State, w.placement()) {
		if standing.Health != status.Available && standing.Health != status.Stale {
			w.t.Fatalf("no obstacle is named, yet %s is %s", standing.Cluster, standing.Health)
		}
	}
	for _, key := range facts.Of(w.State).RunsOf[shop] {
		statusOf[placement.RunStatus](w.Fleet, key)
	}
}

// finish gives the rollout all that it could ask for.
func (w *world) finish() {
	for range 6 {
		w.Converge()
		w.approve()
		confirm(w.Fleet)
		w.Converge()
		w.Must(w.Advance(soak))
	}
}

func (w *world) checkAFixFinishes() {
	for _, name := range clusterNames {
		if c := w.State.Clusters[name]; c != nil {
			w.Observe(name, c.Facts)
		} else {
			w.Join(name, map[string]string{"ring": "prod"})
		}
	}
	commands["resume"](w.Fleet, nil, "")
	w.edit()
	w.finish()
	p := w.placement()
	if report := rollout.Describe(w.State, p, w.Now); report.Phase != rollout.Complete || report.Obstacle.Why != "" {
		w.t.Fatalf("the fix is %s: %s", report.Phase, report.Obstacle)
	}
	for name, target := range p.Targets {
		if !target.Scheduled() || target.Variant != p.Newest().Rendered[name] {
			w.t.Fatalf("%s does not have the fix", name)
		}
	}
	// A checkpoint holds all that the fold keeps.
	before, err := json.Marshal(facts.Of(w.State))
	w.Must(err)
	w.RestartFromCheckpoint()
	if after, _ := json.Marshal(facts.Of(w.State)); string(before) != string(after) {
		w.t.Fatalf("a restart changed\n%s\nto\n%s", before, after)
	}
}
