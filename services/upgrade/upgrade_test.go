package upgrade_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/upgrade"
	"github.com/pennant-fleet/pennant/services/upgrade/facts"
	"github.com/pennant-fleet/pennant/services/upgrade/sequence"
)

func TestTranscripts(t *testing.T) { simtest.Transcripts(t, "testdata", commands, upgrade.Decider) }

var commands = map[string]simtest.Command{
	// clusters, with "NAME VERSION[/KUBELET] FLEET[/CHANNEL] [KEY=VALUE,...]" on each line
	"clusters": func(f *simtest.Fleet, _ []string, input string) string {
		for line := range strings.Lines(input) {
			join(f, append(strings.Fields(line), ""))
		}
		return ""
	},
	// sequence NAME and channel NAME, with the spec as input
	"sequence": object(pennant.KindRolloutSequence),
	"channel":  object(pennant.KindReleaseChannel),
	"rollout":  object(pennant.KindRollout),
	"window":   object(pennant.KindMaintenanceWindow),
	// start SEQUENCE VERSION TYPE...
	"start": func(f *simtest.Fleet, args []string, _ string) string {
		req := upgrade.StartRequest{Sequence: args[0], Version: args[1]}
		for _, part := range args[2:] {
			req.Types = append(req.Types, pennant.UpgradeType(part))
		}
		return send(f, upgrade.Start, req)
	},
	// control CONTROL ROLLOUT [STAGE]
	"control": func(f *simtest.Fleet, args []string, _ string) string {
		number, _ := strconv.Atoi(args[len(args)-1])
		return send(f, upgrade.Control, events.UpgradeControlled{Control: events.UpgradeControl(args[0]), Rollout: args[1], Stage: int32(number)})
	},
	// result CLUSTER..., with the driver's error, if any, as input
	"result": each(result),
	// reach CLUSTER...: each reports the version of its open attempt
	"reach": each(func(f *simtest.Fleet, name, _ string) { reach(f, name, facts.Of(f.State).Attempts[name].UpgradeTarget) }),
	// succeed CLUSTER...: both of those
	"succeed": each(func(f *simtest.Fleet, name, _ string) { succeed(f, name) }),
	"sick":    each(func(f *simtest.Fleet, name, _ string) { setHealth(f, name, false) }),
	"well":    each(func(f *simtest.Fleet, name, _ string) { setHealth(f, name, true) }),
	// wait SPAN
	"wait": func(f *simtest.Fleet, args []string, _ string) string {
		length, err := sequence.ParseSpan(pennant.Span(args[0]))
		f.Must(err)
		f.Must(f.Advance(length))
		return "now " + f.Now.Format(time.RFC3339) + "\n"
	},
	// measure VERDICT
	"measure": func(f *simtest.Fleet, args []string, input string) string {
		for _, probe := range upgrade.Probes(f.State) {
			f.Emit("rollout", &events.MetricMeasured{GateRef: probe.Ref, Verdict: events.MetricVerdict(args[0]), Message: input})
		}
		return ""
	},
	// hub RELEASE
	"hub": func(f *simtest.Fleet, args []string, _ string) string {
		f.State.Features.Processes = map[string]state.Process{"hub": {Release: args[0]}}
		return ""
	},
	"orders": func(f *simtest.Fleet, _ []string, _ string) (out string) {
		for _, name := range f.State.ClusterNames() {
			for _, o := range f.State.Missed(f.State.Clusters[name], events.Cursor{}, true).Orders.Upgrades {
				out += fmt.Sprintf("to %s: %s of %s to %s, within %s\n", name, o.Type.Word(), o.Cluster, o.Version, o.StartBy.Sub(f.Now))
			}
		}
		return out
	},
	// describe ROLLOUT
	"describe": func(f *simtest.Fleet, args []string, _ string) string {
		list, err := upgrade.List.Answer(f.State, upgrade.ListRequest{Name: args[0]}, f.Now)
		f.Must(err)
		out := fmt.Sprintf("%s: %s\n", list[0].State, list[0].Message)
		for _, stage := range list[0].Stages {
			out += fmt.Sprintf("  stage %d %s, soak %s\n", stage.Number, stage.State, stage.SoakDuration)
			for _, c := range list[0].Clusters {
				if c.Stage == stage.Number {
					out += strings.TrimRight(fmt.Sprintf("    %s %s %s", c.Name, c.State, c.Reason), " ") + "\n"
				}
			}
		}
		return out
	},
	// ready SEQUENCE
	"ready": func(f *simtest.Fleet, args []string, _ string) string {
		st := upgrade.SequenceStatus(f.State, f.State.Objects[events.SequenceKey(args[0])])
		return fmt.Sprintf("%s: %s; version %q\n", st.Conditions[0].Status, st.Conditions[0].Message, st.Version)
	},
}

func each(step func(f *simtest.Fleet, cluster, input string)) simtest.Command {
	return func(f *simtest.Fleet, args []string, input string) string {
		for _, name := range args {
			step(f, name, input)
		}
		return ""
	}
}

func manifest(kind, name, spec string) string {
	return fmt.Sprintf("apiVersion: pennant.dev/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec:\n  %s\n", kind, name, strings.ReplaceAll(spec, "\n", "\n  "))
}

// object stores one that the hub admits.
func object(kind string) simtest.Command {
	return func(f *simtest.Fleet, args []string, input string) string {
		applied := f.Applied(manifest(kind, args[0], input))[0]
		if err := sequence.Admit(f.State, []*events.Event{{Data: applied}}); err != nil {
			return "refused: " + err.Error() + "\n"
		}
		f.Emit("api", applied)
		return ""
	}
}

func send[Req any](f *simtest.Fleet, command query.Command[Req], req Req) string {
	data, err := command.Decide(f.State, req, f.Now)
	if err != nil {
		return "refused: " + err.Error() + "\n"
	}
	if len(data) > 0 {
		f.Emit("api", data...)
	}
	return ""
}

func join(f *simtest.Fleet, words []string) {
	set, err := labels.ConvertSelectorToLabelsMap(words[3])
	f.Must(err)
	set[pennant.FleetLabel], set[pennant.ChannelLabel], _ = strings.Cut(words[2], "/")
	version, kubelet, hasNodes := strings.Cut(words[1], "/")
	facts := events.Facts{Healthy: true, Kubernetes: version, Agent: "v0.1.0"}
	if hasNodes {
		facts.NodeVersions = map[string]int{kubelet: 3}
	}
	// The first report comes with the cluster, as it does from a real agent.
	doc, err := json.Marshal(set)
	f.Must(err)
	applied := f.Applied(fmt.Sprintf("{apiVersion: cluster.kubernetes-fleet.io/v1beta1, kind: MemberCluster, metadata: {name: %s, labels: %s}, spec: {}}", words[0], doc))
	f.Emit("api", append(applied, &events.ClustersObserved{Clusters: []events.Observation{{Name: words[0], Facts: facts}}})...)
}

func result(f *simtest.Fleet, name, failure string) {
	a := facts.Of(f.State).Attempts[name]
	if a == nil {
		f.T.Fatalf("%s has no open attempt", name)
		return
	}
	f.Emit("members", &events.UpgradesReported{Agent: a.Agent, Results: []events.UpgradeResult{{Seq: a.Seq, Cluster: name, Error: failure}}})
}

func reach(f *simtest.Fleet, name string, target facts.UpgradeTarget) {
	facts := f.State.Clusters[name].Facts
	switch target.Type {
	case pennant.ControlPlane:
		facts.Kubernetes = target.Version
	case pennant.Nodes:
		facts.NodeVersions = map[string]int{target.Version: 3}
	case pennant.Agent:
		facts.Agent = target.Version
	}
	f.Observe(name, facts)
}

func succeed(f *simtest.Fleet, name string) {
	result(f, name, "")
	if a := facts.Of(f.State).Attempts[name]; a != nil && a.Returned != 0 {
		reach(f, name, a.UpgradeTarget)
	}
}

func setHealth(f *simtest.Fleet, name string, healthy bool) {
	facts := f.State.Clusters[name].Facts
	facts.Healthy = healthy
	f.Observe(name, facts)
}

func TestDecisionsThatAUserOvertookAreDropped(t *testing.T) {
	f := simtest.New(t)
	join(f, []string{"a", "1.33.4", "prod", ""})
	f.Apply(manifest(pennant.KindRolloutSequence, "main", "stages: [{fleets: [prod]}]"))
	f.Apply(manifest(pennant.KindRollout, "up", "{sequence: main, type: ControlPlane, version: 1.34.0}"))
	decided := upgrade.Decider.Run(f.State, "main", f.Now).Events
	basis := f.State.Cursor.Position
	if !slices.ContainsFunc(decided, func(e *events.Event) bool { return e.Data.EventType() == new(events.UpgradesOrdered).EventType() }) {
		t.Fatal("nothing was to be ordered")
	}
	send(f, upgrade.Control, events.UpgradeControlled{Rollout: "up", Control: events.PauseUpgrade})
	for i, e := range decided {
		e.Seq, e.Basis = f.State.Cursor.Seq+1+uint64(i), basis
	}
	change, err := f.State.Fold(decided)
	if err != nil || len(change.Dropped) != len(decided) || len(f.State.Clusters["a"].Orders.Upgrades) > 0 {
		t.Fatalf("an order got past a pause (error %v)", err)
	}
}

func TestOldRolloutsOfTheHubAreForgotten(t *testing.T) {
	f := simtest.New(t, upgrade.Decider)
	join(f, []string{"a", "1.33.0", "prod/stable", ""})
	f.Apply(manifest(pennant.KindRolloutSequence, "main", "stages: [{fleets: [prod]}]"))
	for patch := 1; patch <= 30; patch++ {
		f.Apply(manifest(pennant.KindReleaseChannel, "stable", fmt.Sprintf("version: 1.33.%d", patch)))
		succeed(f, "a")
	}
	if kept := f.State.OfKind(facts.UpgradeKind); len(kept) != 22 || len(facts.Of(f.State).ByName) != 22 || facts.Of(f.State).ByName["main-1.33.30-nodes"].End != pennant.Completed {
		t.Fatalf("kept %v", kept)
	}
}
