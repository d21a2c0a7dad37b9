package rollout_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/override"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

var deciders = []decide.Decider{selector.Decider, scheduler.Decider, override.Decider, rollout.Decider}

// Most transcripts are about one placement, of the namespace of the same name.
const shop events.PlacementID = "shop"

func TestTranscripts(t *testing.T) { simtest.Transcripts(t, "testdata", commands, deciders...) }

// place writes a placement of a namespace, with more of its spec in flow style.
func place(name, spec string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: %[1]s},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: %[1]s}], %s}}`, name, spec)
}

func config(namespace, version string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: %s}, data: {version: %q}}", namespace, version)
}

func fleetObject(kind, name, spec string) string {
	return fmt.Sprintf("{apiVersion: placement.kubernetes-fleet.io/v1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
}

func run(name, placement, state, more string) string {
	return fleetObject("ClusterStagedUpdateRun", name, fmt.Sprintf("placementName: %s, stagedRolloutStrategyName: rings, state: %s, %s", placement, state, more))
}

func applying(text func(args []string, input string) string) simtest.Command {
	return func(f *simtest.Fleet, args []string, input string) string {
		f.Apply(text(args, input))
		return ""
	}
}

// send carries out a user's command, and returns its refusal.
func send[Req any](f *simtest.Fleet, command query.Command[Req], req Req) string {
	data, err := command.Decide(f.State, req, f.Now)
	if err != nil {
		return "refused: " + err.Error()
	}
	if len(data) == 0 {
		return "nothing to do"
	}
	f.Emit("api", data...)
	return ""
}

var onShop = rollout.Ref{Placement: shop}

var commands = map[string]simtest.Command{
	// place NAME, with more of the spec as input
	"place": applying(func(args []string, input string) string { return place(args[0], input) }),
	// edit VERSION [NAMESPACE...] writes a ConfigMap
	"edit": applying(func(args []string, _ string) string {
		if len(args) == 1 {
			return config(string(shop), args[0])
		}
		var documents []string
		for _, namespace := range args[1:] {
			documents = append(documents, config(namespace, args[0]))
		}
		return strings.Join(documents, "\n---\n")
	}),
	// override VALUE, or with the value as input, sets a key of the ConfigMap on every cluster
	"override": applying(func(args []string, input string) string {
		return `{apiVersion: placement.kubernetes-fleet.io/v1, kind: ResourceOverride, metadata: {name: tune, namespace: shop}, spec: {
 resourceSelectors: [{group: "", version: v1, kind: ConfigMap, name: app}],
 policy: {overrideRules: [{clusterSelector: {clusterSelectorTerms: []},
   jsonPatchOverrides: [{op: add, path: /data/tune, value: "` + append(args, input)[0] + `"}]}]}}}`
	}),
	// strategy, with its spec as input, writes the strategy "rings"
	"strategy": applying(func(_ []string, input string) string {
		return fleetObject("ClusterStagedUpdateStrategy", "rings", input)
	}),
	// run NAME STATE, with more of the spec as input
	"run":     applying(func(args []string, input string) string { return run(args[0], string(shop), args[1], input) }),
	"rollout": describe, "runstatus": runStatus, "has": has, "metric": metric, "patch": patch, "requests": requests,
	"freeze": freeze, "thaw": thaw, "sent": sent, "differs": differs, "maps": configMaps, "summary": summary, "raise": raise,
	// outage DURATION moves the clock with no decider running, and starts the hub again
	"outage": func(f *simtest.Fleet, args []string, _ string) string {
		by, err := time.ParseDuration(args[0])
		f.Must(err)
		f.Now = f.Now.Add(by)
		f.Emit("members", &events.ListeningResumed{})
		return ""
	},
	// sleep DURATION is an outage of which the deciders learn only by waking late
	"sleep": func(f *simtest.Fleet, args []string, _ string) string {
		by, err := time.ParseDuration(args[0])
		f.Must(err)
		f.Now = f.Now.Add(by)
		f.Must(f.Settle())
		return ""
	},
	"version": func(f *simtest.Fleet, _ []string, _ string) string {
		return fmt.Sprintf("%d events ago", f.State.Cursor.Seq-f.State.Version(f.State.Objects[shop.Key()])>>state.VersionShift)
	},
	"hold": func(f *simtest.Fleet, args []string, _ string) string {
		f.Emit("members", &events.ClustersHeld{Holds: []events.Hold{{Cluster: args[0]}}})
		return ""
	},
	// late CLUSTER has a cluster report Available on an earlier release than its current one
	"late": func(f *simtest.Fleet, args []string, _ string) string {
		f.Emit("members", &events.Progressed{Entries: []events.Progress{{
			Placement: shop, Release: f.State.Placements[shop].Targets[args[0]].Release - 1,
			Outcome: events.Outcome{Phase: events.PhaseAvailable}, Clusters: args[:1],
		}}})
		return ""
	},
	"conditions": func(f *simtest.Fleet, _ []string, _ string) string {
		text := conditions(statusOf[placement.PlacementStatus](f, shop.Key()).Conditions)
		return strings.TrimSpace(strings.ReplaceAll(text, shop.Key().Kind(), ""))
	},
	"history": func(f *simtest.Fleet, _ []string, _ string) (text string) {
		records, err := rollout.History.Answer(f.State, onShop, f.Now)
		f.Must(err)
		for _, r := range records {
			text += fmt.Sprintf("%d on %d clusters, last good %t, runs %v\n", r.Revision, r.Clusters, r.LastGood, r.Runs)
		}
		return text
	},
	"pause": func(f *simtest.Fleet, _ []string, input string) string {
		return send(f, rollout.Pause, rollout.PauseRequest{Ref: onShop, Reason: input})
	},
	"resume": func(f *simtest.Fleet, args []string, _ string) string {
		return send(f, rollout.Resume, rollout.ResumeRequest{Ref: onShop, Retry: len(args) > 0})
	},
	"undo": func(f *simtest.Fleet, args []string, _ string) string {
		req := rollout.UndoRequest{Ref: onShop}
		if len(args) > 0 {
			index, err := strconv.Atoi(args[0])
			f.Must(err)
			req.Revision = &index
		}
		return send(f, rollout.Undo, req)
	},
	"undo-of": func(f *simtest.Fleet, args []string, _ string) string {
		return send(f, rollout.Undo, rollout.UndoRequest{Ref: rollout.Ref{Placement: events.PlacementID(args[0])}})
	},
	// authors RUN lists those who may not approve it
	"authors": func(f *simtest.Fleet, args []string, _ string) string {
		return fmt.Sprintln(facts.Of(f.State).Runs[facts.StagedKey(placement.KindStagedRun, "", args[0])].Authors)
	},
	"confirm": func(f *simtest.Fleet, _ []string, _ string) string { return confirm(f) },
	"hotfix": func(f *simtest.Fleet, _ []string, input string) string {
		return send(f, rollout.AllowHotfix, rollout.HotfixRequest{Ref: onShop, Reason: input, For: time.Hour})
	},
	"approve": func(f *simtest.Fleet, args []string, _ string) string {
		return send(f, rollout.ApproveStage, rollout.ApproveRequest{Ref: onShop, Request: facts.StagedKey(placement.KindApprovalRequest, "", args[0])})
	},
	"skip": func(f *simtest.Fleet, args []string, input string) string {
		return send(f, rollout.WaiveStage, rollout.WaiveRequest{Ref: onShop, Run: args[0], Stage: args[1], Reason: input})
	},
}

func confirm(f *simtest.Fleet) string {
	req := rollout.ConfirmRequest{Ref: onShop}
	if held := rollout.HeldRemoval(f.State, f.State.Placements[shop]); held != nil {
		req.Clusters, req.Empty, req.Objects = held.Clusters, held.Empty, held.Objects
	}
	return send(f, rollout.ConfirmRemoval, req)
}

func describe(f *simtest.Fleet, args []string, _ string) string {
	id := events.PlacementID(append(args, string(shop))[0])
	report := rollout.Describe(f.State, f.State.Placements[id], f.Now)
	text := strings.TrimSuffix(fmt.Sprintf("%s at revision %d: %s", report.Phase, report.Revision, report.Obstacle), ": ")
	for _, st := range report.Stages {
		if st.Name != "" {
			text += fmt.Sprintf("\n  %s %s %d/%d", st.Name, st.State, st.Done, st.Total)
		}
	}
	return text
}

// has prints the ConfigMap's data as each cluster was given it.
func has(f *simtest.Fleet, _ []string, _ string) (text string) {
	for _, cluster := range f.State.ClusterNames() {
		assignment, _ := f.State.Assignment(shop, cluster)
		var object struct{ Data map[string]string }
		for _, ref := range assignment.Objects {
			f.Must(json.Unmarshal(f.State.Manifest(ref.Digest).Body, &object))
		}
		text += fmt.Sprintln(cluster, object.Data)
	}
	return text
}

func conditions(list []metav1.Condition) (text string) {
	for _, c := range list {
		text += fmt.Sprintf(" %s=%s(%s)", c.Type, c.Status, c.Reason)
	}
	return text
}

func statusOf[T any](f *simtest.Fleet, key events.Key) (rendered T) {
	text, err := display.Status(f.State, f.State.Objects[key], display.Full)
	f.Must(err)
	f.Must(json.Unmarshal(text, &rendered))
	return rendered
}

// runStatus prints a run's conditions and, with a second argument, all its stages.
func runStatus(f *simtest.Fleet, args []string, _ string) string {
	run := statusOf[placement.RunStatus](f, facts.StagedKey(placement.KindStagedRun, "", args[0]))
	text := fmt.Sprintf("run%s: %s\n", conditions(run.Conditions), run.Conditions[len(run.Conditions)-1].Message)
	for _, change := range run.FleetChanges {
		text += strings.TrimSpace(fmt.Sprintln(change.ClusterName, change.Change, change.StageName)) + "\n"
	}
	if len(args) == 1 {
		return text
	}
	for _, st := range append(run.StagesStatus, *run.DeletionStageStatus) {
		text += st.StageName + conditions(st.Conditions) + "\n"
		for _, task := range append(st.BeforeStageTaskStatus, st.AfterStageTaskStatus...) {
			text += "  " + strings.TrimSpace(string(task.Type)+" "+task.ApprovalRequestName) + conditions(task.Conditions) + "\n"
		}
		for _, c := range st.Clusters {
			text += "  " + c.ClusterName + conditions(c.Conditions) + "\n"
		}
	}
	return text
}

func requests(f *simtest.Fleet, _ []string, _ string) (text string) {
	for _, key := range f.State.OfKind("ClusterApprovalRequest." + placement.Group) {
		text += fmt.Sprintln(key.Name(), f.State.Objects[key].Labels[placement.LabelTaskType]+conditions(statusOf[placement.ApprovalStatus](f, key).Conditions))
	}
	return text
}

// patch REQUEST STATUS OBSERVED-GENERATION writes a request's Approved condition, as kubectl does.
func patch(f *simtest.Fleet, args []string, _ string) string {
	key := facts.StagedKey(placement.KindApprovalRequest, "", args[0])
	request := *state.Decode[placement.ApprovalRequest](f.State.Objects[key])
	generation, err := strconv.ParseInt(args[2], 10, 64)
	f.Must(err)
	request.Status.Conditions = []metav1.Condition{{Type: "Approved", Status: metav1.ConditionStatus(args[1]), Reason: "lgtm", ObservedGeneration: generation}}
	text, err := json.Marshal(request)
	f.Must(err)
	f.Emit("api", &events.ObjectApplied{Key: key, Object: text})
	return ""
}

// metric VERDICT answers every gate that is waited on, as the prober does.
func metric(f *simtest.Fleet, args []string, input string) string {
	probes := rollout.Probes(f.State)
	for _, probe := range probes {
		f.Emit("prober", &events.MetricMeasured{GateRef: probe.Ref, Verdict: events.MetricVerdict(args[0]), Message: input})
	}
	if len(probes) == 0 {
		return "no gate is waited on"
	}
	return ""
}
