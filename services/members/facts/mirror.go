package facts

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Mirrors holds the statuses that members report for the hub's own objects. A
// status outlasts its release, so that it does not vanish during each update.
type Mirrors struct {
	Statuses map[events.Key]Mirror `json:",omitempty"`
}

// Mirror is an object's status on one cluster, and the placement that put it there.
type Mirror struct {
	Placement events.PlacementID
	Cluster   string
	Status    json.RawMessage
}

func (m *Mirrors) fold(s *state.Folding, e *events.Event) {
	switch d := e.Data.(type) {
	case *events.Progressed:
		for i := range d.Entries {
			m.report(s, &d.Entries[i])
		}
	case *events.ObjectApplied:
		m.forgetAfter(s, d.Key)
	case *events.ObjectDeleted:
		delete(m.Statuses, d.Key)
		m.forgetAfter(s, d.Key)
	case *events.RevisionCut, *events.Withdrawn, *events.EvictionJudged:
		m.forget(s)
	}
}

func (m *Mirrors) report(s *state.Folding, entry *events.Progress) {
	p := s.Placements[entry.Placement]
	if p == nil || !p.MirrorsTo(placement.OriginalResource) {
		return
	}
	for _, cluster := range entry.Clusters {
		if target := p.Targets[cluster]; target == nil || !target.Scheduled() || target.Release != entry.Release {
			continue
		}
		for _, reported := range entry.Outcome.Statuses {
			mirror, old := Mirror{Placement: p.ID, Cluster: cluster, Status: reported.Status}, m.Statuses[reported.Key]
			if !mirror.holds(s, reported.Key) {
				continue
			}
			state.Put(&m.Statuses, reported.Key, mirror)
			if !bytes.Equal(old.Status, mirror.Status) {
				s.Touch(reported.Key)
			}
		}
	}
}

// holds reports whether the placement still mirrors the object from the cluster.
// It also keeps a member from giving a status to an object that it was not sent.
func (m Mirror) holds(s *state.Folding, key events.Key) bool {
	p := s.Placements[m.Placement]
	if p == nil || p.Newest() == nil || p.Targets[m.Cluster] == nil || !p.MirrorsTo(placement.OriginalResource) {
		return false
	}
	ref, selected := p.Newest().Find(key)
	return selected && ref.Envelope == "" && s.Objects[key] != nil
}

func (m *Mirrors) forgetAfter(s *state.Folding, written events.Key) {
	_, isPlacement := written.Placement()
	if _, isCluster := written.Cluster(); isPlacement || isCluster {
		m.forget(s)
	}
}

func (m *Mirrors) forget(s *state.Folding) {
	var gone []events.Key
	for key, mirror := range m.Statuses {
		if !mirror.holds(s, key) {
			gone = append(gone, key)
		}
	}
	slices.Sort(gone)
	for _, key := range gone {
		delete(m.Statuses, key)
		s.Touch(key)
	}
}
