package members

import (
	"encoding/json"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// batch collects one commit: an event for each sort of news, whatever the
// number of clusters. It takes nothing that the state already has.
type batch struct {
	enrolled   events.AgentsEnrolled
	flagged    events.ClustersFlagged
	held       events.ClustersHeld
	observed   events.ClustersObserved
	lost       events.ClustersLost
	progressed events.Progressed
	others     []*events.Event
	// reports are those that the commit holds, whether or not they said anything new.
	reports lastReports

	// entries, observations and losses index the events above.
	entries      map[entryKey]int
	observations map[string]bool
	losses       map[string]bool
}

type entryKey struct {
	placement events.PlacementID
	release   uint64
	outcome   string
}

func newBatch() *batch {
	return &batch{
		observed: events.ClustersObserved{APIs: map[events.Digest]events.APIs{}},
		reports:  lastReports{},
		entries:  map[entryKey]int{}, observations: map[string]bool{}, losses: map[string]bool{},
	}
}

func (b *batch) add(subject string, data events.Data) {
	b.others = append(b.others, &events.Event{Subject: subject, Data: data})
}

func (b *batch) flag(c *state.Cluster, concern events.Concern, message string) {
	if c.Concerns[concern] != message {
		b.flagged.Flags = append(b.flagged.Flags, events.Flag{Cluster: c.Name, Concern: concern, Message: message})
	}
}

func (b *batch) lose(c *state.Cluster) {
	if c.Lost.IsZero() && !b.losses[c.Name] {
		b.losses[c.Name], b.lost.Clusters = true, append(b.lost.Clusters, c.Name)
	}
}

// find notes that a lost cluster is heard again, unless newer facts say so.
func (b *batch) find(s *state.State, c *state.Cluster) {
	if !b.observations[c.Name] {
		b.observe(s, c, c.Facts, nil)
	}
}

// observe takes a cluster's facts, and its APIs unless those are nil.
func (b *batch) observe(s *state.State, c *state.Cluster, facts events.Facts, apis events.APIs) {
	// An agent that has not reached its API server since it started has no facts but that
	// it is unhealthy.
	if !facts.Healthy && facts.Kubernetes == "" {
		agent := facts.Agent
		facts = c.Facts
		facts.Healthy, facts.Agent = false, agent
	}
	if s.Features.Level() < 2 {
		facts.Nodes = nil
	}
	observation := events.Observation{Name: c.Name, Facts: facts}
	if apis != nil {
		if sum := apis.Sum(); sum != c.APIs {
			observation.APIs = sum
			if s.APIs[sum] == nil {
				b.observed.APIs[sum] = apis
			}
		}
	}
	if c.Joined.IsZero() && observation.APIs == "" {
		return // A cluster joins with its APIs.
	}
	if observation.APIs != "" || !c.Lost.IsZero() || materialChange(c.Facts, facts) || s.CountsRoom() && roomMoved(c.Facts.Nodes, facts.Nodes) {
		b.observations[c.Name], b.observed.Clusters = true, append(b.observed.Clusters, observation)
	}
}

// progress takes an outcome if it is about the cluster's current release or
// withdrawal, and says something new.
func (b *batch) progress(s *state.State, cluster string, reported events.PlacementOutcome) {
	var known *events.Outcome
	if leftover := s.Leftovers[reported.Placement][cluster]; leftover != nil && leftover.Release == reported.Release {
		known = leftover.Outcome
	} else if target := s.ReleasedTo(reported.Placement, cluster); target != nil && target.Release == reported.Release {
		known = target.Outcome
	} else {
		return
	}
	if s.Features.Level() < 2 {
		reported.Outcome.Warnings = nil // The outcome's message has the first.
		reported.Outcome.Held = false
		for i := range reported.Outcome.Problems {
			reported.Outcome.Problems[i].Replicas = events.Replicas{}
		}
	}
	key := entryKey{reported.Placement, reported.Release, outcomeText(&reported.Outcome)}
	if known != nil && outcomeText(known) == key.outcome {
		return
	}
	i, shared := b.entries[key]
	if !shared {
		i = len(b.progressed.Entries)
		b.entries[key] = i
		b.progressed.Entries = append(b.progressed.Entries, events.Progress{Placement: key.placement, Release: key.release, Outcome: reported.Outcome})
	}
	b.progressed.Entries[i].Clusters = append(b.progressed.Entries[i].Clusters, cluster)
}

// outcomeText is the same for outcomes that say the same.
func outcomeText(o *events.Outcome) string {
	if o.Bare() {
		return string(o.Phase)
	}
	data, _ := json.Marshal(o) // checkReport has encoded it.
	return string(data)
}

func (b *batch) commit() (commit []*events.Event) {
	add := func(n int, data events.Data) {
		if n > 0 {
			commit = append(commit, &events.Event{Data: data})
		}
	}
	slices.Sort(b.lost.Clusters)
	add(len(b.enrolled.Agents), &b.enrolled)
	add(len(b.flagged.Flags), &b.flagged)
	add(len(b.held.Holds), &b.held)
	add(len(b.lost.Clusters), &b.lost)
	add(len(b.observed.Clusters), &b.observed)
	if entries := b.progressed.Entries; len(entries) > 0 {
		commit = append(commit, &events.Event{Cause: entries[0].Release, Data: &b.progressed})
	}
	commit = append(commit, b.others...)
	if len(commit) > 0 {
		commit[0].Note = encodeNote(b.reports)
	}
	return commit
}
