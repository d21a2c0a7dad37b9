// Package facts is the drift service's part of the fold: the differences that
// agents have observed, and the episodes of drift.
package facts

import (
	"reflect"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// KeptEpisodes is how many ended episodes the state keeps. The log has them all.
const KeptEpisodes = 1000

// Drifts holds the episodes of drift.
type Drifts struct {
	// Observed holds, by cluster, the differences that the drift service has yet to judge.
	Observed map[string][]Observed `json:",omitempty"`
	// Open holds the episodes that have not ended, by cluster and object.
	Open map[string]map[events.Key]*Episode `json:",omitempty"`
	// Ended holds the latest of the others, oldest first.
	Ended []*Episode `json:",omitempty"`
	// Numbered is the last number given to a difference or an episode.
	Numbered uint64 `json:",omitempty"`
}

// Of returns the drift service's facts in a state.
var Of = state.Register("drift", 60, (*Drifts).fold)

// Observed is a difference in the order of its arrival.
type Observed struct {
	events.Difference
	Number uint64
	// Seq is the event that carried it.
	Seq uint64
}

// Episode is one drift of one object on one cluster, from its detection to its end.
type Episode struct {
	ID      uint64 `json:"id"`
	Cluster string `json:"cluster"`
	events.Drift
	Contested bool      `json:"contested,omitempty"`
	Detected  time.Time `json:"detected"`
	Ended     time.Time `json:"ended,omitzero"`
	// RepairedBy and AcceptedBy name the user who ordered a repair or made an override.
	RepairedBy string `json:"repairedBy,omitempty"`
	AcceptedBy string `json:"acceptedBy,omitempty"`
}

// Ref returns the reference by which an event names the episode.
func (e *Episode) Ref() events.DriftRef {
	return events.DriftRef{Episode: e.ID, Cluster: e.Cluster, Placement: e.Placement, Key: e.Object.Key}
}

// Says reports whether a difference is no news beside an open episode, or beside none if e is nil.
func (e *Episode) Says(d events.Difference) bool {
	if e == nil {
		return d.State == events.DifferenceGone
	}
	state := events.DifferenceHeld
	if e.Contested {
		state = events.DifferenceContested
	}
	if d.Unrepaired && !e.Unrepaired {
		return false
	}
	return d.State == state && d.Placement == e.Placement && d.Manager == e.Manager && reflect.DeepEqual(d.Object.Fields, e.Object.Fields)
}

func (d *Drifts) fold(s *state.Folding) {
	e := s.Event
	switch data := e.Data.(type) {
	case *events.DifferencesObserved:
		d.observe(s, data)
	case *events.DriftDetected:
		d.judge(s, &data.Drifts, func(drift events.Drift) { d.open(s, data.Cluster, drift, false) })
	case *events.DriftContested:
		d.judge(s, &data.Drifts, func(drift events.Drift) { d.open(s, data.Cluster, drift, true) })
	case *events.DriftResolved:
		d.judge(s, &data.Drifts, func(drift events.Drift) { d.end(s, data.Cluster, drift.Object.Key, drift.Resolution) })
	case *events.DriftRepairOrdered:
		for _, ref := range data.Episodes {
			d.orderRepair(s, ref)
		}
	case *events.DriftAccepted:
		for _, ref := range data.Episodes {
			if episode := d.find(ref); episode != nil {
				episode.AcceptedBy = e.Author
			}
		}
	case *events.ObjectDeleted:
		if name := data.Key.Name(); data.Key == events.ClusterKey(name) {
			delete(d.Observed, name)
			for _, key := range state.SortedKeys(d.Open[name]) {
				d.end(s, name, key, events.ResolvedWithdrawn)
			}
		}
	}
}

func (d *Drifts) observe(s *state.Folding, data *events.DifferencesObserved) {
	if s.Clusters[data.Cluster] == nil {
		return
	}
	waiting := map[events.Key]bool{}
	for _, observed := range d.Observed[data.Cluster] {
		waiting[observed.Object.Key] = true
	}
	for _, difference := range data.Differences {
		// An agent that restarts reports its open differences again. Those are not new.
		if key := difference.Object.Key; waiting[key] || !d.Open[data.Cluster][key].Says(difference) {
			d.Numbered++
			waiting[key] = true
			state.Put(&d.Observed, data.Cluster, append(d.Observed[data.Cluster], Observed{difference, d.Numbered, s.Event.Seq}))
		}
	}
}

func (d *Drifts) judge(s *state.Folding, decision *events.Drifts, apply func(events.Drift)) {
	if s.Clusters[decision.Cluster] == nil {
		s.Drop()
		return
	}
	rest := slices.DeleteFunc(d.Observed[decision.Cluster], func(o Observed) bool { return o.Number <= decision.Through })
	delete(d.Observed, decision.Cluster)
	if len(rest) > 0 {
		d.Observed[decision.Cluster] = rest
	}
	for _, drift := range decision.Drifts {
		apply(drift)
	}
}

func (d *Drifts) open(s *state.Folding, cluster string, drift events.Drift, contested bool) {
	episode := d.Open[cluster][drift.Object.Key]
	if episode == nil {
		d.Numbered++
		episode = &Episode{ID: d.Numbered, Cluster: cluster, Detected: s.Event.Time}
		open := d.Open[cluster]
		state.Put(&open, drift.Object.Key, episode)
		state.Put(&d.Open, cluster, open)
	}
	if !reflect.DeepEqual(episode.Object.Fields, drift.Object.Fields) {
		episode.AcceptedBy = "" // What was accepted is no longer what differs.
	}
	if drift.Unrepaired {
		setRepair(s, cluster, drift.Object.Key, 0)
	} else if episode.Unrepaired {
		episode.RepairedBy = "" // That repair was of other values.
	}
	episode.Drift, episode.Contested = drift, contested
}

func (d *Drifts) end(s *state.Folding, cluster string, key events.Key, resolution events.Resolution) {
	episode := d.Open[cluster][key]
	if episode == nil {
		return
	}
	delete(d.Open[cluster], key)
	if len(d.Open[cluster]) == 0 {
		delete(d.Open, cluster)
	}
	episode.Resolution, episode.Ended = resolution, s.Event.Time
	d.Ended = append(d.Ended, episode)
	d.Ended = d.Ended[max(0, len(d.Ended)-KeptEpisodes):]
	setRepair(s, cluster, key, 0)
}

func (d *Drifts) orderRepair(s *state.Folding, ref events.DriftRef) {
	if episode := d.Open[ref.Cluster][ref.Key]; episode != nil && episode.ID == ref.Episode {
		episode.RepairedBy, episode.Unrepaired = s.Event.Author, false
		setRepair(s, ref.Cluster, ref.Key, s.Event.Seq)
	}
}

func (d *Drifts) find(ref events.DriftRef) *Episode {
	if episode := d.Open[ref.Cluster][ref.Key]; episode != nil && episode.ID == ref.Episode {
		return episode
	}
	if i := slices.IndexFunc(d.Ended, func(e *Episode) bool { return e.ID == ref.Episode }); i >= 0 {
		return d.Ended[i]
	}
	return nil
}

// setRepair replaces a cluster's order to repair an object. A sequence of 0 ends it.
func setRepair(s *state.Folding, cluster string, key events.Key, seq uint64) {
	c := s.Clusters[cluster]
	if c == nil {
		return
	}
	orders := slices.DeleteFunc(slices.Clone(c.Orders.Repairs), func(o events.RepairOrder) bool { return o.Key == key })
	if seq != 0 {
		orders = append(orders, events.RepairOrder{Seq: seq, Key: key})
	} else if len(orders) == len(c.Orders.Repairs) {
		return
	}
	c.Orders.Repairs = orders
	if len(orders) == 0 {
		c.Orders.Repairs = nil
	}
	s.StreamChanged(c)
}
