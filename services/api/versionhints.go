package api

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/schemas"
)

// versionHint names the version that has the fields which another one lacks.
type versionHint struct {
	// complaint matches what Kubernetes' handlers say of those fields, also inside a quoted string.
	complaint *regexp.Regexp
	advice    string
}

var versionHints = sync.OnceValue(func() map[schema.GroupVersionResource]versionHint {
	hints := map[schema.GroupVersionResource]versionHint{}
	for _, crd := range schemas.CRDs() {
		for _, version := range schemas.OtherVersions(crd.Spec.Names.Kind) {
			if len(version.Lacks) == 0 {
				continue
			}
			paths := strings.NewReplacer(".", `\.`, "[]", `\[[^\]]*\]`).Replace(strings.Join(version.Lacks, "|"))
			hints[schema.GroupVersionResource{Group: crd.Spec.Group, Version: version.Name, Resource: crd.Spec.Names.Plural}] = versionHint{
				complaint: regexp.MustCompile(fmt.Sprintf(`unknown field \\?"(?:%s)\\?"|\.(?:%[1]s): field not declared in schema`, paths)),
				advice:    fmt.Sprintf("$0 (it needs apiVersion %s/%s)", crd.Spec.Group, crd.Spec.Versions[0].Name),
			}
		}
	}
	return hints
})

// withVersionHints adds to an error or a warning about an unknown field the version that has it.
func withVersionHints(w http.ResponseWriter, info *request.RequestInfo) http.ResponseWriter {
	if hint, found := versionHints()[schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}]; found {
		return &hintingWriter{ResponseWriter: w, versionHint: hint}
	}
	return w
}

type hintingWriter struct {
	http.ResponseWriter
	versionHint
	failed bool
}

func (w *hintingWriter) WriteHeader(code int) {
	w.failed = code >= http.StatusBadRequest
	warnings := w.Header()["Warning"]
	for i, warning := range warnings {
		warnings[i] = w.complaint.ReplaceAllString(warning, w.advice)
	}
	w.ResponseWriter.WriteHeader(code)
}

// Write gets an error's whole body at once. Clients of custom kinds take it as JSON.
func (w *hintingWriter) Write(body []byte) (int, error) {
	if !w.failed {
		return w.ResponseWriter.Write(body)
	}
	_, err := w.ResponseWriter.Write(w.complaint.ReplaceAll(body, []byte(w.advice)))
	return len(body), err
}
