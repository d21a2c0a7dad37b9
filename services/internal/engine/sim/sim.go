// Package sim runs deciders on a state with no log and a clock that is set by
// hand. Plans and transcript tests use it.
package sim

import (
	"errors"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// maxRounds is far more than any chain of decisions takes.
const maxRounds = 10_000

// Sim is a hub without I/O.
type Sim struct {
	State *state.State
	Now   time.Time
	// OnCommit, if set, sees each commit after it is folded.
	OnCommit func(*state.Change)
	// Delay, if set, is asked before a decision is appended. While it returns true
	// the decision stays in flight, as on a slow disk, and other events overtake it.
	// The clock does not advance past a decision in flight.
	Delay func(service string) bool

	agendas []*decide.Agenda
	// inFlight holds each service's delayed commit, stamped with its basis.
	inFlight map[string][]*events.Event
}

// New returns a hub that goes on from s. Deciders look only at what changes
// from here on, until Restart.
func New(s *state.State, now time.Time, deciders ...decide.Decider) *Sim {
	sim := &Sim{State: s, Now: now, inFlight: map[string][]*events.Event{}}
	for _, d := range deciders {
		sim.agendas = append(sim.agendas, decide.NewAgenda(d))
	}
	return sim
}

// Restart makes the deciders forget their timers and their decisions in flight, and look at every key.
func (sim *Sim) Restart() {
	clear(sim.inFlight)
	for i, agenda := range sim.agendas {
		sim.agendas[i] = decide.NewAgenda(agenda.Decider)
		sim.agendas[i].Start(sim.State)
	}
}

// Append folds one commit from a service. The events pass through their stored
// form, as they would on a real log.
func (sim *Sim) Append(source string, commit ...*events.Event) error {
	if err := sim.stamp(source, commit); err != nil {
		return err
	}
	return sim.fold(commit)
}

func (sim *Sim) stamp(source string, commit []*events.Event) error {
	if err := sim.State.Features.Admit(commit); err != nil {
		return err
	}
	return decide.Stamp(commit, source, sim.State.Cursor.Position, sim.Now)
}

func (sim *Sim) fold(commit []*events.Event) error {
	stored := make([]*events.Event, len(commit))
	for i, e := range commit {
		e.Seq = sim.State.Cursor.Seq + 1 + uint64(i)
		message := e.Message("")
		var err error
		if stored[i], err = events.FromMessage(message.Header, message.Data); err != nil {
			return err
		}
	}
	change, err := sim.State.Fold(stored)
	if err != nil {
		return err
	}
	for _, agenda := range sim.agendas {
		agenda.Note(sim.State, change)
	}
	if sim.OnCommit != nil {
		sim.OnCommit(change)
	}
	return nil
}

// Settle runs the deciders, in the order given, until none has work.
func (sim *Sim) Settle() error {
	for range maxRounds {
		settled := true
		for _, agenda := range sim.agendas {
			appended, err := sim.step(agenda)
			if err != nil {
				return err
			}
			settled = settled && !appended
		}
		if settled {
			return nil
		}
	}
	return errors.New("the deciders do not settle")
}

// step lets a decider decide and append once. It reports whether it appended.
func (sim *Sim) step(agenda *decide.Agenda) (bool, error) {
	commit := sim.inFlight[agenda.Name]
	if commit == nil {
		for agenda.Due(sim.Now) {
			_, decision := agenda.Next(sim.State, sim.Now)
			commit = append(commit, decision.Events...)
		}
		if err := sim.stamp(agenda.Name, commit); err != nil || len(commit) == 0 {
			return false, err
		}
	}
	if sim.Delay != nil && sim.Delay(agenda.Name) {
		sim.inFlight[agenda.Name] = commit
		return false, nil
	}
	delete(sim.inFlight, agenda.Name)
	return true, sim.fold(commit)
}

// Advance moves the clock on, settling at each time that a decider asked for.
func (sim *Sim) Advance(by time.Duration) error {
	delay := sim.Delay
	sim.Delay = nil
	defer func() { sim.Delay = delay }()
	for end := sim.Now.Add(by); ; {
		if err := sim.Settle(); err != nil || !sim.Now.Before(end) {
			return err
		}
		sim.Now = end
		for _, agenda := range sim.agendas {
			if wake := agenda.Wake(); !wake.IsZero() && wake.Before(sim.Now) {
				sim.Now = wake
			}
		}
	}
}
