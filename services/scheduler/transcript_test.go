package scheduler_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/override"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

// Every transcript is about the placement "web", which selects the namespace "shop".
const web events.PlacementID = "web"

func TestTranscripts(t *testing.T) {
	simtest.Transcripts(t, "testdata", map[string]simtest.Command{
		// policy, with the policy as input
		"policy": func(f *simtest.Fleet, _ []string, input string) string {
			setPolicy(f, input)
			return summary(f)
		},
		// taint CLUSTER, with its list of taints as input
		"taint": func(f *simtest.Fleet, args []string, input string) string {
			setTaints(f, args[0], input)
			return ""
		},
		// budget, with its spec as input
		"budget": func(f *simtest.Fleet, _ []string, input string) string {
			setBudget(f, input)
			return ""
		},
		// evict CLUSTER...
		"evict": func(f *simtest.Fleet, args []string, _ string) string {
			evict(f, args...)
			return ""
		},
		// release [PLACEMENT]
		"release": func(f *simtest.Fleet, args []string, _ string) string {
			releaseOf(f, events.PlacementID(append(args, string(web))[0]))
			return ""
		},
		// sleep DURATION is an outage of which the scheduler learns only by waking late
		"sleep": func(f *simtest.Fleet, args []string, _ string) string {
			by, err := time.ParseDuration(args[0])
			f.Must(err)
			f.Now = f.Now.Add(by)
			f.Must(f.Settle())
			return ""
		},
		"skew": func(f *simtest.Fleet, args []string, _ string) string {
			f.Emit("members", &events.ClustersFlagged{Flags: []events.Flag{{Cluster: args[0], Concern: events.ConcernSkew, Message: "too old"}}})
			return ""
		},
		"facts": facts, "serves": serves, "downtime": downtime, "explain": explain,
	}, selector.Decider, scheduler.Decider)
}

func setPolicy(f *simtest.Fleet, policy string) {
	text, err := yaml.YAMLToJSON([]byte(policy))
	f.Must(err)
	f.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: web},
 spec: {resourceSelectors: [{version: v1, kind: Namespace, name: shop}], policy: ` + string(text) + `}}`)
}

func setTaints(f *simtest.Fleet, cluster, taints string) {
	labels, err := json.Marshal(f.State.Clusters[cluster].Labels)
	f.Must(err)
	f.Apply(fmt.Sprintf("{apiVersion: cluster.kubernetes-fleet.io/v1, kind: MemberCluster, metadata: {name: %s, labels: %s}, spec: {taints: %s}}", cluster, labels, taints))
}

func setBudget(f *simtest.Fleet, spec string) {
	f.Apply("{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ClusterResourcePlacementDisruptionBudget, metadata: {name: web}, spec: " + spec + "}")
}

// evict creates the evictions in one batch.
func evict(f *simtest.Fleet, clusters ...string) {
	var documents []string
	for i, cluster := range clusters {
		documents = append(documents, fmt.Sprintf(`{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ClusterResourcePlacementEviction,
 metadata: {name: e%d-%d}, spec: {placementName: web, clusterName: %s}}`, f.State.Cursor.Seq, i, cluster))
	}
	f.Apply(strings.Join(documents, "\n---\n"))
}

// release does at once what a rollout would do in time. The source "members"
// keeps its events out of the transcript.
func release(f *simtest.Fleet) { releaseOf(f, web) }

func releaseOf(f *simtest.Fleet, id events.PlacementID) {
	if rendered := override.Decider.Decide(f.State, string(id), f.Now).Events; len(rendered) > 0 {
		f.Emit("members", rendered...)
	}
	p := f.State.Placements[id]
	released, withdrawn := &events.Released{PlacementRef: p.Ref()}, &events.Withdrawn{PlacementRef: p.Ref()}
	for _, name := range state.SortedKeys(p.Targets) {
		if id := p.Newest().Rendered[name]; !p.Targets[name].Scheduled() {
			withdrawn.Clusters = append(withdrawn.Clusters, name)
		} else if p.Targets[name].Variant != id {
			released.Variants = append(released.Variants, events.ReleasedVariant{ID: id, Clusters: []string{name}})
		}
	}
	f.Emit("members", released, withdrawn)
}

func summary(f *simtest.Fleet) string {
	p := f.State.Placements[web]
	text := fmt.Sprintf("on %v of %d wanted\n", p.Scheduled(), p.Schedule.Wanted)
	for _, rejected := range p.Schedule.Rejected {
		text += fmt.Sprintf("  %d %s\n", rejected.Count, rejected.Reason)
	}
	return text
}

// facts takes a map from cluster to its facts. A cluster is healthy unless they say otherwise.
func facts(f *simtest.Fleet, _ []string, input string) string {
	var byCluster map[string]json.RawMessage
	f.Must(yaml.Unmarshal([]byte(input), &byCluster))
	for _, name := range state.SortedKeys(byCluster) {
		facts := events.Facts{Healthy: true}
		f.Must(json.Unmarshal(byCluster[name], &facts))
		f.Observe(name, facts)
	}
	return ""
}

// serves CLUSTER takes the kinds that it serves, by group and version.
func serves(f *simtest.Fleet, args []string, input string) string {
	var apis events.APIs
	f.Must(yaml.Unmarshal([]byte(input), &apis))
	digest := events.Sum([]byte(input))
	f.Emit("members", &events.ClustersObserved{
		Clusters: []events.Observation{{Name: args[0], Facts: events.Facts{Healthy: true}, APIs: digest}},
		APIs:     map[events.Digest]events.APIs{digest: apis},
	})
	return ""
}

// downtime DURATION stops the hub for that long and starts it again.
func downtime(f *simtest.Fleet, args []string, _ string) string {
	down, err := time.ParseDuration(args[0])
	f.Must(err)
	f.Now = f.Now.Add(down)
	f.Must(f.Append("members", &events.Event{Data: &events.ListeningResumed{}}))
	f.RestartFromCheckpoint()
	return ""
}

func explain(f *simtest.Fleet, _ []string, _ string) string {
	var out strings.Builder
	for _, v := range scheduler.Explain(f.State, f.State.Placements[web], f.Now) {
		fmt.Fprintf(&out, "%s %s", v.Cluster, map[bool]string{true: "picked", false: string(v.Rule)}[v.Picked])
		if v.Score != nil {
			fmt.Fprintf(&out, " %d/%d", v.Score.Spread, v.Score.Affinity)
		}
		fmt.Fprintf(&out, ": %s", v.Reason)
		if v.Found != "" {
			fmt.Fprintf(&out, " (%s)", v.Found)
		}
		out.WriteString("\n")
	}
	return out.String()
}
