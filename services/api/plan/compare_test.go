package plan

import (
	"reflect"
	"testing"
)

func TestVariantsMergeOnlyIfKnownToChangeAlike(t *testing.T) {
	diff := []ObjectDiff{{Key: "ConfigMap/shop/app", Diff: "+a"}}
	var p Placement
	p.addVariant(Variant{Clusters: []string{"a"}, Changed: 1, Objects: diff})
	p.addVariant(Variant{Clusters: []string{"b"}, Changed: 2, Objects: diff})
	p.addVariant(Variant{Clusters: []string{"c"}, Changed: 1, Objects: diff})
	var got [][]string
	for _, variant := range p.Variants {
		got = append(got, variant.Clusters)
	}
	if want := [][]string{{"a", "c"}, {"b"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
