package queries

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/override/render"
)

// overrideValues gives the edits of an explanation with their values. Those are part of
// the overrides, so it needs the right to read them.
var overrideValues = query.NewQuery(query.Query[ExplainRequest, []render.Edit]{
	Name: "override-values",
	Needs: func(req ExplainRequest) []query.Permission {
		namespace := req.Placement.Namespace()
		needs := []query.Permission{query.OnPlacement("get", req.Placement), {Verb: "list", Group: placement.Group, Resource: "resourceoverrides", Namespace: namespace}}
		if namespace == "" {
			needs = append(needs, query.Permission{Verb: "list", Group: placement.Group, Resource: "clusterresourceoverrides"})
		}
		return needs
	},
	Answer: func(s *state.State, req ExplainRequest, _ time.Time) ([]render.Edit, error) {
		p, err := query.FindPlacement(s, req.Placement)
		if err != nil || p.Newest() == nil {
			return nil, err
		}
		var picked []*state.Cluster
		for _, name := range p.Scheduled() {
			if req.Cluster == "" || req.Cluster == name {
				picked = append(picked, s.Clusters[name])
			}
		}
		edits := render.New(s, p, p.Newest()).Edits(picked)
		for i := range edits {
			edits[i].Reveal()
		}
		return edits, nil
	},
})

// ExplainAllowed explains a placement as fully as the user's rights allow. pickedOnly is set
// if they may not read MemberClusters. If they may not read overrides, the edits have no values.
func ExplainAllowed(ctx context.Context, source query.Source, req ExplainRequest) (e Explanation, pickedOnly bool, err error) {
	e, err = Explain.Ask(ctx, source, req)
	if apierrors.IsForbidden(err) {
		req.PickedOnly = true
		e, err = Explain.Ask(ctx, source, req)
	}
	if err != nil || len(e.Edits) == 0 {
		return e, req.PickedOnly, err
	}
	// A hub of the release before does not know the query, which is a bad request.
	edits, err := overrideValues.Ask(ctx, source, req)
	if apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return e, req.PickedOnly, nil
	}
	e.Edits = edits
	return e, req.PickedOnly, err
}
