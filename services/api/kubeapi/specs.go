package kubeapi

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/emicklei/go-restful/v3"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	listers "k8s.io/apiextensions-apiserver/pkg/client/listers/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/server/mux"
	"k8s.io/apiserver/pkg/server/routes"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

const v2Path, v3Path = "/openapi/v2", "/openapi/v3"

// specs serves OpenAPI, and builds each document when it is first asked for. Kubernetes
// builds them all at the start and at each new CRD, which takes half of an idle hub's heap.
type specs struct {
	builtIn *restful.Container
	crds    listers.CustomResourceDefinitionLister
	config  routes.OpenAPI

	mu    sync.Mutex
	built map[string]builtSpec
}

type builtSpec struct {
	http.Handler
	// from names the CRDs that it was built from.
	from string
}

// servedVersion is one version of a CRD.
type servedVersion struct {
	crd  *CRD
	name string
}

// specSources is what a document describes.
type specSources struct {
	service  *restful.WebService
	versions []servedVersion
}

// documents returns the sources of each document, by its path.
func (s *specs) documents() map[string]specSources {
	documents := map[string]specSources{v2Path: {}}
	crds, _ := s.crds.List(labels.Everything()) // a lister reads memory and cannot fail
	slices.SortFunc(crds, func(a, b *CRD) int { return strings.Compare(a.Name, b.Name) })
	for _, crd := range crds {
		for _, version := range crd.Spec.Versions {
			if !version.Served || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
				continue
			}
			for _, path := range []string{v2Path, v3Path + "/apis/" + crd.Spec.Group + "/" + version.Name} {
				documents[path] = specSources{versions: append(documents[path].versions, servedVersion{crd, version.Name})}
			}
		}
	}
	for _, service := range s.builtIn.RegisteredWebServices() {
		documents[v3Path+service.RootPath()] = specSources{service: service}
	}
	return documents
}

func (s *specs) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	documents := s.documents()
	if r.URL.Path == v3Path {
		// Without a hash in its URL, a client checks its copy of a document by the ETag.
		index := handler3.OpenAPIV3Discovery{Paths: map[string]handler3.OpenAPIV3DiscoveryGroupVersion{}}
		for path := range documents {
			if name, isV3 := strings.CutPrefix(path, v3Path+"/"); isV3 {
				index.Paths[name] = handler3.OpenAPIV3DiscoveryGroupVersion{ServerRelativeURL: path}
			}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(index) // only a client that has gone makes it fail
		return
	}
	document, err := s.document(documents, r.URL.Path)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	document.ServeHTTP(w, r)
}

func (s *specs) document(documents map[string]specSources, path string) (http.Handler, error) {
	sources, exists := documents[path]
	if !exists {
		return http.NotFoundHandler(), nil
	}
	var from []byte
	for _, version := range sources.versions {
		from = fmt.Appendln(from, version.crd.UID, version.crd.Generation, version.name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if built, known := s.built[path]; known && built.from == string(from) {
		return built, nil
	}
	served := mux.NewPathRecorderMux(path)
	var err error
	switch {
	case path == v2Path:
		err = s.buildV2(served, sources.versions)
	case sources.service != nil:
		s.config.InstallV3(restful.NewContainer().Add(sources.service), served)
	default:
		err = buildV3(served, path, sources.versions)
	}
	if err != nil {
		return nil, fmt.Errorf("build %s: %w", path, err)
	}
	maps.DeleteFunc(s.built, func(path string, _ builtSpec) bool {
		_, exists := documents[path]
		return !exists
	})
	s.built[path] = builtSpec{served, string(from)}
	return served, nil
}

// Like Kubernetes, the two builders leave out a CRD that OpenAPI cannot describe.

func (s *specs) buildV2(served *mux.PathRecorderMux, versions []servedVersion) error {
	var parts []*spec.Swagger
	for _, version := range versions {
		if part, err := builder.BuildOpenAPIV2(version.crd, version.name, builder.Options{V2: true, IncludeSelectableFields: true}); err == nil {
			part.Definitions = handler.PruneDefaults(part.Definitions)
			parts = append(parts, part)
		}
	}
	service, builtIn := s.config.InstallV2(s.builtIn, served)
	whole, err := builder.MergeSpecs(builtIn, parts...)
	if err != nil {
		return err
	}
	return service.UpdateSpec(whole)
}

func buildV3(served *mux.PathRecorderMux, path string, versions []servedVersion) error {
	var parts []*spec3.OpenAPI
	for _, version := range versions {
		if part, err := builder.BuildOpenAPIV3(version.crd, version.name, builder.Options{IncludeSelectableFields: true}); err == nil {
			parts = append(parts, part)
		}
	}
	whole, err := builder.MergeSpecsV3(parts...)
	if err != nil {
		return err
	}
	service := handler3.NewOpenAPIService()
	service.UpdateGroupVersion(strings.TrimPrefix(path, v3Path+"/"), whole)
	return service.RegisterOpenAPIV3VersionedService(v3Path, served)
}
