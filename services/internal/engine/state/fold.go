package state

import (
	"errors"
	"fmt"

	"github.com/pennant-fleet/pennant/events"
)

// hashWindow is how far back the fold can check the hash of an event's basis.
const hashWindow = 4096

// ErrDamaged marks a log with an event missing or edited.
var ErrDamaged = errors.New("the log is damaged")

// Fold applies one commit: a single event, or all those of an atomic batch.
// After an error the state must not be folded further.
func (s *State) Fold(commit []*events.Event) (*Change, error) {
	for _, e := range commit {
		if err := readable(e); err != nil {
			return nil, err
		}
	}
	change := newChange(commit)
	s.change = change
	defer func() { s.event, s.change, s.touched = nil, nil, nil }()
	for _, e := range commit {
		if err := s.advance(e); err != nil {
			return nil, err
		}
		s.event, s.touched = e, set[events.Key]{}
		if err := s.foldCore(e); err != nil {
			return nil, fmt.Errorf("event %d: %w", e.Seq, err)
		}
		s.fold(s, e)
	}
	for name := range change.Streams {
		if c := s.Clusters[name]; c != nil {
			c.Stream = s.Cursor.Position
		}
	}
	return change, nil
}

// advance moves the cursor over e, checking that nothing before it has changed.
func (s *State) advance(e *events.Event) error {
	if e.Seq != s.Cursor.Seq+1 {
		return fmt.Errorf("%w: event %d follows event %d", ErrDamaged, e.Seq, s.Cursor.Seq)
	}
	if hash, known := s.HashAt(e.Basis.Seq); e.Basis.Seq >= e.Seq || known && hash != e.Basis.Hash {
		return fmt.Errorf("%w: the events up to %d are not those that event %d was based on", ErrDamaged, e.Basis.Seq, e.Seq)
	}
	s.Cursor.Position = s.Cursor.Next(e)
	s.Hashes[e.Seq%hashWindow] = s.Cursor.Hash
	s.Written[e.Source] = e.Seq
	if e.Time.After(s.Time) {
		s.Time = e.Time
	}
	return nil
}

// HashAt returns the running hash at a recent sequence.
func (s *State) HashAt(seq uint64) (hash string, known bool) {
	if seq > s.Cursor.Seq || s.Cursor.Seq-seq >= hashWindow {
		return "", false
	}
	return s.Hashes[seq%hashWindow], true
}

func (s *State) foldCore(e *events.Event) error {
	switch d := e.Data.(type) {
	case *events.LogCreated:
		if s.Cursor.Log == "" {
			s.Cursor.Log = d.Log
		}
	case *events.ObjectApplied:
		return s.putObject(d.Key, d.Object, d.Placed)
	case *events.ObjectDeleted:
		s.deleteObject(d.Key)
	case *events.RevisionCut:
		s.decision(d.PlacementRef, func(p *Placement) bool { return s.cutRevision(p, d) })
	case *events.Scheduled:
		s.decision(d.PlacementRef, func(p *Placement) bool { return s.schedule(p, d) })
	case *events.ManifestsStored:
		s.decision(d.PlacementRef, func(p *Placement) bool { return s.stage(p, d.Manifests) })
	case *events.Rendered:
		s.decision(d.PlacementRef, func(p *Placement) bool { return s.render(p, d) })
	case *events.Released:
		s.decision(d.PlacementRef, func(p *Placement) bool { return s.release(p, d) })
	case *events.Withdrawn:
		s.decision(d.PlacementRef, func(p *Placement) bool { return s.withdrawUnscheduled(p, d.Clusters) })
	case *events.Progressed:
		s.progress(d)
	default:
		s.foldCluster(e)
	}
	return nil
}

// decision folds a decision about a placement, or drops it if the placement is
// gone or apply finds that its basis no longer holds.
func (s *State) decision(ref events.PlacementRef, apply func(*Placement) bool) {
	if p := s.Placements[ref.Placement]; p == nil || p.UID != ref.UID || !apply(p) {
		s.change.Dropped = append(s.change.Dropped, s.event.Seq)
	}
}
