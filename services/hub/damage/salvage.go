package damage

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/backup"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/checkpoint"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/log/reached"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/version"
	"github.com/pennant-fleet/pennant/services/members"
	"github.com/pennant-fleet/pennant/services/members/facts"
)

// Sources are the places that hold what a stopped hub has stored.
type Sources struct {
	// Stores are copies of the same streams, so each event need survive in only one.
	Stores               []Store
	Archive, Checkpoints string
	Mark                 reached.Mark
}

// Salvage is a log that can be made of what is left. It consists of the longest
// run of events that folds, from the start or from a checkpoint, and after that
// the users' writes from beyond the damage, made again. Decisions from beyond
// the damage may rest on what is lost, so they are left for the hub to make anew.
type Salvage struct {
	Report

	remains *remains
	// base is the checkpoint that the run starts from, or nil.
	base *state.State
	// added are the events after the run, and state is the result of all.
	added []*events.Event
	state *state.State
}

// Gather reads the sources, and changes nothing.
func Gather(from Sources) (*Salvage, error) {
	v := &Salvage{remains: newRemains(from.Stores, from.Archive)}
	if err := v.findRun(from.Checkpoints); err != nil {
		return nil, err
	}
	v.Kept = v.state.Cursor.Seq
	endErr := CheckEnd(v.state, from.Mark)
	if endErr == nil && from.Mark.Seq > v.Kept || v.Kept > 0 && from.Mark.Log != v.state.Cursor.Log {
		from.Mark = reached.Mark{} // It is of another history.
	}
	later := v.account(from.Mark)
	if v.Kept == 0 && len(later) == 0 {
		return nil, errors.New("no event of the log can be read: restore a backup")
	}
	if err := v.carry(later, from.Mark); err != nil {
		return nil, err
	}
	newlyLost, err := v.checkValues()
	if err != nil {
		return nil, err
	}
	v.listFlaws(from.Stores, endErr)
	v.Needed = len(v.Flaws)+len(v.Lost)+len(later)+v.Interrupted > 0 || v.Shortened || newlyLost
	return v, nil
}

// checkValues finds the lost secret values, and says whether any is not yet written off.
func (v *Salvage) checkValues() (newlyLost bool, _ error) {
	holders, stored := vault.HoldersIn(v.state), v.remains.refs()
	lost := holders.Lost(stored)
	v.LostValues = state.SortedKeys(lost)
	needed, err := vault.Needed(v.state)
	for _, refs := range lost {
		for _, ref := range refs {
			delete(needed, ref)
		}
	}
	for ref := range needed {
		if !stored[ref] {
			v.OldValues++
		}
	}
	return len(holders.Lost(v.remains.accounted)) > 0, err
}

// listFlaws names the bad bytes that were met, or else whatever would keep a hub from starting.
func (v *Salvage) listFlaws(stores []Store, endErr error) {
	v.Flaws = state.SortedKeys(v.remains.flaws)
	if len(v.Flaws) > 0 {
		return
	}
	var problems []error
	for _, store := range stores {
		problems = append(problems, store.inspectHistory())
	}
	if len(v.Lost) == 0 {
		problems = append(problems, endErr)
	}
	if problem := cmp.Or(problems...); problem != nil {
		v.Flaws = []string{strings.TrimPrefix(problem.Error(), eventlog.ErrDamaged.Error()+": ")}
	}
}

// findRun folds from the start of history, and then from each checkpoint that lies
// beyond where that ended, the newest first.
func (v *Salvage) findRun(checkpoints string) (err error) {
	// Even if the run does not start there, a checkpoint may hold the version that an event is a change to.
	if paths := checkpoint.Files(checkpoints); len(paths) > 0 {
		v.remains.checkpoint, _ = checkpoint.ReadFile(paths[0]) // One that is damaged holds none.
	}
	first := state.New()
	if start := v.remains.newestBase(); start != nil {
		v.remains.start = start
		if s, err := checkpoint.OfBase(context.Background(), start); err != nil {
			v.remains.flaws[err.Error()] = true
		} else {
			first, v.base, v.Begins = s, s, s.Cursor.Seq
		}
	}
	if v.state, _, err = v.foldFrom(first); err != nil {
		return err
	}
	for _, path := range checkpoint.Files(checkpoints) {
		base, err := checkpoint.ReadFile(path)
		if err != nil {
			continue
		}
		known := v.state
		if base.Cursor.Seq <= known.Cursor.Seq || base.Restores.Skipped < known.Restores.Skipped || known.Cursor.Seq > 0 && base.Cursor.Log != known.Cursor.Log {
			continue
		}
		v.remains.checkpoint = base
		s, related, err := v.foldFrom(base)
		if err != nil {
			return err
		}
		if related {
			v.base, v.state, v.Begins, v.Shortened = base, s, base.Cursor.Seq, true
			return nil
		}
	}
	return nil
}

// foldFrom folds a copy of a state for as long as the events follow on. Related
// is false if the events show that the state is of another history.
func (v *Salvage) foldFrom(base *state.State) (s *state.State, related bool, err error) {
	for limit := uint64(eventlog.Forever); ; {
		s = base.Clone()
		var commit []*events.Event
		failed := false
		for e := range v.remains.events() {
			if err := fromLaterRelease(e); err != nil {
				return nil, false, err
			}
			if hash, known := base.HashAt(e.Basis.Seq); known && hash != e.Basis.Hash {
				return s, false, nil
			}
			if failed || e.Seq > limit || e.Seq != s.Cursor.Seq+uint64(len(commit))+1 {
				continue
			}
			commit = append(commit, e)
			if e.Remaining > 0 {
				continue
			}
			if _, err := s.Fold(commit); err != nil {
				// The state is spoilt, so the fold starts again and stops before this commit.
				v.remains.flaws[err.Error()], limit, failed = true, commit[0].Seq-1, true
			}
			commit = nil
		}
		if !failed {
			return s, true, nil
		}
	}
}

// fromLaterRelease refuses an event that is intact and that this release cannot fold.
func fromLaterRelease(e *events.Event) error {
	if raised, ok := e.Data.(*events.LevelRaised); e.Data == nil || ok && raised.Level > version.Level {
		return fmt.Errorf("event %d needs Pennant %s or later: repair the log with that release", e.Seq, e.Release)
	}
	return nil
}

// account finds the events after the run that are lost, and returns those that are not.
func (v *Salvage) account(mark reached.Mark) (later []*events.Event) {
	for e := range v.remains.events() {
		if e.Seq > v.Kept {
			later = append(later, e)
		}
	}
	end := max(v.remains.end, mark.Seq)
	if !mark.Known() {
		end = max(end, v.remains.suspected)
	}
	whole := len(later)
	for whole > 0 && later[whole-1].Remaining > 0 {
		whole--
	}
	if unfinished := later[whole:]; len(unfinished) > 0 {
		if mark.Known() && unfinished[0].Seq > mark.Seq {
			v.Interrupted, end, later = len(unfinished), unfinished[0].Seq-1, later[:whole]
		} else {
			last := later[len(later)-1]
			end = max(end, last.Seq+uint64(last.Remaining))
		}
	}
	next := v.Kept + 1
	gapBefore := func(seq uint64) {
		for lost := next; lost < seq; lost++ {
			if trace := v.remains.traces[lost]; lost == next || trace != "" {
				v.Lost = append(v.Lost, Gap{First: lost, Trace: trace})
			}
			v.Lost[len(v.Lost)-1].Last = lost
		}
		next = seq + 1
	}
	for _, e := range later {
		gapBefore(e.Seq)
	}
	gapBefore(end + 1)
	return later
}

// standsAlone reports whether an event means the same whatever came before it.
func standsAlone(e *events.Event) bool {
	switch e.Data.(type) {
	case *events.LogCreated, *events.LevelRaised, *events.ObjectApplied, *events.ObjectDeleted, *events.JoinTokenIssued, *events.AgentsEnrolled:
		return true
	}
	return false
}

// carry makes the users' later writes again.
func (v *Salvage) carry(later []*events.Event, mark reached.Mark) (err error) {
	run := v.state.Clone()
	if v.Kept == 0 && later[0].Seq > 1 {
		err = v.add(&events.Event{Source: runner.API, Data: &events.LogCreated{Log: cmp.Or(mark.Log, rand.Text())}})
	}
	for _, e := range later {
		if err == nil && v.state.Features.Admit([]*events.Event{e}) != nil {
			// The event that raised the level is among the lost.
			err = v.add(&events.Event{Source: runner.API, Data: &events.LevelRaised{Level: version.Level}})
		}
		if err != nil {
			return err
		}
		if standsAlone(e) {
			again := *e
			again.Cause, again.Note = 0, ""
			if v.add(&again) == nil {
				v.Carried++
				continue
			}
			err = v.refold(run)
		}
		v.Dropped = append(v.Dropped, e)
	}
	if err != nil || v.Carried == 0 {
		return err
	}
	return v.holdAll()
}

// holdAll holds every cluster that has an agent. The hub now has a state that it
// never had, such as an edit without the pause before it, so no cluster may get
// it unseen.
func (v *Salvage) holdAll() error {
	held := &events.ClustersHeld{}
	for _, name := range state.SortedKeys(facts.Of(v.state).Identities.Agents) {
		held.Holds = append(held.Holds, events.Hold{Cluster: name})
	}
	v.Held = len(held.Holds)
	if v.Held == 0 {
		return nil
	}
	return v.add(&events.Event{Source: members.Name, Data: held})
}

// add appends an event as a commit of its own. After an error the state is spoilt.
func (v *Salvage) add(e *events.Event) error {
	commit := []*events.Event{e}
	if err := decide.Stamp(commit, e.Source, v.state.Cursor.Position, time.Now().UTC()); err != nil {
		return err
	}
	e.Seq = v.state.Cursor.Seq + 1
	if _, err := v.state.Fold(commit); err != nil {
		return err
	}
	v.added = append(v.added, e)
	return nil
}

func (v *Salvage) refold(run *state.State) (err error) {
	v.state = run.Clone()
	for _, e := range v.added {
		if err == nil {
			_, err = v.state.Fold([]*events.Event{e})
		}
	}
	return err
}

// WriteBackup writes the salvaged log as a backup.
func (v *Salvage) WriteBackup(w io.Writer, keys *pki.Keys) error {
	return backup.Write(w, backup.Contents{
		Keys: keys, Base: v.base, Cursor: v.state.Cursor, Values: v.remains.values, Pack: v.state.Features.Level() > 1,
		Events: func(yield func(*events.Event, error) bool) {
			for e := range v.remains.events() {
				if e.Seq > v.Kept {
					break
				}
				if e.Seq > v.Begins && !yield(e, nil) {
					return
				}
			}
			for _, e := range v.added {
				if !yield(e, nil) {
					return
				}
			}
		},
	})
}
