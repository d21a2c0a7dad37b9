package fields_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

func parse(t *testing.T, text string) (m fields.Map) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &m); err != nil {
		t.Fatal(err)
	}
	return m
}

func value(depth int) *rapid.Generator[any] {
	scalars := rapid.SampledFrom([]any{"", "a", "b", 1.0, true})
	if depth == 0 {
		return scalars
	}
	keys := rapid.SampledFrom([]string{"a", "b/c", "~"})
	return rapid.OneOf(scalars, rapid.MapOfN(keys, value(depth-1), 1, 3).AsAny(), rapid.SliceOfN(value(depth-1), 0, 3).AsAny())
}

func TestDiffIsEmptyOnlyForEqualContentAndPointsAtItsValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, live := fields.Map{"spec": value(3).Draw(t, "want")}, fields.Map{"spec": value(3).Draw(t, "live")}
		c := fields.Comparison{Manifest: want}
		diffs, equal := c.Diff(want, live), reflect.DeepEqual(want, live)
		if (len(diffs) == 0) != equal || (c.Print(want) == c.Print(live)) != equal {
			t.Fatalf("differences: %v", diffs)
		}
		for _, diff := range diffs {
			path, err := fields.ParsePath(diff.Path)
			if err != nil || (path.In(want) == nil) != (diff.Hub == "") || (path.In(live) == nil) != (diff.Member == "") {
				t.Fatalf("%+v: %v", diff, err)
			}
			if diff.Value != nil {
				test, _ := jsonpatch.DecodePatch(fmt.Appendf(nil, `[{"op": "test", "path": %q, "value": %s}]`, diff.Path, diff.Value))
				document, _ := json.Marshal(live)
				if _, err := test.Apply(document); err != nil {
					t.Fatalf("%+v: %v", diff, err)
				}
			}
		}
	})
}

func TestDiffCountsElementsAsTheManifestDoes(t *testing.T) {
	c := fields.Comparison{Manifest: parse(t, "{containers: [{name: web, image: one}]}")}
	diffs := c.Diff(parse(t, "{containers: [{name: proxy}, {name: web, image: one}]}"), parse(t, "{containers: [{name: proxy}, {name: web, image: two}]}"))
	if len(diffs) != 1 || diffs[0].Path != "/containers/0/image" {
		t.Errorf("got %+v", diffs)
	}
}

func TestDiffBoundsWhatItCarries(t *testing.T) {
	data := fields.Map{}
	for i := range 200 {
		data[fmt.Sprint(i)] = strings.Repeat("é", 5000)
	}
	diffs := fields.Comparison{}.Diff(fields.Map{}, fields.Map{"data": data})
	if len(diffs) != 100 || len(diffs[0].Member) > 600 || diffs[0].Value == nil || diffs[4].Value != nil {
		t.Errorf("%d differences, the first of %d bytes", len(diffs), len(diffs[0].Member))
	}
}

func TestPinPairsElementsByName(t *testing.T) {
	obj := parse(t, "{list: [{name: a, v: 1}, {name: b, v: 1}, {name: new, v: 1}]}")
	fields.Path{"list", "*", "v"}.Pin(obj, parse(t, "{list: [{name: b, v: 2}, {name: a}]}"))
	if want := parse(t, "{list: [{name: a}, {name: b, v: 2}, {name: new, v: 1}]}"); !reflect.DeepEqual(obj, want) {
		t.Errorf("got %v", obj)
	}
}

func TestDisownLeavesControllersAndSharedMaps(t *testing.T) {
	const owned = `{"f:metadata":{"f:labels":{".":{},"f:dropped":{},"f:theirs":{}}},"f:spec":{"f:probe":{".":{},"f:default":{}}}}`
	entries := []metav1.ManagedFieldsEntry{
		{Manager: "helm", FieldsV1: metav1.NewFieldsV1(owned)}, {Manager: "operator", FieldsV1: metav1.NewFieldsV1(owned)},
	}
	kept, changed := fields.Disown(entries, parse(t, "{metadata: {labels: {dropped: x}}, spec: {probe: {port: 1}}}"), parse(t, "{metadata: {}, spec: {}}"))
	if got := string(kept[0].FieldsV1.GetRawBytes()); !changed || got != `{"f:metadata":{"f:labels":{".":{},"f:theirs":{}}}}` {
		t.Errorf("helm owns %s", got)
	}
	if got := string(kept[1].FieldsV1.GetRawBytes()); got != owned {
		t.Errorf("the operator owns %s", got)
	}
}
