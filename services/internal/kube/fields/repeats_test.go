package fields_test

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

func podWith(t *rapid.T, label string) fields.Map {
	env := []any{}
	for _, name := range rapid.SliceOfN(rapid.SampledFrom([]string{"A", "B", "C"}), 0, 5).Draw(t, label) {
		env = append(env, fields.Map{"name": name, "value": rapid.SampledFrom([]string{"1", "2"}).Draw(t, "value")})
	}
	return fields.Map{"apiVersion": "v1", "spec": fields.Map{"containers": []any{fields.Map{"name": "a", "env": env}}}}
}

func TestDroppedRepeatsAreRestored(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written := podWith(t, "env")
		obj := runtime.DeepCopyJSON(written)
		fields.DropRepeats(obj)
		if left := fields.Repeats(obj); len(left) > 0 || reflect.DeepEqual(obj, written) != (len(fields.Repeats(written)) == 0) {
			t.Fatalf("%v became %v", written, obj)
		}
		fields.RestoreRepeats(obj, written, nil)
		if !reflect.DeepEqual(obj, written) {
			t.Fatalf("%v came back as %v", written, obj)
		}
	})
}

func TestAMergeKeepsWhatOthersAddedAndNothingThatWasDropped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		previous, next := podWith(t, "previous"), podWith(t, "next")
		live, want := runtime.DeepCopyJSON(previous), runtime.DeepCopyJSON(next)
		for _, obj := range []fields.Map{live, want} {
			container := fields.Path{"spec", "containers", "0"}.In(obj).(fields.Map)
			container["env"], container["imagePullPolicy"] = append(container["env"].([]any), fields.Map{"name": "THEIRS"}), "Always"
		}
		got := fields.WithExtras(next, fields.Extras(previous, next, live))
		if !reflect.DeepEqual(got, want) || len(fields.Lacking(next, got)) > 0 {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
