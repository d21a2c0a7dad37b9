package api

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// quoted matches the ways in which Kubernetes' handlers quote a request in an
// error: whole documents, and single values of the wrong type.
var quoted = regexp.MustCompile(`(?s)"(?:\{|\[|map\[)(?:[^"\\]|\\.)*"|&(?:value\.\w+)?\{.*|map\[.*|'\s*\{.*|\([0-9a-f]{8,}.*|` + "`.*")

func holdsSecrets(info *request.RequestInfo) bool {
	if info.APIGroup == placement.Group {
		return strings.HasSuffix(info.Resource, "envelopes") || strings.HasSuffix(info.Resource, "overrides")
	}
	if info.APIGroup == pennant.Group {
		return strings.HasSuffix(info.Resource, "bundles")
	}
	return info.APIGroup == "" && info.Resource == "secrets"
}

// serveRedacted keeps values out of errors, which end up in CI logs.
func serveRedacted(next http.Handler, w http.ResponseWriter, r *http.Request) {
	r.Header.Set("Accept", runtime.ContentTypeJSON) // every client reads it
	r.Header.Del("Accept-Encoding")
	answer := httptest.NewRecorder()
	next.ServeHTTP(answer, r)
	body := answer.Body.Bytes()
	var status metav1.Status
	if answer.Code >= http.StatusBadRequest && json.Unmarshal(body, &status) == nil {
		redact(&status)
		body, _ = json.Marshal(&status) // it has just been decoded
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = w.Write(body) // only a client that has gone makes it fail
}

func redact(status *metav1.Status) {
	const mask = "(redacted)"
	status.Message = quoted.ReplaceAllString(status.Message, mask)
	if status.Details != nil {
		for i := range status.Details.Causes {
			cause := &status.Details.Causes[i]
			cause.Message = quoted.ReplaceAllString(cause.Message, mask)
		}
	}
}
