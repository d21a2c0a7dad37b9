package rollout_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// The fleet is so large that the revision which a rollback pins is rendered in several steps.
func TestAnEditOfALargeOverrideBeginsAnEditionDuringARollback(t *testing.T) {
	f := simtest.New(t, deciders...)
	for i := range 120 {
		f.Join(fmt.Sprint("m", i), nil)
	}
	label := func(key string) string {
		return fleetObject("ClusterResourceOverride", "each", `clusterResourceSelectors: [{version: v1, kind: Namespace, name: shop}], policy: {overrideRules: [
 {clusterSelector: {}, jsonPatchOverrides: [{op: add, path: /metadata/labels, value: {`+key+`: "${MEMBER-CLUSTER-NAME}"}}]}]}`)
	}
	objects := []string{place(string(shop), `strategy: {rollingUpdate: {maxUnavailable: 100%}}`), label("before")}
	for i := range 100 {
		objects = append(objects, strings.Replace(config("shop", strings.Repeat("x", 1000)), "name: app", fmt.Sprint("name: app", i), 1))
	}
	f.Apply(strings.Join(objects, "\n---\n"))
	f.Converge()
	f.Apply(config("shop", "bad"))
	if refusal := send(f, rollout.Undo, rollout.UndoRequest{Ref: onShop}); refusal != "" {
		t.Fatal(refusal)
	}
	undone := facts.Of(f.State).For(shop).Edition

	f.Apply(label("after"))
	if edition := facts.Of(f.State).For(shop).Edition; edition == undone {
		t.Errorf("the edition is still %d", edition)
	}
}
