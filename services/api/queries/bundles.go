package queries

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout"
	sourcefacts "github.com/pennant-fleet/pennant/services/source/facts"
	sourcestatus "github.com/pennant-fleet/pennant/services/source/status"
)

// BundlesRequest asks for one bundle with its objects, or else for those of a namespace, or for all.
type BundlesRequest struct {
	Bundle    events.Key `json:"bundle,omitempty"`
	Namespace string     `json:"namespace,omitempty"`
}

// OnBundle is the permission for a verb on a bundle. A key without a name stands for all in its scope.
func OnBundle(verb string, key events.Key) query.Permission {
	return query.Permission{Verb: verb, Group: pennant.Group, Resource: strings.ToLower(key.Kind()) + "s", Namespace: key.Namespace(), Name: key.Name()}
}

func (req BundlesRequest) needs() []query.Permission {
	needs := query.OnPlacements(req.Namespace)
	if req.Bundle != "" {
		return append(needs, OnBundle("get", req.Bundle))
	}
	needs = append(needs, OnBundle("list", events.BundleKey(req.Namespace, "")))
	if req.Namespace == "" {
		needs = append(needs, query.Permission{Verb: "list", Group: pennant.Group, Resource: "bundles"})
	}
	return needs
}

// Bundle is a bundle, where it comes from and where it goes.
type Bundle struct {
	Key events.Key `json:"key"`
	// Source is nil for a bundle that holds its manifests itself.
	Source *pennant.BundleSource `json:"source,omitempty"`
	Status pennant.BundleStatus  `json:"status"`
	// Placements are those in the request's namespace that carry it.
	Placements []BundleUse `json:"placements,omitempty"`
	// Objects is filled for a request that names the bundle. For a chart they are one cluster's.
	Objects []events.Key `json:"objects,omitempty"`
}

// Ready returns the bundle's one condition.
func (b Bundle) Ready() *metav1.Condition {
	return meta.FindStatusCondition(b.Status.Conditions, "Ready")
}

// BundleUse is what a placement's wanted revision has of a bundle. After an undo that is not the latest.
type BundleUse struct {
	Placement events.PlacementID `json:"placement"`
	Revision  int                `json:"revision"`
	Origin    pennant.Origin     `json:"origin,omitzero"`
}

// Bundles describes bundles, the failing ones first.
var Bundles = query.NewQuery(query.Query[BundlesRequest, []Bundle]{
	Name: "bundles", Needs: BundlesRequest.needs,
	Answer: func(s *state.State, req BundlesRequest, _ time.Time) (list []Bundle, _ error) {
		for _, key := range state.SortedKeys(sourcefacts.Of(s).Bundles) {
			if key == req.Bundle || req.Bundle == "" && (req.Namespace == "" || key.Namespace() == req.Namespace) {
				list = append(list, describeBundle(s, key, req))
			}
		}
		if req.Bundle != "" && len(list) == 0 {
			return nil, query.NotFound("bundle", req.Bundle.Name(), nil)
		}
		order := []metav1.ConditionStatus{metav1.ConditionFalse, metav1.ConditionUnknown, metav1.ConditionTrue}
		slices.SortStableFunc(list, func(a, b Bundle) int {
			return slices.Index(order, a.Ready().Status) - slices.Index(order, b.Ready().Status)
		})
		return list, nil
	},
})

func describeBundle(s *state.State, key events.Key, req BundlesRequest) Bundle {
	b := Bundle{Key: key, Source: sourcefacts.Spec(s.Objects[key]).Source, Status: sourcestatus.Of(s, s.Objects[key])}
	for _, id := range s.MaySelect(key) {
		wanted := rollout.WantedRevision(s, s.Placements[id])
		if wanted == nil || req.Namespace != "" && id.Namespace() != req.Namespace {
			continue
		}
		for _, version := range wanted.Bundles {
			if version.Key == key {
				b.Placements = append(b.Placements, BundleUse{Placement: id, Revision: wanted.Index, Origin: version.Origin})
			}
		}
	}
	if content := sourcefacts.Of(s).Current(key); content != nil && req.Bundle != "" {
		for _, ref := range content.Objects {
			b.Objects = append(b.Objects, ref.Key)
		}
	}
	return b
}
