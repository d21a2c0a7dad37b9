package agent_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/agenttest"
)

const admission = "/apis/admissionregistration.k8s.io/v1/"

// webhook returns a fail-closed configuration for the test's namespace alone.
func webhook(kind, client, resources string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: NS}, webhooks: [{
		name: hook.example.com, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: Fail, clientConfig: %s,
		namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: NS}},
		rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: [%s]}]}]}`, kind, client, resources)
}

// admit installs a mutating webhook, and waits until the server calls it.
func (m *member) admit(resource, probe string, decide func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse) {
	var called atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		called.Store(true)
		review.Response = new(decide(review.Request))
		review.Response.UID = review.Request.UID
		_ = json.NewEncoder(w).Encode(review) // The API server reports a broken answer.
	}))
	m.t.Cleanup(server.Close)
	bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	// The bundle goes in as it is: its text could hold the letters that stand for the namespace.
	document := m.expand(webhook("Mutating", "{url: "+server.URL+", caBundle: BUNDLE}", resource))
	body := agenttest.Manifests(m.t, strings.Replace(document, "BUNDLE", base64.StdEncoding.EncodeToString(bundle), 1))[0].Body
	rig.Check(m.t, api().Post().AbsPath(admission, "mutatingwebhookconfigurations").SetHeader("Content-Type", "application/json").
		Body([]byte(body)).Do(m.t.Context()).Error())
	m.Eventually(func() error {
		err := m.send(api().Post().SetHeader("Content-Type", "application/json").Param("dryRun", "All"), namespacePath+"/"+resource, "probe", probe)
		if !called.Load() {
			return fmt.Errorf("the webhook was not called: %w", err)
		}
		return nil
	})
}

func TestAMutatingWebhookIsNoDrift(t *testing.T) {
	m := start(t)
	var calls atomic.Int32
	m.admit("configmaps", configMap("a", "k: v"), func(r *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		if r.Operation == admissionv1.Delete || r.Name != "a" {
			return admissionv1.AdmissionResponse{Allowed: true}
		}
		patch := fmt.Sprintf(`[{"op": "add", "path": "/data/k", "value": "mutated"}, {"op": "add", "path": "/data/injected", "value": "x"},
			{"op": "add", "path": "/metadata/annotations/stamp", "value": "%d"}]`, calls.Add(1))
		return admissionv1.AdmissionResponse{Allowed: true, Patch: []byte(patch), PatchType: new(admissionv1.PatchTypeJSONPatch)}
	})
	m.place("whenToApply: IfNotDrifted", configMap("a", "k: v"))
	m.expect(configMaps+"a", "/data/k", "mutated")
	m.Requests("")

	m.patch(configMaps+"a", "someone", "data: {added: x}")
	m.Eventually(func() error { return agenttest.Equal(len(m.Requests(m.expand(configMaps+"a"))), 1) })
	m.settle()

	m.expectNoDifference()
}

func TestAFailClosedWebhookWaitsForItsBackend(t *testing.T) {
	m := start(t)
	const path = admission + "validatingwebhookconfigurations/NS"
	backend := []string{deployment("", "image: one"), object("v1", "Service", "web", "spec: {selector: {app: web}, ports: [{port: 443}]}"), crd(anySchema), widget("{}")}
	m.assign("", append(backend, webhook("Validating", "{service: {namespace: NS, name: web}}", `"*"`))...)

	m.Await("p", events.PhaseApplied, "once its backend Deployment.apps")
	m.expectGone(path)
	m.uid(widgets + "w")
	m.markReady()
	m.Await("p", events.PhaseAvailable)
	m.uid(path)

	// Nothing answers for the backend here, so the webhook refuses all, and must be the first to go.
	m.Withdraw("p")
	m.Await("p", events.PhaseRemoved)
}

func TestSecretValuesStayOutOfReportsAndLogs(t *testing.T) {
	m := start(t)
	values := []string{"hub-value-1", "hub-value-2", "member-value", "refused-value", "sealed-value"}
	m.admit("secrets", object("v1", "Secret", "s", "data: {}"), func(r *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		echo := string(r.Object.Raw) + values[3]
		return admissionv1.AdmissionResponse{Allowed: r.Name != "refused", Result: &metav1.Status{Message: echo}, Warnings: []string{echo}}
	})
	secret := func(name, value string) string { return object("v1", "Secret", name, "stringData: {k: "+value+"}") }
	rig.Must(cluster.Apply(t.Context(), "---\n"+m.expand(secret("s", values[2]))))(t)

	m.assign("{type: ReportDiff, comparisonOption: FullComparison}", secret("s", values[0]))
	m.Await("p", events.PhaseDiffReported, "/data/k", "redacted")
	m.assign("", secret("s", values[1]), secret("refused", values[3]), object("v1", "Secret", "malformed", "data: {k: ["+values[0]+"]}"))
	m.Await("p", events.PhaseApplyFailed, `admission webhook "hook.example.com" denied the request`, "malformed")
	m.patch(secrets+"s", "someone", "stringData: {k: "+values[2]+"}")
	m.AwaitDifference(events.DifferenceRepaired)

	// An override can put a sealed value in another kind. The link opens it, and leaves the digest as it was.
	opened := m.manifests(configMap("a", "k: "+values[4]))
	opened[0].Digest = events.Sum([]byte("sealed"))
	m.Send(m.Assignment("q", events.Settings{}, opened))
	m.Await("q", events.PhaseAvailable)
	m.patch(configMaps+"a", "someone", "data: {k: other}")
	m.Eventually(func() error { return agenttest.Equal(len(m.Differences()), 2) })

	said := string(rig.Must(json.Marshal(m.Reports()))(t)) + m.Log()
	for _, value := range values {
		if strings.Contains(said, value) || strings.Contains(said, base64.StdEncoding.EncodeToString([]byte(value))) {
			t.Errorf("%s is in %s", value, said)
		}
	}
}
