package state

import "github.com/pennant-fleet/pennant/events"

// History says what compaction has dropped, and keeps what the hub needs in
// order to judge an agent's cursor from the dropped part.
type History struct {
	// Began is the event that began the latest compaction, and Finished the one
	// that began the latest to have finished.
	Began, Finished uint64 `json:",omitempty"`
	// Through is the last event that this one dropped.
	Through uint64 `json:",omitempty"`
	// Unheard has each cluster that has not reported since it was lost or since a
	// restore, with the last event of this history that its agent can know.
	Unheard map[string]uint64 `json:",omitempty"`
}

// MayKnow reports whether a cluster's agent can have reached a sequence in this
// history. One that is further has it from another, such as one that a restore lost.
func (h *History) MayKnow(cluster string, seq uint64) bool {
	last, unheard := h.Unheard[cluster]
	return !unheard || seq <= last
}

func (h *History) fold(s *Folding) {
	switch d := s.Event.Data.(type) {
	case *events.CompactionBegan:
		h.Began = s.Event.Seq
	case *events.CompactionFinished:
		h.Finished, h.Through = s.Event.Cause, d.Through
	case *events.LogRestored:
		h.fellSilent(s, s.ClusterNames())
	case *events.ClustersLost:
		h.fellSilent(s, d.Clusters)
	case *events.ClustersObserved:
		for _, observed := range d.Clusters {
			delete(h.Unheard, observed.Name)
		}
	case *events.Progressed:
		if len(h.Unheard) > 0 {
			for _, name := range d.Scope().Clusters {
				delete(h.Unheard, name)
			}
		}
	case *events.ObjectDeleted:
		if name, isCluster := d.Key.Cluster(); isCluster {
			delete(h.Unheard, name)
		}
	}
}

func (h *History) fellSilent(s *Folding, clusters []string) {
	for _, name := range clusters {
		if _, already := h.Unheard[name]; !already && s.Clusters[name] != nil {
			Put(&h.Unheard, name, s.Clusters[name].Stream.Seq)
		}
	}
}
