package audit

import (
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/checkpoint"
)

// A decision lies behind its basis in the log, so the fold trails the read. A
// hub that keeps up decides within a few hundred events of the end.
const (
	lookAhead      = 50_000
	lookAheadBytes = 128 << 20
)

// Report is what a replay found.
type Report struct {
	// Cursor and Time are those of the last event.
	Cursor events.Cursor `json:"cursor"`
	Time   time.Time     `json:"time"`
	// Compacted is the sequence of the checkpoint with which history starts, or 0.
	Compacted uint64 `json:"compacted,omitempty"`
	// Vouched is the last sequence whose running hash a later event confirms.
	Vouched    uint64 `json:"vouched"`
	Objects    int    `json:"objects"`
	Placements int    `json:"placements"`
	Clusters   int    `json:"clusters"`
	// Verification is set if there were deciders.
	*Verification `json:"verification,omitempty"`
}

// Replay folds a whole log, from its checkpoint if it begins with one, which checks
// its running hash. Given deciders, it also makes each recorded decision again,
// and then tries them on the last state.
func Replay(log iter.Seq2[*events.Event, error], deciders ...decide.Decider) (*Report, error) {
	r := &replay{verifier: newVerifier(deciders)}
	var last uint64
	var opening checkpoint.Opening
	for commit, err := range state.Commits(func(yield func(*events.Event, error) bool) {
		log(func(e *events.Event, err error) bool {
			if err == nil {
				last = e.Seq
			}
			return err == nil && r.state == nil && opening.Take(e) || yield(e, err)
		})
	}) {
		if err == nil && r.state == nil {
			err = r.begin(&opening)
		}
		if err == nil {
			err = r.add(commit)
		}
		if err != nil {
			return nil, err
		}
	}
	if r.state == nil {
		if err := r.begin(&opening); err != nil {
			return nil, err
		}
	}
	for len(r.ahead) > 0 {
		if err := r.fold(); err != nil {
			return nil, err
		}
	}
	return r.report(last)
}

type replay struct {
	state    *state.State
	verifier *verifier
	vouched  uint64
	// origin is the sequence of the checkpoint with which the log begins, or 0.
	origin uint64
	// ahead holds the commits that are read and not folded.
	ahead         [][]*events.Event
	events, bytes int
}

func (r *replay) begin(opening *checkpoint.Opening) (err error) {
	if r.state, err = opening.State(); err == nil {
		r.origin = r.state.Cursor.Seq
	}
	return err
}

func (r *replay) add(commit []*events.Event) error {
	if r.state.Cursor.Seq == 0 && len(r.ahead) == 0 && commit[0].Seq != 1 {
		return fmt.Errorf("the log starts at event %d, and a replay needs all of it: export it without filters", commit[0].Seq)
	}
	r.ahead = append(r.ahead, commit)
	r.weigh(commit, 1)
	r.verifier.note(commit, r.state)
	for len(r.ahead) > 0 && (r.verifier == nil || r.events > lookAhead || r.bytes > lookAheadBytes) {
		if err := r.fold(); err != nil {
			return err
		}
	}
	return nil
}

func (r *replay) weigh(commit []*events.Event, sign int) {
	for _, e := range commit {
		r.events, r.bytes = r.events+sign, r.bytes+sign*len(e.Raw)
	}
}

func (r *replay) fold() error {
	commit := r.ahead[0]
	r.ahead[0], r.ahead = nil, r.ahead[1:]
	r.weigh(commit, -1)
	r.verifier.check(r.state)
	if _, known := r.state.HashAt(commit[0].Basis.Seq); known {
		r.vouched = max(r.vouched, commit[0].Basis.Seq)
	}
	_, err := r.state.Fold(commit)
	return err
}

func (r *replay) report(last uint64) (_ *Report, err error) {
	s := r.state
	if last == 0 {
		return nil, errors.New("the log is empty")
	}
	if s.Cursor.Seq != last {
		return nil, incomplete(s, last)
	}
	report := &Report{
		Cursor: s.Cursor, Time: s.Time, Vouched: r.vouched, Compacted: r.origin,
		Objects: len(s.Objects), Placements: len(s.Placements), Clusters: len(s.Clusters),
	}
	if r.verifier != nil {
		report.Verification, err = r.verifier.finish(s)
	}
	return report, err
}
