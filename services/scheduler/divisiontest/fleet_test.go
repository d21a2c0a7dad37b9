// Package divisiontest tests divided replicas through all the deciders that have a part in them.
package divisiontest

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/api/plan"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/override"
	"github.com/pennant-fleet/pennant/services/rollout"
	rolloutfacts "github.com/pennant-fleet/pennant/services/rollout/facts"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

var deciders = []decide.Decider{selector.Decider, scheduler.Decider, override.Decider, rollout.Decider}

// Most tests are about one placement, of the namespace of the same name, with one Deployment.
const (
	shop events.PlacementID = "shop"
	web  events.Key         = "Deployment.apps/shop/web"
)

func place(name, spec string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: %s}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: %[1]s},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: %[1]s}], %s}}
`, name, spec)
}

// deployment returns one whose pods ask for one CPU each.
func deployment(namespace string, replicas int, image string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: %s}, spec: {replicas: %d,
 template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: %q, resources: {requests: {cpu: "1"}}}]}}}}
`, namespace, replicas, image)
}

func withRoom(cpus int) events.Facts {
	free := events.FreeNodes{Nodes: 1, Resources: map[string]int64{"cpu": int64(cpus) * 1000, "pods": 1000}}
	return events.Facts{Healthy: true, Nodes: []events.NodeGroup{{Free: []events.FreeNodes{free}}}}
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

func number(f *simtest.Fleet, text string) int {
	n, err := strconv.Atoi(text)
	f.Must(err)
	return n
}

// sent prints the divided numbers in the manifests that each cluster has been sent.
func sent(f *simtest.Fleet, id events.PlacementID) string {
	var clusters []string
	for _, cluster := range f.State.ClusterNames() {
		assignment, assigned := f.State.Assignment(id, cluster)
		if !assigned {
			continue
		}
		text := cluster + ":"
		for _, ref := range assignment.Objects {
			var object struct{ Spec map[string]json.RawMessage }
			f.Must(json.Unmarshal(f.State.Manifest(ref.Digest).Body, &object))
			for _, field := range state.SortedKeys(object.Spec) {
				if value := object.Spec[field]; ref.Key == web && field == "replicas" {
					text += " " + string(value)
				} else if ref.Key != web && !strings.Contains("template selector scaleTargetRef completionMode", field) {
					text += fmt.Sprintf(" %s.%s=%s", ref.Key.Name(), field, value)
				}
			}
		}
		clusters = append(clusters, fmt.Sprintf("%s (r%d)", text, assignment.Revision))
	}
	if line := strings.Join(clusters, ", "); len(line) < 110 {
		return line + "\n"
	}
	return strings.Join(clusters, "\n") + "\n"
}

// quiet runs a step, and prints only what the clusters have afterwards.
func quiet(step func(f *simtest.Fleet, args []string, input string)) simtest.Command {
	return func(f *simtest.Fleet, args []string, input string) string {
		step(f, args, input)
		return sent(f, shop)
	}
}

func unavailable(f *simtest.Fleet, cluster string, key events.Key, replicas events.Replicas) {
	problem := events.Problem{Key: key, Applied: true, Reason: "ManifestNotAvailableYet", Replicas: replicas}
	f.Report(shop, events.Outcome{Phase: events.PhaseApplied, Problems: []events.Problem{problem}}, cluster)
}

func TestTranscripts(t *testing.T) {
	onShop := rollout.Ref{Placement: shop}
	simtest.Transcripts(t, "testdata", map[string]simtest.Command{
		// place, with more of the spec as input
		"place": quiet(func(f *simtest.Fleet, _ []string, input string) { f.Apply(place("shop", input)) }),
		// web REPLICAS [IMAGE]
		"web": quiet(func(f *simtest.Fleet, args []string, _ string) {
			f.Apply(deployment("shop", number(f, args[0]), append(args, "v1")[1]))
		}),
		// room CLUSTER=CPUS...
		"room": quiet(func(f *simtest.Fleet, args []string, _ string) {
			for _, arg := range args {
				cluster, cpus, _ := strings.Cut(arg, "=")
				f.Observe(cluster, withRoom(number(f, cpus)))
			}
		}),
		// up CLUSTER... has clusters report that all is available, and settle has all do so until nothing moves.
		"up": quiet(func(f *simtest.Fleet, args []string, _ string) {
			f.Report(shop, events.Outcome{Phase: events.PhaseAvailable}, args...)
		}),
		"settle": quiet(func(f *simtest.Fleet, _ []string, _ string) { f.Converge() }),
		// down CLUSTER AVAILABLE [unschedulable], with another key than the Deployment's as input
		"down": quiet(func(f *simtest.Fleet, args []string, input string) {
			key := web
			if input != "" {
				key = events.Key(input)
			}
			unavailable(f, args[0], key, events.Replicas{Available: int32(number(f, args[1])), Unschedulable: len(args) > 2})
		}),
		// hooked CLUSTER has a hook hold everything back, and refused CLUSTER has the Deployment fail to apply.
		"hooked": quiet(func(f *simtest.Fleet, args []string, _ string) {
			hook := events.Problem{Key: "Job.batch/shop/migrate", Applied: true, Reason: "ManifestNotAvailableYet"}
			f.Report(shop, events.Outcome{Phase: events.PhaseApplied, Held: true, Problems: []events.Problem{hook}}, args...)
		}),
		"refused": quiet(func(f *simtest.Fleet, args []string, _ string) {
			f.Report(shop, events.Outcome{Phase: events.PhaseApplyFailed, Problems: []events.Problem{{Key: web, Reason: "FailedToApply"}}}, args...)
		}),
		// sent [PLACEMENT...]
		"sent": func(f *simtest.Fleet, args []string, _ string) (text string) {
			for _, id := range args {
				text += id + " " + sent(f, events.PlacementID(id))
			}
			if len(args) == 0 {
				return sent(f, shop)
			}
			return text
		},
		// several NAME... places a namespace with a Deployment of 4 for each name in one write, with more of the spec as input
		"several": func(f *simtest.Fleet, args []string, input string) string {
			var documents []string
			for _, name := range args {
				documents = append(documents, place(name, input), deployment(name, 4, "v1"))
			}
			f.Apply(strings.Join(documents, "---\n"))
			return ""
		},
		"rebalance": func(f *simtest.Fleet, _ []string, _ string) string {
			return send(f, scheduler.Rebalance, scheduler.RebalanceRequest{Placement: shop}) + sent(f, shop)
		},
		"pause": quiet(func(f *simtest.Fleet, _ []string, _ string) {
			send(f, rollout.Pause, rollout.PauseRequest{Ref: onShop})
		}),
		"resume": quiet(func(f *simtest.Fleet, _ []string, _ string) {
			send(f, rollout.Resume, rollout.ResumeRequest{Ref: onShop})
		}),
		"undo": quiet(func(f *simtest.Fleet, _ []string, _ string) { send(f, rollout.Undo, rollout.UndoRequest{Ref: onShop}) }),
		"approve": quiet(func(f *simtest.Fleet, args []string, _ string) {
			send(f, rollout.ApproveStage, rollout.ApproveRequest{Ref: onShop, Request: rolloutfacts.StagedKey(placement.KindApprovalRequest, "", args[0])})
		}),
		"summary": func(f *simtest.Fleet, _ []string, _ string) string {
			sum, _ := status.SummarizeID(f.State, shop)
			report := rollout.Describe(f.State, f.State.Placements[shop], f.Now)
			return fmt.Sprintf("%s, a wait ends: %t; %s\nrollout %s %s\n", sum.Health, sum.Available(), sum.Message, report.Phase, report.Obstacle)
		},
		"explain": func(f *simtest.Fleet, _ []string, _ string) (text string) {
			for _, w := range scheduler.Shares(f.State, f.State.Placements[shop], f.Now) {
				for _, c := range w.Clusters {
					line, err := json.Marshal(c)
					f.Must(err)
					text += string(line) + "\n"
				}
			}
			return text
		},
		// plan, with YAML documents as input
		"plan": func(f *simtest.Fleet, _ []string, input string) (text string) {
			var staged []*events.Event
			for _, data := range f.Applied(input) {
				staged = append(staged, &events.Event{Data: data})
			}
			var result plan.Plan
			planner := plan.Planner{Deciders: deciders, Access: func(events.PlacementID) plan.Access { return plan.SeeContents }}
			f.Must(planner.Run(&result, f.State, staged, f.Now))
			for _, p := range result.Placements {
				text += fmt.Sprintln(p.Shares, p.Notes)
			}
			return text
		},
	}, deciders...)
}
