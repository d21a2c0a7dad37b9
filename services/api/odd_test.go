package api_test

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apiserver/pkg/authentication/user"
	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/hub/deciders"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout"
)

// ordinary is a small fleet's worth of valid objects, one of each kind that deciders read.
var ordinary = []string{
	`{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ClusterResourcePlacement, metadata: {name: rolling},
	 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}], policy: {placementType: PickN, numberOfClusters: 2}}}`,
	`{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ResourcePlacement, metadata: {name: staged, namespace: shop},
	 spec: {resourceSelectors: [{group: "", version: v1, kind: ConfigMap}], strategy: {type: External, autoRun: {strategyName: stages}}}}`,
	`{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: StagedUpdateStrategy, metadata: {name: stages, namespace: shop},
	 spec: {stages: [{name: all, labelSelector: {}, afterStageTasks: [{type: TimedWait, waitTime: 1m}]}]}}`,
	`{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: StagedUpdateRun, metadata: {name: run, namespace: shop},
	 spec: {placementName: staged, stagedRolloutStrategyName: stages, state: Run}}`,
	`{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ResourceOverride, metadata: {name: app, namespace: shop},
	 spec: {resourceSelectors: [{group: "", version: v1, kind: ConfigMap, name: app}], policy: {overrideRules: [
	  {clusterSelector: {clusterSelectorTerms: []}, jsonPatchOverrides: [{op: add, path: /data/o, value: x}]}]}}}`,
	`{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ClusterResourcePlacementDisruptionBudget, metadata: {name: rolling}, spec: {minAvailable: 1}}`,
	`{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ClusterResourcePlacementEviction, metadata: {name: leave},
	 spec: {placementName: rolling, clusterName: a}}`,
	`{apiVersion: pennant.dev/v1alpha1, kind: MaintenanceWindow, metadata: {name: freeze},
	 spec: {type: Freeze, clusterSelector: {}, once: [{start: "2030-01-07T10:00", end: "2030-01-07T11:00"}]}}`,
	`{apiVersion: pennant.dev/v1alpha1, kind: RolloutSequence, metadata: {name: main}, spec: {stages: [{fleets: [prod], soakDuration: 1h}]}}`,
	`{apiVersion: pennant.dev/v1alpha1, kind: ReleaseChannel, metadata: {name: stable}, spec: {version: 1.34.3}}`,
}

var oddTexts = []string{
	"", "a", "0", "-1", "0%", "100%", "99999999999999999999", "1e308", "zone", "shop", "rolling", "/", "/data/o/-", "/data/~1~0", "a b\n\x00é",
	"0s", "1ns", "30d", "2562047h", "-1h", "00:00", "23:59", "0001-01-01", "9999-12-31T23:59:59-12:00", "Pacific/Kiritimati", "v99.0.0",
	"${MEMBER-CLUSTER-LABEL-KEY-", "${MEMBER-CLUSTER-NAME}", "kubernetes-fleet.io/node-count", strings.Repeat("x", 63),
}

var oddNumbers = []int64{0, 1, -1, 100, math.MaxInt32, math.MinInt32, math.MaxInt64}

// odd returns a value that differs from value in one place, which it finds by the
// schema. So it covers each field that a later change adds to a kind.
func odd(t *rapid.T, schema *apiextensionsv1.JSONSchemaProps, value any) any {
	switch {
	case len(schema.Enum) > 0:
		var choice any
		check(t, json.Unmarshal(rapid.SampledFrom(schema.Enum).Draw(t, "choice").Raw, &choice))
		return choice
	case len(schema.Properties) > 0:
		fields := map[string]any{}
		if old, ok := value.(map[string]any); ok {
			maps.Copy(fields, old)
		}
		changed := rapid.SampledFrom(state.SortedKeys(schema.Properties)).Draw(t, "field")
		for _, name := range state.SortedKeys(schema.Properties) {
			if name == changed || fields[name] == nil && slices.Contains(schema.Required, name) {
				fields[name] = odd(t, new(schema.Properties[name]), fields[name])
			}
		}
		return fields
	case schema.Type == "array":
		items, _ := value.([]any)
		items = append(slices.Clone(items), nil)
		return []any{odd(t, schema.Items.Schema, items[0])}
	case schema.Type == "object":
		return map[string]any{"zone": rapid.SampledFrom(oddTexts).Draw(t, "label")}
	case schema.Type == "boolean":
		return true
	case schema.Type == "integer" || schema.Type == "" && rapid.Bool().Draw(t, "number"):
		numbers := slices.Clone(oddNumbers)
		for _, bound := range []*float64{schema.Minimum, schema.Maximum} {
			if bound != nil {
				numbers = append(numbers, int64(*bound))
			}
		}
		return rapid.SampledFrom(numbers).Draw(t, "number")
	}
	return rapid.SampledFrom(oddTexts).Draw(t, "text")
}

func specSchemas() map[string]*apiextensionsv1.JSONSchemaProps {
	byKind := map[string]*apiextensionsv1.JSONSchemaProps{}
	for _, crd := range schemas.CRDs() {
		for _, version := range crd.Spec.Versions {
			byKind[crd.Spec.Group+"/"+version.Name+" "+crd.Spec.Names.Kind] = new(version.Schema.OpenAPIV3Schema.Properties["spec"])
		}
	}
	return byKind
}

// Whatever the API accepts, the deciders must answer, and every status must render.
func TestTheDecidersTakeOddButAcceptedObjects(t *testing.T) {
	h, specs, accepted := startHub(t), specSchemas(), 0
	must(h.apply(t, namespace("shop")))(t)
	admit := func(t *rapid.T, object *unstructured.Unstructured) []*events.Event {
		request := &events.Apply{Objects: []json.RawMessage{must(object.MarshalJSON())(t)}}
		commit, _ := h.service.Stage(t.Context(), &user.DefaultInfo{Name: "admin"}, request)
		return commit
	}
	rapid.Check(t, func(t *rapid.T) {
		f := simtest.New(t, deciders.All()...)
		for _, name := range []string{"a", "b", "c"} {
			f.Join(name, map[string]string{"zone": name, pennant.FleetLabel: "prod", pennant.ChannelLabel: "stable"})
			f.Observe(name, events.Facts{Healthy: true, Kubernetes: "v1.33.4"})
		}
		f.Apply(namespace("shop") + "\n---\n" + configMap("shop", "app", "one"))
		for _, manifest := range ordinary {
			object := parse(t, strings.ReplaceAll(manifest, "\t", ""))
			commit := admit(t, object)
			if len(commit) == 0 {
				t.Fatalf("refused: %s", manifest)
			}
			for range 3 {
				edited := object.DeepCopy()
				edited.Object["spec"] = odd(t, specs[object.GetAPIVersion()+" "+object.GetKind()], edited.Object["spec"])
				if staged := admit(t, edited); len(staged) > 0 {
					object, commit = edited, staged
					accepted++
				}
			}
			f.Must(f.Append("api", commit...))
			f.Must(f.Settle())
			f.Converge()
		}
		for _, step := range []func(){
			func() { f.Apply(configMap("shop", "app", "two")) },
			func() { f.Emit("members", &events.ClustersLost{Clusters: []string{"b"}}) },
			func() { f.Must(f.Advance(90 * time.Minute)) },
			func() { f.Apply(configMap("shop", "app", "three")) },
			f.Converge, f.RestartFromCheckpoint,
		} {
			step()
			checkAllShows(t, f)
		}
	})
	if accepted < 100 {
		t.Errorf("only %d odd objects were accepted", accepted)
	}
}

func checkAllShows(t *rapid.T, f *simtest.Fleet) {
	if troubles := f.State.SetAside.All(); len(troubles) > 0 {
		t.Fatalf("%s: %s", troubles[0].Object, troubles[0])
	}
	for _, o := range f.State.Objects {
		must(display.Status(f.State, o, display.Full))(t)
	}
	for id := range f.State.Placements {
		must(rollout.Status.Ask(t.Context(), query.Local{State: f.State}, rollout.Ref{Placement: id}))(t)
		must(queries.Explain.Ask(t.Context(), query.Local{State: f.State}, queries.ExplainRequest{Placement: id}))(t)
	}
}
