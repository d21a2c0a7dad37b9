package state

import (
	"maps"
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// Hold is where a cluster's agent stood when the hub could not place it.
type Hold struct {
	Since    time.Time
	Cursor   events.Cursor
	Assigned map[events.PlacementID]events.Digest `json:",omitempty"`
}

func (s *Folding) holdClusters(d *events.ClustersHeld) {
	for _, hold := range d.Holds {
		if c := s.Clusters[hold.Cluster]; c != nil {
			c.Held, c.Hold = true, &Hold{Since: s.Event.Time, Cursor: hold.Cursor, Assigned: hold.Assigned}
			s.livenessChanged(c)
		}
	}
}

func (s *Folding) resumeClusters(d *events.ClustersResumed) {
	for _, name := range d.Clusters {
		if c := s.Clusters[name]; c != nil && c.Held {
			c.Held, c.Hold = false, &Hold{Since: c.Hold.Since, Cursor: c.Hold.Cursor}
			s.livenessChanged(c)
		}
	}
}

func (s *Folding) flagClusters(d *events.ClustersFlagged) {
	for _, flag := range d.Flags {
		c := s.Clusters[flag.Cluster]
		if c == nil {
			continue
		}
		concerns := map[events.Concern]string{}
		maps.Copy(concerns, c.Concerns)
		concerns[flag.Concern] = flag.Message
		if flag.Message == "" {
			delete(concerns, flag.Concern)
		}
		c.Concerns, c.Flagged = concerns, s.Event.Time
		s.livenessChanged(c)
	}
}
