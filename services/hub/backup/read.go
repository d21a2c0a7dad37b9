package backup

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/checkpoint"
	"github.com/pennant-fleet/pennant/services/internal/log/packed"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
)

// Summary says what a backup holds.
type Summary struct {
	Taken      time.Time `json:"taken"`
	Events     uint64    `json:"events"`
	Clusters   int       `json:"clusters"`
	Placements int       `json:"placements"`
	Values     int       `json:"secretValues"`
	// Keys has the ids of the keys for secret values that a restore needs.
	Keys []string `json:"keys"`
	// Compacted counts the events before the checkpoint with which history starts.
	Compacted uint64 `json:"compacted,omitempty"`
	// Missing counts the secret values that objects refer to and the backup lacks.
	Missing int `json:"missingSecretValues,omitempty"`

	// Damage, if set, is why the backup has the state and none of the history.
	Damage string `json:"damage,omitempty"`

	header Header
	// level is the feature level at the end.
	level int
}

// Check reads a whole backup and folds its events, which finds any that is
// missing, changed or of a later release.
func Check(r io.Reader) (Summary, error) {
	var s *state.State
	var compacted uint64
	var commit []*events.Event
	held := map[events.SealedRef]bool{}
	h, err := walk(bufio.NewReader(r), func(start *state.State) error {
		s, compacted = start, start.Cursor.Seq
		return nil
	}, func(e *events.Event) (err error) {
		commit = append(commit, e)
		if e.Remaining == 0 {
			_, err = s.Fold(commit)
			commit = nil
		}
		return err
	}, func(ref events.SealedRef, _ []byte) error {
		held[ref] = true
		return nil
	})
	if err != nil {
		return Summary{}, err
	}
	if s.Cursor != h.Cursor {
		return Summary{}, errors.New("the backup is damaged: its events are not those that its header names")
	}
	summary := Summary{Keys: append([]string{h.Keys}, h.further...), Damage: h.Damage, Taken: h.Taken, Events: h.Cursor.Seq - compacted, Compacted: compacted, Clusters: len(s.Clusters), Placements: len(s.Placements), Values: len(held), header: h, level: s.Features.Level()}
	needed, err := vault.Needed(s)
	for ref := range needed {
		if !held[ref] {
			summary.Missing++
		}
	}
	return summary, err
}

// walk passes on the state with which a backup starts, which may be that of an
// empty log, and then each event and each value.
func walk(r *bufio.Reader, start func(*state.State) error, event func(*events.Event) error, value func(events.SealedRef, []byte) error) (h Header, err error) {
	line, _ := r.ReadSlice('\n')
	var failure record
	if json.Unmarshal(line, &failure) == nil && failure.Error != "" {
		return h, failure.err()
	}
	if json.Unmarshal(line, &h) != nil || h.Format == "" {
		return h, errors.New("this is not a Pennant backup")
	}
	if h.Format != format && h.Format != plainFormat {
		return h, fmt.Errorf("the backup needs Pennant %.64s or later", h.Release)
	}
	var opening checkpoint.Opening
	var series packed.Series
	// left counts the events that are still to come, once the start is known.
	left, started := uint64(0), false
	for n := 2; ; n++ {
		line, err := r.ReadBytes('\n')
		if err != nil {
			return h, fmt.Errorf("the backup is cut short or damaged at line %d: %w", n, err)
		}
		var rec record
		e, notEvent := packed.ParseLine(line)
		if notEvent != nil && json.Unmarshal(line, &rec) == nil && rec.Error != "" {
			return h, rec.err()
		}
		if !started {
			if notEvent == nil && opening.Take(e) {
				continue
			}
			s, err := opening.State()
			if err != nil {
				return h, fmt.Errorf("the start of the backup: %w", err)
			}
			left, started = h.Cursor.Seq-s.Cursor.Seq, true
			if err := start(s); err != nil {
				return h, err
			}
		}
		switch {
		case left > 0 && notEvent == nil && series.Unpack(e) == nil:
			left, err = left-1, event(e)
		case left == 0 && rec.End:
			h.further = rec.Keys
			return h, nil
		case left == 0 && rec.Ref != "":
			err = value(rec.Ref, rec.Sealed)
		default:
			err = fmt.Errorf("the backup is damaged at line %d", n)
		}
		if err != nil {
			return h, err
		}
	}
}

func (r *record) err() error { return fmt.Errorf("the hub could not finish the backup: %s", r.Error) }
