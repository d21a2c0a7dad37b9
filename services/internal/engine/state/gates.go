package state

import (
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// WindowKind is the kind and group of maintenance windows and freezes.
const WindowKind = pennant.KindMaintenanceWindow + "." + pennant.Group

// MayCloseGate reports whether an event pauses or undoes a rollout, or writes a window or a staged run.
func MayCloseGate(e *events.Event) bool {
	var key events.Key
	switch d := e.Data.(type) {
	case *events.RolloutPaused, *events.RolledBack, *events.RunCreated:
		return true
	case *events.ObjectApplied:
		key = d.Key
	case *events.ObjectDeleted:
		key = d.Key
	}
	return key.GroupKind() == WindowKind || strings.HasSuffix(key.GroupKind(), placement.KindStagedRun+"."+placement.Group)
}

// CloseGate voids the releases and withdrawals of a placement that were decided
// before the event. At feature level 1 they stand.
func (s *Folding) CloseGate(p *Placement) {
	if s.Features.Level() > 1 {
		p.GateClosed = s.Event.Seq
	}
}

// GateClosedSinceBasis reports whether the event was decided without knowing of
// something that may keep it from the clusters: a closed gate, or an edit of the
// placement or of one of the clusters.
func (s *Folding) GateClosedSinceBasis(p *Placement, clusters ...string) bool {
	return s.Features.Level() > 1 && (p.GateClosed > s.Event.Basis.Seq || s.WrittenSinceBasis(p.key) || s.ClusterWrittenSinceBasis(clusters))
}

// ClusterWrittenSinceBasis is WrittenSinceBasis for MemberClusters.
func (s *Folding) ClusterWrittenSinceBasis(clusters []string) bool {
	return slices.ContainsFunc(clusters, func(name string) bool { return s.WrittenSinceBasis(events.ClusterKey(name)) })
}

// defersDeletions reports whether the withdrawals of a deleted placement wait for
// the rollout service, which alone knows whether a window is open.
func (s *State) defersDeletions() bool {
	return s.Features.Level() > 1 && len(s.OfKind(WindowKind)) > 0
}

// Deferred reports whether a cluster still runs what a deleted placement of that
// name gave it, and has not been told of the deletion.
func (s *State) Deferred(id events.PlacementID, cluster string) bool {
	leftover := s.Leftovers[id][cluster]
	return leftover != nil && leftover.Deferred
}

// SendWithdrawal sends a deferred withdrawal to its cluster.
func (s *Folding) SendWithdrawal(id events.PlacementID, cluster string) {
	if !s.Deferred(id, cluster) {
		return
	}
	s.Leftovers[id][cluster] = &Leftover{Release: s.Event.Seq, Time: s.Event.Time}
	s.StreamChanged(s.Clusters[cluster]).Placements[id] = nil
	s.Touch(events.ClusterKey(cluster))
	if p := s.Placements[id]; p != nil {
		s.Changed(p, RolloutChanged)
	} else {
		s.Change.Placements[id] |= RolloutChanged
	}
}
