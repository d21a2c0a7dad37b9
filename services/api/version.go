package api

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"

	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// serveVersion answers /version. Helm renders a chart for the version that it
// reads there, and what it renders must suit every member.
func (s *Service) serveVersion(libraries http.Handler, w http.ResponseWriter, r *http.Request) {
	reported := s.config.KubernetesVersion
	if reported == nil {
		s.config.Runner.Read(func(st *state.State) { reported = oldestKubernetes(st) })
	}
	if reported == nil {
		libraries.ServeHTTP(w, r)
		return
	}
	built := httptest.NewRecorder()
	libraries.ServeHTTP(built, r)
	var info version.Info
	_ = json.Unmarshal(built.Body.Bytes(), &info) // It adds only the Go version and the platform.
	major, minor := strconv.Itoa(int(reported.Major())), strconv.Itoa(int(reported.Minor()))
	// A provider's suffix, such as -eks-1a2b, would read as a pre-release and fail a chart's kubeVersion.
	info.GitVersion = "v" + utilversion.MajorMinor(reported.Major(), reported.Minor()).WithPatch(reported.Patch()).String()
	info.Major, info.Minor, info.EmulationMajor, info.EmulationMinor = major, minor, major, minor
	info.MinCompatibilityMajor, info.MinCompatibilityMinor = "", ""
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(info) // Only a client that has gone makes it fail.
}

// oldestKubernetes returns the oldest version that a member has reported, or nil.
func oldestKubernetes(s *state.State) (oldest *utilversion.Version) {
	for _, c := range s.Clusters {
		v, err := utilversion.ParseGeneric(c.Facts.Kubernetes)
		if err == nil && !c.Deleting && (oldest == nil || v.LessThan(oldest)) {
			oldest = v
		}
	}
	return oldest
}
