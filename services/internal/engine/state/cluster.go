package state

import (
	"maps"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/services/internal/kube/variables"
)

// Cluster is a MemberCluster and what its agent has said. The fold replaces
// the maps and slices in it and never changes them in place.
type Cluster struct {
	Name   string
	UID    string
	Labels map[string]string
	// Annotations and Spec are read from the object.
	Annotations map[string]string          `json:"-"`
	Spec        *cluster.MemberClusterSpec `json:"-"`
	// Deleting is set while finalizers hold the MemberCluster.
	Deleting bool `json:",omitempty"`

	// Joined is when the agent first reported; zero if it never has.
	Joined time.Time `json:",omitzero"`
	// Lost is when the agent was found silent; zero while it is heard.
	Lost time.Time `json:",omitzero"`
	// Returned is when it last came back from being silent or unhealthy. Level 1 does not keep it.
	Returned time.Time `json:",omitzero"`
	// Held is set while the agent knows events that this log does not.
	Held bool `json:",omitempty"`
	// Hold describes the cluster's latest hold. It stays after a resume, so that the
	// agent's cursor from the lost history does not cause another.
	Hold *Hold `json:",omitempty"`
	// Concerns holds a message for each thing that is wrong with the agent.
	// Flagged is when they last changed.
	Concerns map[events.Concern]string `json:",omitempty"`
	Flagged  time.Time                 `json:",omitzero"`
	// Observed is when Facts were recorded, and HealthSince when Healthy changed.
	Facts                 events.Facts
	Observed, HealthSince time.Time
	// APIs names an entry of State.APIs.
	APIs events.Digest

	// Stream is the last commit that had news for the agent.
	Stream events.Position
	// Orders are the agent's open orders. Call StreamChanged with each change.
	Orders events.Orders `json:",omitzero"`
}

// Reachable reports whether the cluster's agent is there to act on a release.
func (c *Cluster) Reachable() bool {
	return !c.Joined.IsZero() && c.Lost.IsZero() && !c.Held && c.Concerns[events.ConcernSkew] == ""
}

// Serves reports whether a cluster serves a kind. One that has never told its
// APIs counts as serving all.
func (s *State) Serves(c *Cluster, groupVersion, kind string) bool {
	return c.APIs == "" || slices.Contains(s.APIs[c.APIs][groupVersion], kind)
}

func (s *Folding) clusterWritten(name string, o *Object) {
	c := s.Clusters[name]
	if c != nil && (o == nil || o.UID != c.UID) {
		s.removeCluster(c)
		c = nil
	}
	s.Change.Clusters[name] |= SpecChanged
	if o == nil {
		return
	}
	if c == nil {
		c = &Cluster{Name: name, UID: o.UID}
		s.Clusters[name] = c
		i, _ := slices.BinarySearch(s.clusterNames, name)
		s.clusterNames = slices.Concat(s.clusterNames[:i], []string{name}, s.clusterNames[i:])
	}
	member := Decode[cluster.MemberCluster](o)
	// Variables can read annotations from a later feature level on.
	relabelled := !maps.Equal(c.Labels, o.Labels) || s.Features.Level() >= variables.Level && !maps.Equal(c.Annotations, member.Annotations)
	s.relabel(name, c.Labels, o.Labels)
	c.Labels, c.Annotations, c.Deleting, c.Spec = o.Labels, member.Annotations, o.Deleting, &member.Spec
	if relabelled {
		s.eachPlacementOn(name, func(p *Placement) {
			if len(s.OverridesOf(p)) > 0 || p.rendersCharts() {
				s.askRender(p)
			}
			// The status says whether the cluster still matches.
			if s.Features.Level() > 1 && len(p.Spec.Policy.Required()) > 0 {
				s.Touch(p.key)
			}
		})
	}
}

// removeCluster withdraws nothing: a cluster that leaves keeps its workloads.
func (s *Folding) removeCluster(c *Cluster) {
	for _, id := range s.PlacementsOn(c.Name) {
		s.removeLeftover(id, c.Name)
		if p := s.Placements[id]; p != nil {
			s.removeTarget(p, c.Name)
			s.Changed(p, ScheduleChanged|LivenessChanged)
		}
	}
	delete(s.Clusters, c.Name)
	s.relabel(c.Name, c.Labels, nil)
	i, _ := slices.BinarySearch(s.clusterNames, c.Name)
	s.clusterNames = slices.Concat(s.clusterNames[:i], s.clusterNames[i+1:])
	s.Change.Clusters[c.Name] |= LivenessChanged
}

func (s *State) eachPlacementOn(cluster string, visit func(*Placement)) {
	for _, id := range s.PlacementsOn(cluster) {
		if p := s.Placements[id]; p != nil && p.Targets[cluster] != nil {
			visit(p)
		}
	}
}

func (s *Folding) foldCluster(e *events.Event) {
	switch d := e.Data.(type) {
	case *events.ClustersObserved:
		s.observeClusters(d)
	case *events.ClustersLost:
		for _, name := range d.Clusters {
			if c := s.Clusters[name]; c != nil && c.Lost.IsZero() {
				c.Lost = e.Time
				s.livenessChanged(c)
			}
		}
	case *events.ListeningResumed:
		s.Listening = e.Time
	case *events.ClustersHeld:
		s.holdClusters(d)
	case *events.ClustersResumed:
		s.resumeClusters(d)
	case *events.ClustersFlagged:
		s.flagClusters(d)
	}
}

func (s *Folding) observeClusters(d *events.ClustersObserved) {
	maps.Copy(s.APIs, d.APIs)
	for _, observed := range d.Clusters {
		c := s.Clusters[observed.Name]
		if c == nil {
			continue
		}
		now := s.Event.Time
		if away := !c.Lost.IsZero() || !c.Facts.Healthy && observed.Facts.Healthy; away && !c.Joined.IsZero() && s.Features.Level() >= 2 {
			c.Returned = now
		}
		if c.Joined.IsZero() || c.Facts.Healthy != observed.Facts.Healthy {
			c.HealthSince = now
		}
		version, apis := c.Facts.Kubernetes, c.APIs
		c.Facts, c.Observed = observed.Facts, now
		if s.APIs[observed.APIs] != nil {
			c.APIs = observed.APIs
		}
		if c.Facts.Kubernetes != version || c.APIs != apis {
			s.eachPlacementOn(c.Name, func(p *Placement) {
				if p.rendersCharts() {
					s.askRender(p)
				}
			})
		}
		if c.Joined.IsZero() || !c.Lost.IsZero() {
			c.Lost = (time.Time{})
			if c.Joined.IsZero() {
				c.Joined = now
			}
			s.livenessChanged(c)
		}
		s.Change.Clusters[c.Name] |= FactsChanged
		s.Touch(events.ClusterKey(c.Name))
	}
	if len(d.APIs) > 0 {
		s.forgetUnusedAPIs()
	}
}

func (s *State) forgetUnusedAPIs() {
	used := make(map[events.Digest]events.APIs, len(s.APIs))
	for _, c := range s.Clusters {
		if c.APIs != "" {
			used[c.APIs] = s.APIs[c.APIs]
		}
	}
	s.APIs = used
}

// livenessChanged notes that Reachable may give another answer.
func (s *Folding) livenessChanged(c *Cluster) {
	s.Change.Clusters[c.Name] |= LivenessChanged
	s.Touch(events.ClusterKey(c.Name))
	s.eachPlacementOn(c.Name, func(p *Placement) { s.Changed(p, LivenessChanged) })
}
