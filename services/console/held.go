package console

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/members"
	"github.com/pennant-fleet/pennant/services/rollout"
)

// heldPage gathers the changes that the hub has and does not send.
type heldPage struct {
	rolloutsPage
	Deletions []heldDeletion
	Clusters  []heldCluster

	DeletionPager, ClusterPager pager
}

type heldDeletion struct {
	status.Leftover
	Buttons *buttons
}

type heldCluster struct {
	members.HeldCluster
	Buttons *buttons
}

func loadHeld(ctx context.Context, p *page) (*heldPage, error) {
	reports, err := rollout.AllReports(ctx, p.source, p.Namespace)
	if err != nil {
		return nil, err
	}
	d := &heldPage{rolloutsPage: timelinesOf(p, slices.DeleteFunc(reports.Items, func(r rollout.Report) bool { return !isHeld(&r) }))}
	deletions, err := queries.HeldDeletions.Ask(ctx, p.source, queries.NamespaceRequest{Namespace: p.Namespace})
	if err != nil {
		return nil, err
	}
	deletions, d.DeletionPager = paged(p, "deletions", deletions, listPerPage)
	for _, deletion := range deletions {
		d.Deletions = append(d.Deletions, heldDeletion{deletion, deletionButtons(p, deletion.Placement)})
	}
	clusters, err := members.Held.Ask(ctx, p.source, members.HeldRequest{})
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	clusters, d.ClusterPager = paged(p, "clusters", clusters, listPerPage)
	for _, c := range clusters {
		d.Clusters = append(d.Clusters, heldCluster{c, p.offer("cluster-"+c.Name, "", resumeClusterButton(c))})
	}
	return d, nil
}

// isHeld reports whether a change waits for a person or for a window, and not for its clusters.
func isHeld(r *rollout.Report) bool {
	return r.Removal != nil || r.Closed.Why != "" || len(r.Approvals) > 0 || r.Phase == rollout.Paused || r.Rollback != nil && r.Rollback.Renewed
}
