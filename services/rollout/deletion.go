package rollout

import (
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
)

// releaseDeletion sends the deferred withdrawals of a deleted placement to the
// clusters that are open.
func (rd *round) releaseDeletion() {
	var open []string
	for _, cluster := range deferredClusters(rd.s, rd.id) {
		if barrier := rd.deletionBarrier(cluster); barrier.Why == "" {
			open = append(open, cluster)
		} else {
			rd.wakeBy(barrier.Until)
		}
	}
	if len(open) > 0 {
		rd.emit(&events.DeletionReleased{Placement: rd.id, Clusters: open})
	}
}

func deferredClusters(s *state.State, id events.PlacementID) (clusters []string) {
	for _, cluster := range state.SortedKeys(s.Leftovers[id]) {
		if s.Deferred(id, cluster) {
			clusters = append(clusters, cluster)
		}
	}
	return clusters
}

// deletionBarrier says what keeps a deferred withdrawal from a cluster.
func (rd *round) deletionBarrier(cluster string) stage.Obstacle {
	switch {
	case rd.p == nil:
	case rd.p.Pending() || rd.p.Targets[cluster] != nil:
		return because("it has been applied again, and the objects stay")
	case rd.r.Paused != nil:
		return rd.paused()
	}
	return rd.window(cluster)
}

// DeletionObstacle says why a cluster has not been told that a placement was deleted.
func DeletionObstacle(s *state.State, id events.PlacementID, cluster string, now time.Time) stage.Obstacle {
	return lookAt(s, id, now).deletionBarrier(cluster)
}

// AdmitDeletion refuses the deletion of an object that would take a placement off
// its clusters unnoticed or past a gate. swept is set if the user did not name the
// object, and it only goes with its namespace.
func AdmitDeletion(s *state.State, key events.Key, swept bool, now time.Time) error {
	id, _ := key.Placement()
	p := s.Placements[id]
	if p == nil || p.Spec.Strategy.DeleteStrategy != nil && p.Spec.Strategy.DeleteStrategy.PropagationPolicy == placement.Abandon {
		return nil
	}
	rd := lookAt(s, id, now)
	for _, cluster := range state.SortedKeys(p.Targets) {
		if !p.Targets[cluster].Released() {
			continue
		}
		if swept {
			return apierrors.NewForbidden(schema.GroupResource{Resource: "namespaces"}, id.Namespace(), fmt.Errorf(
				"it holds the ResourcePlacement %s, whose objects would be removed from every cluster; delete that first", id.Name()))
		}
		if s.Features.Level() > 1 {
			return nil
		}
		if closed := rd.window(cluster); closed.Why != "" {
			return apierrors.NewForbidden(schema.GroupResource{Group: placement.Group, Resource: key.Kind()}, id.Name(), fmt.Errorf(
				"cluster %s is %s; wait, or run pennant rollout hotfix first, or run pennant version raise-level 2, after which a deletion waits by itself", cluster, closed))
		}
	}
	return nil
}
