package api_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
)

const password = "hunter2hunter"

var encoded = base64.StdEncoding.EncodeToString([]byte(password))

func leaks(text string) bool {
	return strings.Contains(text, password) || strings.Contains(text, encoded) || strings.Contains(text, "8675309")
}

func TestSecretsAreSealed(t *testing.T) {
	ctx, h := t.Context(), startHub(t)
	const group = "apiVersion: placement.kubernetes-fleet.io/v1beta1, "
	const metadata = `metadata: {name: a, namespace: default, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"k":"` + password + `"}'}}`
	for _, manifest := range []string{
		`{apiVersion: v1, kind: Secret, ` + metadata + `, stringData: {k: ` + password + `}}`,
		`{` + group + `kind: ResourceEnvelope, ` + metadata + `, data: {s: {apiVersion: v1, kind: Secret, metadata: {name: b, namespace: default}, data: {k: "` + encoded + `"}}}}`,
		`{` + group + `kind: ResourceOverride, ` + metadata + `, spec: {resourceSelectors: [{group: "", version: v1, kind: Secret, name: a}],
 policy: {overrideRules: [{clusterSelector: {clusterSelectorTerms: []}, jsonPatchOverrides: [{op: add, path: /data/k, value: "` + encoded + `"}]}]}}}`,
	} {
		u := must(h.apply(t, manifest))(t)
		read := must(h.client(u).Get(ctx, "a", metav1.GetOptions{}))(t)
		if text := fmt.Sprint(read); !strings.Contains(text, encoded) || !strings.Contains(text, password) || strings.Contains(text, events.SealedMarker) {
			t.Errorf("read back as %s", text)
		}
		if again := must(h.client(u).Update(ctx, read, metav1.UpdateOptions{}))(t); again.GetResourceVersion() != u.GetResourceVersion() {
			t.Errorf("writing %s back changed it", u.GetKind())
		}
	}
	before := h.placed("Secret/default/a")
	secrets := h.CoreV1().Secrets("default")
	must(secrets.Patch(ctx, "a", types.MergePatchType, []byte(`{"stringData":{"other":"x"}}`), metav1.PatchOptions{}))(t)
	if token := events.SealedRefs([]byte(before)); len(token) != 1 || !strings.Contains(h.placed("Secret/default/a"), string(token[0])) {
		t.Errorf("an unchanged value lost its token: %s, then %s", before, h.placed("Secret/default/a"))
	}
	for _, e := range h.logged(t, 0) {
		if leaks(string(e.Raw)) {
			t.Errorf("event %d: %s", e.Seq, e.Raw)
		}
	}

	stored := func() uint64 {
		return must(must(jetstream.New(h.bus.Log))(t).Stream(ctx, vault.StreamName))(t).CachedInfo().State.Msgs
	}
	all := stored()
	check(t, secrets.Delete(ctx, "a", metav1.DeleteOptions{}))
	check(t, h.service.SweepTwice(ctx))
	if left := stored() - 1; all != 7 || left != 4 { // one message is the sweep's own
		t.Errorf("the vault went from %d values to %d", all, left)
	}
}

func TestErrorsDoNotQuoteSecrets(t *testing.T) {
	ctx, h := t.Context(), startHub(t)
	const head = `{"apiVersion":"v1","kind":"Secret","metadata":{"name":"a"},`
	must(h.apply(t, `{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: default}, stringData: {k: `+password+`}}`))(t)
	for _, body := range []string{
		head + `"stringData":{"k":8675309}}`,
		head + `"stringData":"` + password + `"}`,
		head + `"stringData":["` + password + `"]}`,
		head + `"stringData":{"k":{"nested":"` + password + `"}}}`,
		head + `"data":{"k":"` + password + `!"}}`,
		head + `"stringData":{"k":"` + password + `"},"unknown":1}`,
		head + `"stringData":{"bad/key":"` + password + `"}}`,
		`{"kind":"","apiVersion":"","type":1,"stringData":{"k":"` + password + `"}}`,
	} {
		for contentType, verb := range map[types.PatchType]string{
			"application/json": "PUT", types.MergePatchType: "PATCH", types.StrategicMergePatchType: "PATCH", types.ApplyYAMLPatchType: "PATCH",
		} {
			answer, err := h.CoreV1().RESTClient().Verb(verb).Namespace("default").Resource("secrets").Name("a").
				Param("fieldManager", "test").Param("fieldValidation", "Strict").SetHeader("Content-Type", string(contentType)).Body([]byte(body)).DoRaw(ctx)
			if err == nil || leaks(string(answer)) || !bytes.Contains(answer, []byte("Failure")) {
				t.Errorf("%s %s: %s", contentType, body, answer)
			}
		}
		answer := h.publisher(t, "admin").send(t, body, &events.Apply{Objects: []json.RawMessage{[]byte(body)}})
		if answer.Err() == nil || leaks(answer.Err().Error()) {
			t.Errorf("published %s: %v", body, answer.Err())
		}
	}
}
