package state

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
)

// StreamHead returns where a cluster's member stream stands.
func (s *State) StreamHead(c *Cluster) events.Cursor {
	return events.Cursor{Log: s.Cursor.Log, Position: c.Stream}
}

// Missed returns what follows a cursor in a cluster's member stream, or with
// snapshot set all that the cluster should have. It leaves out the manifests.
func (s *State) Missed(c *Cluster, cursor events.Cursor, snapshot bool) events.MemberUpdate {
	update := events.MemberUpdate{Cluster: c.Name, Previous: cursor, Cursor: s.StreamHead(c), Snapshot: snapshot, Orders: c.Orders}
	if snapshot {
		cursor.Seq = 0
	} else if cursor == update.Cursor {
		return update
	}
	for _, id := range s.PlacementsOn(c.Name) {
		if target := s.ReleasedTo(id, c.Name); target != nil && target.Release > cursor.Seq {
			update.Assignments = append(update.Assignments, s.Delivery(id, c.Name))
		} else if withdrawal, ok := s.Withdrawal(id, c.Name); ok && withdrawal.Release > cursor.Seq {
			update.Withdrawals = append(update.Withdrawals, withdrawal)
		}
	}
	return update
}

// ReleasedTo returns a placement's target on a cluster if it has had a release.
func (s *State) ReleasedTo(id events.PlacementID, cluster string) *Target {
	if p := s.Placements[id]; p != nil {
		if t := p.Targets[cluster]; t != nil && t.Released() {
			return t
		}
	}
	return nil
}

// Delivery returns an assignment as the member stream carries it, with the
// features that it needs. ReleasedTo must give a target for it.
func (s *State) Delivery(id events.PlacementID, cluster string) events.Assignment {
	a, _ := s.Assignment(id, cluster)
	a.Features = a.Settings.Features()
	if len(s.mayBeHook) > 0 && slices.ContainsFunc(a.Objects, s.isHook) {
		a.Features = append(a.Features, events.FeatureHooks)
	}
	if t := s.ReleasedTo(id, cluster); t != nil && t.Sized != "" {
		p := s.Placements[id]
		a.Undivided = events.SumRefs(p.Variants[t.Variant].Objects())
		if slices.ContainsFunc(p.Sizes(t), func(size events.Size) bool { return size.Field == "maxReplicas" }) {
			a.Features = append(a.Features, events.FeatureAutoscaledShares)
		}
	}
	return a
}

func (s *State) isHook(ref events.ManifestRef) bool {
	_, may := s.mayBeHook[ref.Digest]
	return may && hook.Is(ref.Digest, s.Manifest)
}
