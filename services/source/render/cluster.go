package render

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

func capabilitiesOf(release Release) (*common.Capabilities, error) {
	capabilities := common.DefaultCapabilities.Copy()
	if release.Kubernetes != "" {
		version, err := common.ParseKubeVersion(release.Kubernetes)
		if err != nil {
			return nil, fmt.Errorf("the cluster's version: %w", err)
		}
		capabilities.KubeVersion = *version
	}
	if len(release.APIs) > 0 {
		capabilities.APIVersions = nil
		for _, groupVersion := range slices.Sorted(maps.Keys(release.APIs)) {
			capabilities.APIVersions = append(capabilities.APIVersions, groupVersion)
			for _, kind := range release.APIs[groupVersion] {
				capabilities.APIVersions = append(capabilities.APIVersions, groupVersion+"/"+kind)
			}
		}
	}
	return capabilities, nil
}

// watchedCapabilities is what templates see as .Capabilities. It notes which
// APIs they ask about, so that a cluster that gains any other is not rendered for again.
type watchedCapabilities struct {
	*common.Capabilities
	APIVersions watchedAPIs `json:"APIVersions"`
}

func watch(capabilities *common.Capabilities) *watchedCapabilities {
	return &watchedCapabilities{capabilities, watchedAPIs(capabilities.APIVersions)}
}

// watchedAPIs must be a plain list, as Helm's is, so its notes go to a variable of the package.
type watchedAPIs []string

var asked map[string]bool

// Has is called by templates.
func (w watchedAPIs) Has(api string) bool {
	asked[api] = slices.Contains(w, api)
	return asked[api]
}

// readsAllAPIs reports whether some template may use the list of APIs other than through Has.
func readsAllAPIs(c *chart.Chart, release Release) bool {
	reads := func(text []byte) bool {
		return bytes.Count(text, []byte(".APIVersions")) > bytes.Count(text, []byte(".APIVersions.Has"))
	}
	return slices.ContainsFunc(release.Values, func(v Values) bool { return reads(v.Text) }) ||
		slices.ContainsFunc(c.Raw, func(f *common.File) bool { return reads(f.Data) }) ||
		slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return readsAllAPIs(sub, Release{}) })
}

// inTemplate is the template function lookup. Like Helm's, it gives an empty map for a missing object.
func (l Lookup) inTemplate(apiVersion, kind, namespace, name string) (map[string]any, error) {
	found, err := l(apiVersion, kind, namespace, name)
	if err != nil {
		return nil, err
	}
	items := make([]any, len(found))
	for i, data := range found {
		var object map[string]any
		if err := utiljson.Unmarshal(data, &object); err != nil || name != "" {
			return object, err
		}
		items[i] = object
	}
	if name != "" {
		return map[string]any{}, nil
	}
	return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "items": items}, nil
}
