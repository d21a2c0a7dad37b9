package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"

	"github.com/pennant-fleet/pennant/events"
)

// Served is the result of one discovery.
type Served struct {
	// Kinds holds the versions of each Kind[.group], the preferred one first.
	Kinds map[string][]Resource
	// Failed holds the groups that could not be asked. Nothing is known of their kinds.
	Failed map[string]error
	// stored marks the kinds whose objects can be listed and deleted.
	stored map[string]bool
}

// Discover asks the server which kinds it serves.
func (c *Client) Discover(ctx context.Context) (*Served, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, fmt.Errorf("discover the member's APIs: %w", err)
	}
	s := &Served{Kinds: map[string][]Resource{}, Failed: map[string]error{}, stored: map[string]bool{}}
	for gv, cause := range failed {
		s.Failed[gv.Group] = fmt.Errorf("discover %s: %w", gv, cause)
	}
	for _, list := range lists {
		gv, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return nil, err
		}
		for _, r := range list.APIResources {
			if strings.Contains(r.Name, "/") {
				continue
			}
			kind := schema.GroupKind{Group: gv.Group, Kind: r.Kind}.String()
			s.Kinds[kind] = append(s.Kinds[kind], Resource{gv.Group, gv.Version, r.Kind, r.Name, r.Namespaced})
			s.stored[kind] = s.stored[kind] || slices.Contains(r.Verbs, "list") && slices.Contains(r.Verbs, "delete")
		}
	}
	for _, versions := range s.Kinds {
		slices.SortFunc(versions, func(a, b Resource) int { return version.CompareKubeAwareVersionStrings(b.Version, a.Version) })
	}
	return s, nil
}

// Find returns a kind at the given version, or at the preferred one for "".
func (s *Served) Find(groupKind, version string) (Resource, bool) {
	for _, r := range s.Kinds[groupKind] {
		if version == "" || r.Version == version {
			return r, true
		}
	}
	return Resource{}, false
}

// Contents lists the kinds whose objects go when their namespace is deleted.
func (s *Served) Contents() (kinds []Resource) {
	for _, kind := range slices.Sorted(maps.Keys(s.Kinds)) {
		if r := s.Kinds[kind][0]; r.Namespaced && s.stored[kind] {
			kinds = append(kinds, r)
		}
	}
	return kinds
}

// APIs lists the kinds in the form that the hub takes.
func (s *Served) APIs() events.APIs {
	apis := events.APIs{}
	for _, kind := range slices.Sorted(maps.Keys(s.Kinds)) {
		for _, r := range s.Kinds[kind] {
			apis[r.APIVersion()] = append(apis[r.APIVersion()], r.Kind)
		}
	}
	return apis
}
