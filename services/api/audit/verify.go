package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/sim"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// maxListed bounds the differences that a verification lists.
const maxListed = 100

// Verification compares a log's decisions with this release's.
type Verification struct {
	Release string `json:"release"`
	// Own are the decisions of this minor release. Each must come out the same.
	Own Comparison `json:"own"`
	// Others are those of other minors, which may have decided otherwise.
	Others Comparison `json:"others"`
	// Unchecked counts decisions made too far behind the log to be repeated.
	Unchecked int `json:"unchecked"`
	// Moves are what this release would append at once, if it ran the hub.
	Moves []Move `json:"moves"`
}

// Comparison counts repeated decisions, and lists the first that differ.
type Comparison struct {
	Decisions   int          `json:"decisions"`
	Differing   int          `json:"differing"`
	Differences []Difference `json:"differences,omitempty"`
}

// Difference is a decision that this release makes otherwise.
type Difference struct {
	// Seq is the first event of the decision.
	Seq      uint64    `json:"seq"`
	Service  string    `json:"service"`
	Subject  string    `json:"subject"`
	Release  string    `json:"release"`
	Recorded []Outcome `json:"recorded"`
	Replayed []Outcome `json:"replayed"`
}

// Outcome is one event of a decision.
type Outcome struct {
	Type     string          `json:"type"`
	Summary  string          `json:"summary"`
	Clusters []string        `json:"clusters,omitempty"`
	Data     json.RawMessage `json:"data"`
}

// Move is an event that a service would append.
type Move struct {
	Service string `json:"service"`
	Subject string `json:"subject"`
	Outcome
}

func outcomeOf(e *events.Event) Outcome {
	o := Outcome{Type: e.Type, Summary: Summary(e, events.ReplayOptions{}), Data: e.Raw}
	if data, known := e.Data.(events.Logged); known {
		o.Clusters = data.Scope().Clusters
	}
	return o
}

func outcomesOf(decision []*events.Event) []Outcome {
	list := make([]Outcome, len(decision))
	for i, e := range decision {
		list[i] = outcomeOf(e)
	}
	return list
}

// verifier repeats decisions as the fold passes their bases. Nil does nothing.
type verifier struct {
	deciders []decide.Decider
	// waiting holds, by basis, the events of each decision.
	waiting map[uint64][][]*events.Event
	result  Verification
}

func newVerifier(deciders []decide.Decider) *verifier {
	if len(deciders) == 0 {
		return nil
	}
	return &verifier{deciders: deciders, waiting: map[uint64][][]*events.Event{}, result: Verification{Release: version.Release, Moves: []Move{}}}
}

func (v *verifier) decider(service string) int {
	return slices.IndexFunc(v.deciders, func(d decide.Decider) bool { return d.Name == service })
}

// note splits a decider's commit into its decisions, one for each subject.
func (v *verifier) note(commit []*events.Event, s *state.State) {
	if v == nil || v.decider(commit[0].Source) < 0 {
		return
	}
	for len(commit) > 0 {
		n := 1
		for n < len(commit) && commit[n].Subject == commit[0].Subject {
			n++
		}
		if basis := commit[0].Basis.Seq; basis < s.Cursor.Seq {
			v.result.Unchecked++
		} else {
			v.waiting[basis] = append(v.waiting[basis], commit[:n])
		}
		commit = commit[n:]
	}
}

// check repeats the decisions whose basis is s.
func (v *verifier) check(s *state.State) {
	if v == nil {
		return
	}
	for _, recorded := range v.waiting[s.Cursor.Seq] {
		first := recorded[0]
		replayed := v.deciders[v.decider(first.Source)].Run(s, first.Subject, first.Time).Events
		// How long a decision took cannot be repeated.
		if d, ok := recorded[len(recorded)-1].Data.(*events.DecisionSetAside); ok && d.Slow {
			recorded = recorded[:len(recorded)-1]
		}
		comparison := &v.result.Others
		if version.SameMinor(first.Release, version.Release) {
			comparison = &v.result.Own
		}
		comparison.add(first, recorded, replayed)
	}
	delete(v.waiting, s.Cursor.Seq)
}

func (c *Comparison) add(first *events.Event, recorded, replayed []*events.Event) {
	c.Decisions++
	if slices.EqualFunc(recorded, replayed, func(a, b *events.Event) bool { return a.Type == b.Type && bytes.Equal(a.Raw, b.Raw) }) {
		return
	}
	c.Differing++
	if c.Differing <= maxListed {
		c.Differences = append(c.Differences, Difference{
			Seq: first.Seq, Service: first.Source, Subject: first.Subject, Release: first.Release,
			Recorded: outcomesOf(recorded), Replayed: outcomesOf(replayed),
		})
	}
}

// finish starts the deciders on the last state, as an upgraded hub would. The
// clock stays at the last event, so what only time brings is no move.
func (v *verifier) finish(s *state.State) (*Verification, error) {
	for _, decisions := range v.waiting {
		v.result.Unchecked += len(decisions)
	}
	hub := sim.New(s, s.Time, v.deciders...)
	hub.OnCommit = func(change *state.Change) {
		for _, e := range change.Events {
			v.result.Moves = append(v.result.Moves, Move{Service: e.Source, Subject: e.Subject, Outcome: outcomeOf(e)})
		}
	}
	hub.Restart()
	if err := hub.Settle(); err != nil {
		return nil, fmt.Errorf("run this release on the last state: %w", err)
	}
	return &v.result, nil
}
