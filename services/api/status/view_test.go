package status_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/override"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

const viewedObjects = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: shop}, data: {v: %[1]s}}
---
{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ClusterResourcePlacement, metadata: {name: my-web}, spec: {
  resourceSelectors: [{version: v1, kind: Namespace, name: shop}], statusReportingScope: NamespaceAccessible,
  policy: {placementType: PickN, numberOfClusters: 1, tolerations: [{key: %[1]s}]},
  strategy: {reportBackStrategy: {type: Mirror, destination: %[2]s}}}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ResourcePlacement, metadata: {name: app, namespace: shop}, spec: {
  resourceSelectors: [{version: v1, kind: ConfigMap}], policy: {placementType: PickFixed, clusterNames: [eu-1]}}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ResourceOverride, metadata: {name: o, namespace: shop}, spec: {
  resourceSelectors: [{version: v1, kind: ConfigMap, name: app}],
  policy: {overrideRules: [{clusterSelector: {}, jsonPatchOverrides: [{op: add, path: /data/o, value: %[1]s}]}]}}}`

const viewedConfigMap events.Key = "ConfigMap/shop/app"

// viewedFleet has my-web in its second revision and policy, available on eu-2.
func viewedFleet(t *testing.T, mirror placement.ReportBackDestination) *simtest.Fleet {
	f := simtest.New(t, selector.Decider, scheduler.Decider, override.Decider)
	f.Join("eu-1", nil)
	f.Join("eu-2", nil)
	f.Apply(fmt.Sprintf(viewedObjects, "one", mirror))
	f.Apply(fmt.Sprintf(viewedObjects, "two", mirror))
	releaseViewed(f)
	f.Report("my-web", events.Outcome{Phase: events.PhaseAvailable, Statuses: []events.ObjectStatus{
		{Key: viewedConfigMap, Status: json.RawMessage(`{"ready":1}`)},
		{Key: events.ClusterKey("eu-1"), Status: json.RawMessage(`{"forged":1}`)},
	}})
	return f
}

func releaseViewed(f *simtest.Fleet) {
	p := f.State.Placements["my-web"]
	f.Emit("rollout", &events.Released{PlacementRef: p.Ref(), Settings: p.WantedSettings(),
		Variants: []events.ReleasedVariant{{ID: p.Newest().Rendered["eu-2"], Clusters: []string{"eu-2"}}}})
}

func decodeView[T any](f *simtest.Fleet, view display.View) (typed T) {
	text, err := view.JSON()
	f.Must(err)
	f.Must(json.Unmarshal(text, &typed))
	return typed
}

func TestViewsAreListedFoundByNameAndFitTheirSchemas(t *testing.T) {
	f := viewedFleet(t, placement.WorkAPI)
	var got []string
	for _, crd := range schemas.CRDs() {
		kind := crd.Spec.Names.Kind
		if _, isView := display.ViewSource(crd.Spec.Group, kind); !isView {
			continue
		}
		var schema apiextensions.JSONSchemaProps
		f.Must(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &schema, nil))
		validator, _, err := validation.NewSchemaValidator(&schema)
		f.Must(err)
		for _, view := range display.Views(f.State, kind, "", "") {
			object := decodeView[map[string]any](f, view)
			if errs := validation.ValidateCustomResource(nil, object, validator); len(errs) > 0 {
				t.Errorf("%s %s: %v", kind, view.Name, errs)
			}
			if found := display.Views(f.State, kind, view.Namespace, view.Name); len(found) != 1 || !reflect.DeepEqual(decodeView[map[string]any](f, found[0]), object) {
				t.Errorf("%s %s is not found by its name", kind, view.Name)
			}
			if strings.HasSuffix(kind, "Binding") {
				view.Name = view.Name[:len(view.Name)-8]
			}
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %s/%s %s", kind, view.Namespace, view.Name, view.Labels[placement.LabelLatestSnapshot])))
		}
		if views := display.Views(f.State, kind, "elsewhere", ""); len(views) > 0 {
			t.Errorf("%s has views in another namespace", kind)
		}
	}
	want := []string{
		"ClusterResourceBinding /my-web-eu-2-",
		"ClusterResourcePlacementStatus shop/my-web",
		"ClusterResourceSnapshot /my-web-0-snapshot false", "ClusterResourceSnapshot /my-web-1-snapshot true",
		"ClusterSchedulingPolicySnapshot /my-web-0 false", "ClusterSchedulingPolicySnapshot /my-web-1 true",
		"ResourceBinding shop/app-eu-1-",
		"ResourceOverrideSnapshot shop/o-0 false", "ResourceOverrideSnapshot shop/o-1 true",
		"ResourceSnapshot shop/app-0-snapshot false", "ResourceSnapshot shop/app-1-snapshot true",
		"SchedulingPolicySnapshot shop/app-0 true",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func TestABindingNamesItsSnapshotsAndMirrorsStatus(t *testing.T) {
	f := viewedFleet(t, placement.WorkAPI)
	binding := decodeView[placement.ClusterResourceBinding](f, display.Views(f.State, placement.KindClusterResourceBinding, "", "")[0])
	spec := binding.Spec
	got := fmt.Sprintln(spec.State, spec.TargetCluster, spec.ResourceSnapshotName, spec.SchedulingPolicySnapshotName, spec.ResourceOverrideSnapshots)
	if want := "Bound eu-2 my-web-1-snapshot my-web-1 [{o-1 shop}]\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if mirrored := binding.Status.MirroredStatuses; len(mirrored) != 1 || mirrored[0].Name != "app" || string(mirrored[0].Status.Raw) != `{"ready":1}` {
		t.Errorf("mirrored %+v", mirrored)
	}
	if got := status.Mirrored(f.State, viewedConfigMap); got != nil {
		t.Errorf("the original has the status %s", got)
	}
}

func TestAMirroredStatusLastsAsLongAsItsPlacement(t *testing.T) {
	f := viewedFleet(t, placement.OriginalResource)
	if forged := status.Mirrored(f.State, events.ClusterKey("eu-1")); forged != nil {
		t.Errorf("a member set the status of an object that it was not sent: %s", forged)
	}
	releaseViewed(f)
	f.RestartFromCheckpoint()
	if got := string(status.Mirrored(f.State, viewedConfigMap)); got != `{"ready":1}` {
		t.Errorf("during an update the status is %q", got)
	}
	version := f.State.Version(f.State.Objects[viewedConfigMap])
	f.Delete(events.PlacementID("my-web").Key())
	if status.Mirrored(f.State, viewedConfigMap) != nil || f.State.Version(f.State.Objects[viewedConfigMap]) == version {
		t.Error("the status must go with the placement, and watchers must hear of it")
	}
}
