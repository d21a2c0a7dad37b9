package upgrade_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
	"github.com/pennant-fleet/pennant/services/internal/kube/kubeversion"
	"github.com/pennant-fleet/pennant/services/upgrade"
	"github.com/pennant-fleet/pennant/services/upgrade/facts"
	"github.com/pennant-fleet/pennant/services/upgrade/sequence"
)

const simulatedStages = `stages:
- {fleets: [prod], labelSelector: ring=early, soakDuration: 1d}
- {fleets: [test], soakDuration: 2d, maxConcurrency: 1}
- {fleets: [prod], soakDuration: 1h}`

// Clusters fail, fall silent, join, leave and move, while versions appear and the hub restarts.
func TestNoDisorderBreaksARule(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := simtest.New(t, upgrade.Decider)
		f.OnCommit = func(change *state.Change) { checkCommit(f, change) }
		f.Apply(manifest(pennant.KindRolloutSequence, "main", simulatedStages))
		f.Apply(manifest(pennant.KindMaintenanceWindow, "nights", `{clusterSelector: {matchLabels: {ring: late}}, weekly: [{start: "22:00", end: "04:00"}]}`))
		versions := []string{"1.33.5", "1.33.9", "1.34.0", "1.34.2", "1.35.0"}
		f.Apply(manifest(pennant.KindReleaseChannel, "stable", "version: "+versions[0]))
		for range rapid.IntRange(10, 60).Draw(t, "steps") {
			name := rapid.SampledFrom([]string{"a", "b", "c", "d"}).Draw(t, "cluster")
			if rapid.IntRange(0, 12).Draw(t, "release") == 0 && len(versions) > 1 {
				versions = versions[1:]
				f.Apply(manifest(pennant.KindReleaseChannel, "stable", "version: "+versions[0]))
			}
			disturb(t, f, name)
		}
		for _, u := range facts.Of(f.State).Active("main") {
			if u.Message == "" {
				t.Fatalf("%s does not say what it waits for", u.Rollout)
			}
			send(f, upgrade.Control, events.UpgradeControlled{Rollout: u.Rollout, Control: events.ResumeUpgrade})
		}
		f.Apply(manifest(pennant.KindRolloutSequence, "main", simulatedStages+"\nforceSoakAfter: 2d"))
		f.Must(f.Advance(90 * 24 * time.Hour))
		if left := facts.Of(f.State).Active("main"); len(left)+len(facts.Of(f.State).Attempts) > 0 {
			t.Fatalf("%d rollouts and %d attempts never ended", len(left), len(facts.Of(f.State).Attempts))
		}
	})
}

func disturb(t *rapid.T, f *simtest.Fleet, name string) {
	pick := func(label string, options ...string) string { return rapid.SampledFrom(options).Draw(t, label) }
	c, open, active := f.State.Clusters[name], facts.Of(f.State).Attempts[name], facts.Of(f.State).Active("main")
	switch step := pick("step", "succeed", "succeed", "succeed", "wait", "wait", "fail", "health", "lose", "move", "leave", "control", "restart"); {
	case c == nil:
		version := pick("version", "1.33.4/1.33.4", "1.33.4/1.30.0", "1.32.1/1.32.1", "1.34.2")
		join(f, []string{name, version, pick("fleet", "prod", "test", "other") + "/stable", "ring=" + pick("ring", "early", "late")})
	case step == "succeed" && open != nil:
		succeed(f, name)
	case step == "fail" && open != nil:
		result(f, name, "it broke")
	case step == "health":
		setHealth(f, name, rapid.Bool().Draw(t, "healthy"))
	case step == "lose":
		f.Emit("members", &events.ClustersLost{Clusters: []string{name}})
	case step == "move":
		f.Join(name, map[string]string{pennant.FleetLabel: pick("fleet", "prod", "test"), pennant.ChannelLabel: "stable", "ring": pick("ring", "early", "late")})
	case step == "leave":
		f.Delete(events.ClusterKey(name))
	case step == "control" && len(active) > 0:
		control := events.UpgradeControl(pick("control", "pause", "resume", "resume", "cancel"))
		send(f, upgrade.Control, events.UpgradeControlled{Rollout: rapid.SampledFrom(active).Draw(t, "rollout").Rollout, Control: control})
	case step == "restart":
		before := steps(f)
		f.RestartFromCheckpoint()
		if steps(f) != before {
			t.Fatalf("a restart found work that had been missed")
		}
	default:
		f.Must(f.Advance(time.Duration(rapid.IntRange(1, 40).Draw(t, "hours")) * time.Hour))
	}
}

// steps spells out the stages and attempts of all rollouts.
func steps(f *simtest.Fleet) string {
	all := []any{len(facts.Of(f.State).Attempts)}
	for _, u := range facts.Of(f.State).OfSequence("main") {
		all = append(all, u.Progress, u.End)
	}
	text, err := json.Marshal(all)
	f.Must(err)
	return string(text)
}

func checkCommit(f *simtest.Fleet, change *state.Change) {
	for _, e := range change.Events {
		if ordered, ok := e.Data.(*events.UpgradesOrdered); ok {
			for _, attempt := range ordered.Attempts {
				if err := checkOrder(f, facts.Of(f.State).ByName[ordered.Rollout], f.State.Clusters[attempt.Cluster], e.Seq); err != nil {
					f.T.Fatalf("%s on %s: %v", ordered.Rollout, attempt.Cluster, err)
				}
			}
		}
	}
}

func checkOrder(f *simtest.Fleet, u *facts.Upgrade, c *state.Cluster, seq uint64) error {
	spec := facts.Sequence(f.State, "main")
	at := sequence.StageOf(spec, c.Labels)
	target, _ := kubeversion.Parse(u.Version)
	controlPlane, _ := sequence.Current(c, pennant.ControlPlane)
	kubelet, _ := sequence.Current(c, pennant.Nodes)
	running := 0
	for _, other := range u.Clusters {
		if other.Stage == at && other.Operation == seq {
			running++
		}
	}
	switch {
	case at < 0 || at != u.Progress.Current():
		return fmt.Errorf("it is in stage %d, and the rollout at %d", at, u.Progress.Current())
	case slices.ContainsFunc(spec.Stages[:at], func(stage pennant.SequenceStage) bool { return !soaked(u, spec, stage) }):
		return fmt.Errorf("an earlier stage did not soak: %+v", u.Progress)
	case facts.Of(f.State).Attempts[c.Name].Seq != seq || len(c.Orders.Upgrades) != 1:
		return fmt.Errorf("it has the orders %+v", c.Orders.Upgrades)
	case facts.UpgradeSpec(f.State, u).Paused || !c.Reachable() || at == 1 && running > 1:
		return fmt.Errorf("paused, silent or too many at once: %+v", u)
	case !window.Load(f.State, pennant.ActivityUpgrades, f.Now).Check(c.Labels).Open:
		return fmt.Errorf("its window is closed at %s", f.Now)
	case u.Type == pennant.Nodes:
		return kubeversion.CheckNodes(controlPlane, target)
	}
	return kubeversion.CheckControlPlane(controlPlane, target, kubelet)
}

func soaked(u *facts.Upgrade, spec *pennant.SequenceSpec, stage pennant.SequenceStage) bool {
	record := u.Progress.At(slices.IndexFunc(spec.Stages, func(other pennant.SequenceStage) bool { return other.SoakDuration == stage.SoakDuration }))
	return record.Completed.Sub(record.Updated) >= sequence.Length(stage.SoakDuration, 0)
}
