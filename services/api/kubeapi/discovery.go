package kubeapi

import (
	"maps"
	"net/http"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	extensionsopenapi "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	endpointsopenapi "k8s.io/apiserver/pkg/endpoints/openapi"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	basecompatibility "k8s.io/component-base/compatibility"
	"k8s.io/kube-openapi/pkg/common"

	"github.com/pennant-fleet/pennant/services/api/kubeapi/openapi"
)

// installRootDiscovery serves /apis, which apiextensions leaves to an aggregator.
func (s *Server) installRootDiscovery() {
	handler := aggregated.WrapAggregatedDiscoveryToHandler(http.HandlerFunc(s.serveGroups), s.generic.AggregatedDiscoveryGroupManager, nil)
	s.generic.Handler.GoRestfulContainer.Add(handler.GenerateWebService("/apis", metav1.APIGroupList{}))
}

// serveGroups answers clients that do not ask for aggregated discovery.
func (s *Server) serveGroups(w http.ResponseWriter, req *http.Request) {
	groups, err := s.generic.DiscoveryGroupManager.Groups(req.Context(), req)
	if err != nil {
		responsewriters.InternalError(w, req, err)
		return
	}
	list := &metav1.APIGroupList{Groups: append(groups, s.customGroups()...)}
	responsewriters.WriteObjectNegotiated(extensions.Codecs, negotiation.DefaultEndpointRestrictions, schema.GroupVersion{}, w, req, http.StatusOK, list, false)
}

func (s *Server) customGroups() []metav1.APIGroup {
	versions := map[string][]string{}
	crds, _ := s.crds.List(labels.Everything()) // a lister reads memory and cannot fail
	for _, crd := range crds {
		for _, v := range crd.Spec.Versions {
			if v.Served && !slices.Contains(versions[crd.Spec.Group], v.Name) {
				versions[crd.Spec.Group] = append(versions[crd.Spec.Group], v.Name)
			}
		}
	}
	var groups []metav1.APIGroup
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		group := metav1.APIGroup{Name: name}
		slices.SortFunc(versions[name], func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
		for _, v := range versions[name] {
			group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{GroupVersion: name + "/" + v, Version: v})
		}
		group.PreferredVersion = group.Versions[0]
		groups = append(groups, group)
	}
	return groups
}

func openAPIConfigs() (*common.Config, *common.OpenAPIV3Config) {
	definitions := func(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
		all := extensionsopenapi.GetOpenAPIDefinitions(ref)
		maps.Copy(all, openapi.GetOpenAPIDefinitions(ref))
		return all
	}
	namer := endpointsopenapi.NewDefinitionNamer(clientscheme.Scheme, extensions.Scheme)
	v2, v3 := genericserver.DefaultOpenAPIConfig(definitions, namer), genericserver.DefaultOpenAPIV3Config(definitions, namer)
	v2.Info.Title, v3.Info.Title = "Kubernetes", "Kubernetes"
	return v2, v3
}

// reportedVersion fills in the version that Kubernetes' build sets by linker flag.
type reportedVersion struct {
	basecompatibility.EffectiveVersion
	gitVersion string
}

func newVersion(gitVersion string) reportedVersion {
	v := reportedVersion{compatibility.DefaultBuildEffectiveVersion(), gitVersion}
	if gitVersion != "" {
		return v
	}
	v.gitVersion = "v" + v.BinaryVersion().WithPatch(0).String()
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range build.Deps {
			if rest, ok := strings.CutPrefix(dep.Version, "v0."); ok && dep.Path == "k8s.io/apiserver" {
				v.gitVersion = "v1." + rest
			}
		}
	}
	return v
}

func (v reportedVersion) Info() *version.Info {
	info := *v.EffectiveVersion.Info()
	info.GitVersion, info.GitCommit = v.gitVersion, ""
	if parsed, err := utilversion.ParseGeneric(v.gitVersion); err == nil {
		info.Major, info.Minor = strconv.Itoa(int(parsed.Major())), strconv.Itoa(int(parsed.Minor()))
	}
	return &info
}
