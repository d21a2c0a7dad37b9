package render

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/splice"
)

func TestAStencilGivesWhatPatchingGives(t *testing.T) {
	// The object's own text looks like a variable, and must stay as it is.
	body := []byte(`{"apiVersion":"v1","data":{"a":"${MEMBER-CLUSTER-NAME}, and more","b":{"c":[1,2]}},"kind":"Thing","metadata":{"name":"x"}}`)
	base := &events.Manifest{Key: "Thing/x", Version: "v1", Digest: events.Sum(body), Body: body}
	patch := rapid.Custom(func(t *rapid.T) placement.JSONPatch {
		return placement.JSONPatch{
			Op:   rapid.SampledFrom([]placement.PatchOp{placement.PatchAdd, placement.PatchAdd, placement.PatchReplace, placement.PatchRemove}).Draw(t, "op"),
			Path: rapid.SampledFrom([]string{"/data/a", "/data/b", "/data/b/c/0", "/data/b/z", "/data/b/c/-", "/z", "/metadata/labels", "/metadata/annotations"}).Draw(t, "path"),
			Value: []byte(rapid.SampledFrom([]string{
				`"plain"`, `"<${MEMBER-CLUSTER-NAME}>"`, `"${MEMBER-CLUSTER-LABEL-KEY-n:number}"`, `"${MEMBER-CLUSTER-ANNOTATION-KEY-odd}"`,
				`{"m": 1.0, "${MEMBER-CLUSTER-NAME}": [null], "c": ["${MEMBER-CLUSTER-LABEL-KEY-n}"]}`,
			}).Draw(t, "value")),
		}
	})
	clusters := []*state.Cluster{
		{Name: "a", Labels: map[string]string{"n": "1.50"}, Annotations: map[string]string{"odd": `",\é`}},
		{Name: "z", Labels: map[string]string{"n": "x"}},
	}
	rapid.Check(t, func(t *rapid.T) {
		over := &override{ref: events.OverrideRef{Key: "Override/o"}, byTenant: rapid.Bool().Draw(t, "byTenant")}
		for _, patches := range rapid.SliceOfN(rapid.SliceOfN(patch, 1, 2), 1, 2).Draw(t, "rules") {
			over.rules = append(over.rules, newRule(placement.OverrideRule{ClusterSelector: &placement.ClusterSelector{}, JSONPatchOverrides: patches}, deltaLevel, over.byTenant))
		}
		o := &object{ref: base.Ref(), base: splice.Of(base), overrides: []*override{over}}
		for _, c := range clusters {
			got, err := o.patch(c)
			want, wantErr := o.patchWith(c, expanded(c))
			if (err == nil) != (wantErr == nil) || err == nil && (got.Digest != want.Digest || string(got.Manifest().Body) != string(want.Body)) {
				t.Fatalf("on %s got %+v, %v; want %+v, %v", c.Name, got, err, want, wantErr)
			}
		}
	})
}
