package console

import (
	"context"

	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/members"
)

// targetPage is one placement on one cluster.
type targetPage struct {
	queries.Target
	Cluster string
	Objects []*status.ObjectReport
	Pager   pager
	// Why is nil for a placement that is leaving.
	Why      *queries.ExplainedCluster
	Edits    editList
	Replicas replicaList
	Kept     *keptList
}

func loadTarget(ctx context.Context, p *page) (*targetPage, error) {
	req := queries.ObjectsRequest{Placement: p.placementID("placement"), Cluster: p.Params.Get("cluster")}
	found, err := queries.Objects.Ask(ctx, p.source, req)
	if err != nil {
		return nil, err
	}
	d := &targetPage{Target: found.Target, Cluster: req.Cluster}
	d.Objects, d.Pager = paged(p, "objects", found.Objects, 2*listPerPage)
	if d.Leftover != nil {
		if d.Kept, err = loadKept(ctx, p, members.KeptRequest{Placement: req.Placement, Cluster: req.Cluster}); err != nil {
			return nil, err
		}
	}
	if d.Standing == nil {
		return d, nil
	}
	why, _, err := queries.ExplainAllowed(ctx, p.source, queries.ExplainRequest{Placement: req.Placement, Cluster: req.Cluster})
	if len(why.Clusters) > 0 {
		d.Why = &why.Clusters[0]
	}
	d.Edits, d.Replicas = editsOf(p, why.Edits), replicasOf(p, why.Shares)
	return d, err
}
