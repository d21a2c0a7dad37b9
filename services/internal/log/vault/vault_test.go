package vault_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

type fataler interface {
	Helper()
	Fatal(...any)
}

func must[T any](v T, err error) func(fataler) T {
	return func(t fataler) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

var keys = map[byte]*pki.Keys{}

// open returns a vault under the keys of that number.
func open(t *testing.T, conn *nats.Conn, key byte) *vault.Vault {
	if keys[key] == nil {
		keys[key] = must(pki.Throwaway())(t)
	}
	return must(vault.New(t.Context(), conn, 1, keys[key]))(t)
}

func parse(t *testing.T, manifest string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	must(0, yaml.Unmarshal([]byte(manifest), obj))(t)
	return obj
}

// seal returns the stored JSON and the number of new values.
func seal(t *testing.T, v *vault.Vault, obj *unstructured.Unstructured, previous []byte) ([]byte, int) {
	obj = obj.DeepCopy()
	fresh := must(v.Seal(t.Context(), obj, previous))(t)
	must(0, v.Store(t.Context(), fresh))(t)
	return must(json.Marshal(obj.Object))(t), len(fresh)
}

func TestStoreOpenErase(t *testing.T) {
	ctx, conn := t.Context(), bustest.Start(t, 1)
	v, kept, dropped := open(t, conn, 1), vault.NewRef(), vault.NewRef()
	must(0, v.Store(ctx, vault.Values{kept: "hunter2", dropped: "old"}))(t)
	refs := []events.SealedRef{kept, dropped, vault.NewRef(), "*"}

	stream := must(must(jetstream.New(conn))(t).Stream(ctx, vault.StreamName))(t)
	if raw := must(stream.GetLastMsgForSubject(ctx, "vault."+string(kept)))(t); bytes.Contains(raw.Data, []byte("hunter2")) {
		t.Error("the stream holds the plain value")
	}
	if got := must(open(t, conn, 2).Open(ctx, refs))(t); len(got) != 0 {
		t.Errorf("another key opened %v", got)
	}

	start := time.Now()
	for _, step := range []struct {
		after       time.Duration
		droppedUsed bool
		left        int
	}{{0, false, 2}, {vault.Grace / 2, true, 2}, {vault.Grace, false, 2}, {2 * vault.Grace, false, 1}} {
		// Each sweep is that of a hub that has just started.
		must(0, open(t, conn, 1).Sweep(ctx, map[events.SealedRef]bool{kept: true, dropped: step.droppedUsed}, start.Add(step.after)))(t)
		if got := must(open(t, conn, 1).Open(ctx, refs))(t); len(got) != step.left || got[kept] != "hunter2" {
			t.Fatalf("after %s: %v", step.after, got)
		}
	}
	must(0, v.Export(ctx, func(ref events.SealedRef, _ []byte) error {
		if ref != kept {
			t.Errorf("exported %s", ref)
		}
		return nil
	}))(t)
}

func TestSealFindsEveryValue(t *testing.T) {
	v := open(t, bustest.Start(t, 1), 1)
	const group = "apiVersion: placement.kubernetes-fleet.io/v1beta1, "
	for _, manifest := range []string{
		`{apiVersion: v1, kind: Secret, data: {a: hidden}, metadata: {name: plain, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"a":"hidden"}'}}}`,
		`{` + group + `kind: ResourceEnvelope, data: {s: {apiVersion: v1, kind: Secret, stringData: {a: hidden}}, c: {apiVersion: v1, kind: ConfigMap, data: {a: plain}}}}`,
		`{` + group + `kind: ResourceOverride, spec: {resourceSelectors: [{group: "", kind: Secret}], policy: {overrideRules: [{jsonPatchOverrides: [
			{path: /data/a, value: hidden}, {path: /stringData, value: {a: "hidden-${MEMBER-CLUSTER-LABEL-KEY-plain}-hidden"}}]}]}}}`,
		`{` + group + `kind: ClusterResourceOverride, spec: {clusterResourceSelectors: [{group: "", kind: Namespace}], policy: {overrideRules: [{jsonPatchOverrides: [
			{path: /data/a, value: hidden}, {path: /metadata/labels/a, value: plain}]}]}}}`,
	} {
		obj := parse(t, strings.ReplaceAll(manifest, "\t", " "))
		stored, _ := seal(t, v, obj, nil)
		if bytes.Contains(stored, []byte("hidden")) || !bytes.Contains(stored, []byte("plain")) {
			t.Errorf("sealed as %s", stored)
		}
		if again, fresh := seal(t, v, obj, stored); !bytes.Equal(again, stored) || fresh != 0 {
			t.Errorf("an unchanged object sealed differently:\n%s\n%s", stored, again)
		}
	}
}

func TestCheckRefusesWhatCannotBeSealed(t *testing.T) {
	errs := vault.Check(parse(t, `{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ResourceEnvelope,
 data: {s: {apiVersion: v1, kind: Secret, stringData: {pin: 4711}}}}`))
	if len(errs) != 1 || errs[0].Field != "data[s].stringData[pin]" || strings.Contains(errs[0].Error(), "4711") {
		t.Errorf("got %v", errs)
	}
}

func TestAnyTextSurvives(t *testing.T) {
	v := open(t, bustest.Start(t, 1), 1)
	rapid.Check(t, func(r *rapid.T) {
		text := rapid.String().Draw(r, "before") + rapid.SampledFrom([]string{"", "${MEMBER-CLUSTER-NAME}"}).Draw(r, "variable") + rapid.String().Draw(r, "after")
		obj := parse(t, `{apiVersion: placement.kubernetes-fleet.io/v1, kind: ResourceOverride, spec: {resourceSelectors: [{kind: Secret}],
 policy: {overrideRules: [{jsonPatchOverrides: [{path: /stringData/a, value: x}]}]}}}`)
		rules, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "policy", "overrideRules")
		rules.([]any)[0].(map[string]any)["jsonPatchOverrides"].([]any)[0].(map[string]any)["value"] = text
		stored, _ := seal(t, v, obj, nil)
		opened, complete, err := v.Unseal(t.Context(), stored)
		if want := must(json.Marshal(obj.Object))(r); err != nil || !complete || !bytes.Equal(opened, want) {
			r.Fatalf("got %s, want %s (%v)", opened, want, err)
		}
	})
}

func TestLostValueKeepsItsToken(t *testing.T) {
	conn := bustest.Start(t, 1)
	stored, _ := seal(t, open(t, conn, 1), parse(t, `{apiVersion: v1, kind: Secret, data: {a: aGk=}}`), nil)
	v := open(t, conn, 2)
	shown, complete, err := v.Unseal(t.Context(), stored)
	if err != nil || complete {
		t.Fatalf("complete %v, error %v", complete, err)
	}
	if again, _ := seal(t, v, parse(t, string(shown)), stored); !bytes.Equal(again, stored) {
		t.Errorf("writing the placeholder back stored %s", again)
	}
}
