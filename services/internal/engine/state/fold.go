package state

import (
	"errors"
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// hashWindow is how far back the fold can check the hash of an event's basis.
const hashWindow = 4096

// maxClockSkew is how far writers' clocks may differ while the state's clock only
// goes forward. An event that is further behind sets it back, so that one with a
// time far in the future does not stop it.
const maxClockSkew = time.Minute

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
	s.Requests.expire(s.Time, commit[0].Time)
	for _, e := range commit {
		if err := s.advance(e); err != nil {
			return nil, err
		}
		folding := &Folding{State: s, Event: e, Change: change, touched: set[events.Key]{}}
		if err := folding.foldCore(e); err != nil {
			return nil, fmt.Errorf("event %d: %w", e.Seq, err)
		}
		folding.foldParts()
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
	if e.Time.After(s.Time) || s.Time.Sub(e.Time) > maxClockSkew {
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

func (s *Folding) foldCore(e *events.Event) error {
	switch d := e.Data.(type) {
	case *events.LogCreated:
		if s.Cursor.Log == "" {
			s.Cursor.Log = d.Log
		}
	case *events.ObjectApplied:
		return s.PutObject(d.Key, d.Object, d.Placed)
	case *events.ObjectDeleted:
		s.DeleteObject(d.Key)
	case *events.RevisionCut:
		s.Decision(d.PlacementRef, func(p *Placement) bool { return s.cutRevision(p, d) })
	case *events.Scheduled:
		s.Decision(d.PlacementRef, func(p *Placement) bool { return s.schedule(p, d) })
	case *events.ManifestsStored:
		s.Decision(d.PlacementRef, func(p *Placement) bool { return s.stage(p, d.Manifests, d.Derived) })
	case *events.Rendered:
		s.Decision(d.PlacementRef, func(p *Placement) bool { return s.render(p, d) })
	case *events.Released:
		s.Decision(d.PlacementRef, func(p *Placement) bool { return s.release(p, d) })
	case *events.Resized:
		s.Decision(d.PlacementRef, func(p *Placement) bool { return s.resize(p, d) })
	case *events.RebalanceRequested:
		s.Decision(d.PlacementRef, func(p *Placement) bool { return s.requestRebalance(p, d) })
	case *events.Withdrawn:
		s.Decision(d.PlacementRef, func(p *Placement) bool { return s.withdrawUnscheduled(p, d.Clusters) })
	case *events.Progressed:
		s.progress(d)
	default:
		s.foldCluster(e)
	}
	return nil
}
