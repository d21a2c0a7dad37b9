package api_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// maybe draws a field of a flow mapping, or nothing.
func maybe(r *rapid.T, name string, values ...string) string {
	if value := rapid.SampledFrom(append(values, "")).Draw(r, name); value != "" {
		return name + ": " + value + ", "
	}
	return ""
}

// drawObject draws an object at the stored version, with any of the fields that
// other versions lack, and a change to its spec that every version can express.
func drawObject(r *rapid.T, name string) (manifest string, edit func(spec map[string]any)) {
	head := func(group, kind string) string {
		return `{apiVersion: ` + group + `.kubernetes-fleet.io/v1beta1, kind: ` + kind + `, metadata: {name: ` + name + `}, spec: {`
	}
	switch rapid.IntRange(0, 3).Draw(r, "kind") {
	case 0:
		return head("cluster", "MemberCluster") + maybe(r, "deleteOptions", "{validationMode: Skip}") + `identity: {kind: User, name: a}}}`,
			func(spec map[string]any) { spec["heartbeatPeriodSeconds"] = int64(7) }
	case 1:
		return head("placement", "ClusterResourcePlacement") + `resourceSelectors: [{group: "", version: v1, kind: Namespace, name: a}],
 policy: {placementType: PickN, numberOfClusters: 1}, strategy: {` + maybe(r, "deleteStrategy", "{propagationPolicy: Abandon}") +
				maybe(r, "reportBackStrategy", "{type: Mirror, destination: WorkAPI}", "{type: Disabled}") + maybe(r, "type", "External") + `}}}`,
			func(spec map[string]any) { spec["revisionHistoryLimit"] = int64(7) }
	case 2:
		return head("placement", "ClusterStagedUpdateRun") + maybe(r, "state", "Run", "Stop") +
			`placementName: a, stagedRolloutStrategyName: a, resourceSnapshotIndex: "0"}}`, func(map[string]any) {}
	}
	var stages []string
	for i := range rapid.IntRange(1, 4).Draw(r, "stages") {
		stages = append(stages, fmt.Sprintf("{%s%sname: s%d}", maybe(r, "maxConcurrency", "3", `"50%"`), maybe(r, "beforeStageTasks", "[{type: Approval}]"), i))
	}
	return head("placement", "ClusterStagedUpdateStrategy") + `stages: [` + strings.Join(stages, ", ") + `]}}`, func(spec map[string]any) {
		stages := spec["stages"].([]any)
		spec["stages"] = append(stages[1:], stages[0])
	}
}

func (h *hub) at(u *unstructured.Unstructured, version string) dynamic.ResourceInterface {
	u = u.DeepCopy()
	u.SetGroupVersionKind(u.GroupVersionKind().GroupKind().WithVersion(version))
	return h.client(u)
}

func TestVersions(t *testing.T) {
	h := startHub(t)
	for name, test := range map[string]func(*testing.T, *hub){
		"all are served": testAllServed, "no field is lost": testNoFieldLost, "storage version change": testStorageVersionChange,
	} {
		t.Run(name, func(t *testing.T) { test(t, h) })
	}
}

func testAllServed(t *testing.T, h *hub) {
	for _, crd := range schemas.CRDs() {
		for _, v := range crd.Spec.Versions {
			gvr := schema.GroupVersionResource{Group: crd.Spec.Group, Version: v.Name, Resource: crd.Spec.Names.Plural}
			if list := must(h.dynamic.Resource(gvr).List(t.Context(), metav1.ListOptions{}))(t); list.GetAPIVersion() != gvr.GroupVersion().String() {
				t.Errorf("%s lists as %s", gvr, list.GetAPIVersion())
			}
		}
	}
}

func testNoFieldLost(t *testing.T, h *hub) {
	ctx, n := t.Context(), 0
	rapid.Check(t, func(r *rapid.T) {
		n++
		manifest, edit := drawObject(r, fmt.Sprint("o", n))
		want := must(h.apply(t, manifest))(r)
		client := h.at(want, rapid.SampledFrom(schemas.OtherVersions(want.GetKind())).Draw(r, "version").Name)

		seen := must(client.Get(ctx, want.GetName(), metav1.GetOptions{}))(r)
		if same := must(client.Update(ctx, seen, metav1.UpdateOptions{}))(r); same.GetResourceVersion() != want.GetResourceVersion() {
			r.Fatalf("writing back what was read changed %v", want)
		}
		edit(seen.Object["spec"].(map[string]any))
		edit(want.Object["spec"].(map[string]any))
		seen.SetLabels(map[string]string{"edited": "true"})
		switch rapid.SampledFrom([]string{"update", "patch", "apply"}).Draw(r, "write") {
		case "update":
			must(client.Update(ctx, seen, metav1.UpdateOptions{}))(r)
		case "patch":
			must(client.Patch(ctx, want.GetName(), types.MergePatchType, must(seen.MarshalJSON())(r), metav1.PatchOptions{}))(r)
		case "apply":
			seen.SetManagedFields(nil)
			must(client.Apply(ctx, want.GetName(), seen, metav1.ApplyOptions{FieldManager: "other", Force: true}))(r)
		}
		got := must(h.client(want).Get(ctx, want.GetName(), metav1.GetOptions{}))(r)
		if !reflect.DeepEqual(got.Object["spec"], want.Object["spec"]) || got.GetLabels()["edited"] == "" {
			r.Fatalf("got %v, want %v", got.Object["spec"], want.Object["spec"])
		}
	})
}

// The log holds an object as a release with another storage version wrote it.
func testStorageVersionChange(t *testing.T, h *hub) {
	ctx, key := t.Context(), events.PlacementID("stored").Key()
	u := must(h.apply(t, strings.NewReplacer("/v1,", "/v1beta1,", "spec: {", "spec: {strategy: {deleteStrategy: {propagationPolicy: Abandon}}, ").Replace(crp("stored", "a"))))(t)
	storedAs := func() (doc string) {
		h.runner.Read(func(s *state.State) { doc = string(s.Objects[key].JSON) })
		return doc
	}
	older := json.RawMessage(strings.Replace(storedAs(), "/v1beta1", "/v1alpha9", 1))
	must(h.runner.Submit(ctx, func(*state.State) ([]*events.Event, error) {
		return []*events.Event{{Data: &events.ObjectApplied{Key: key, Object: older}}}, nil
	}))(t)

	if read := must(h.client(u).Get(ctx, "stored", metav1.GetOptions{}))(t); !reflect.DeepEqual(read.Object["spec"], u.Object["spec"]) {
		t.Errorf("reads as %v", read)
	}
	must(h.at(u, "v1").Patch(ctx, "stored", types.MergePatchType, []byte(`{"spec":{"revisionHistoryLimit":3}}`), metav1.PatchOptions{}))(t)
	if doc := storedAs(); !strings.HasPrefix(doc, `{"apiVersion":"placement.kubernetes-fleet.io/v1beta1"`) || !strings.Contains(doc, "Abandon") {
		t.Errorf("after a write it is stored as %s", doc)
	}
}
