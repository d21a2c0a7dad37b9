package state

import "github.com/pennant-fleet/pennant/events"

// Change says what one commit did to the state.
type Change struct {
	Events []*events.Event
	// Dropped lists the decisions that the fold ignored, because the state had changed
	// since they were made.
	Dropped []uint64
	// Objects is in the order of resourceVersions.
	Objects    []ObjectChange
	Placements map[events.PlacementID]Aspect
	Clusters   map[string]Aspect
	// Streams has an entry for each cluster whose agent has news.
	Streams map[string]*StreamChange
}

func newChange(commit []*events.Event) *Change {
	return &Change{
		Events:     commit,
		Placements: map[events.PlacementID]Aspect{},
		Clusters:   map[string]Aspect{},
		Streams:    map[string]*StreamChange{},
	}
}

// ObjectChange is one step in an object's life. Old is nil when it is
// created and New when it is deleted; they are the same for a change of status.
type ObjectChange struct {
	Key      events.Key
	Version  uint64
	Old, New *Object
}

// SameObject reports whether the object existed before and after, with one UID.
func (c ObjectChange) SameObject() bool {
	return c.Old != nil && c.New != nil && c.Old.UID == c.New.UID
}

// StreamChange is a commit as one cluster sees it.
type StreamChange struct {
	// Previous is where the cluster's stream stood before.
	Previous events.Position
	// Placements maps each placement that changed to the variant that the cluster had
	// before, or nil.
	Placements map[events.PlacementID]*Variant
}

// Aspect is a set of ways in which a placement or a cluster changed.
type Aspect uint16

// Aspects of both placements and clusters.
const (
	// SpecChanged covers creation, deletion and, for a cluster, labels.
	SpecChanged Aspect = 1 << iota
	// LivenessChanged means that a cluster joined, left, was lost, was held or came back.
	// A placement gets it when that happens to one of its clusters.
	LivenessChanged
	// FactsChanged is a change of a cluster's health, properties or APIs.
	FactsChanged
	// SelectionAsked means that a selected object changed.
	SelectionAsked
	// SelectionAnswered means that the selector recorded a decision.
	SelectionAnswered
	// ScheduleChanged means that the scheduler recorded a decision, or a target went away.
	ScheduleChanged
	// RenderAsked means that an input of the override service changed.
	RenderAsked
	// RenderAnswered means that the override service recorded a rendering.
	RenderAnswered
	// RolloutChanged covers releases, withdrawals and the state of runs.
	RolloutChanged
	// ProgressChanged means that a member reported.
	ProgressChanged
	// SharesChanged means that the scheduler recorded a decision on shares.
	SharesChanged
)

// Has reports whether a holds any of the given aspects.
func (a Aspect) Has(aspects Aspect) bool { return a&aspects != 0 }

// Changed notes a change to a placement, which its status shows.
func (s *Folding) Changed(p *Placement, aspect Aspect) {
	p.Changed = s.Event.Seq
	s.askDivision(p, aspect)
	s.Change.Placements[p.ID] |= aspect
	s.Touch(p.key)
}

// StreamChanged notes that a cluster's agent has news.
func (s *Folding) StreamChanged(c *Cluster) *StreamChange {
	stream := s.Change.Streams[c.Name]
	if stream == nil {
		stream = &StreamChange{Previous: c.Stream, Placements: map[events.PlacementID]*Variant{}}
		s.Change.Streams[c.Name] = stream
	}
	return stream
}

// deliveryChanged notes news about one placement for a cluster's agent.
func (s *Folding) deliveryChanged(p *Placement, cluster string) {
	stream := s.StreamChanged(s.Clusters[cluster])
	if _, noted := stream.Placements[p.ID]; !noted {
		stream.Placements[p.ID] = p.Variants[p.Targets[cluster].Variant]
	}
}
