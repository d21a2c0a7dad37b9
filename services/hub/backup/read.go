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
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
)

// Summary says what a backup holds.
type Summary struct {
	Taken      time.Time `json:"taken"`
	Events     uint64    `json:"events"`
	Clusters   int       `json:"clusters"`
	Placements int       `json:"placements"`
	Values     int       `json:"secretValues"`
	// Missing counts the secret values that objects refer to and the backup lacks.
	Missing int `json:"missingSecretValues,omitempty"`

	header Header
}

// Check reads a whole backup and folds its events, which finds any that is
// missing, changed or of a later release.
func Check(r io.Reader) (Summary, error) {
	s := state.New()
	var commit []*events.Event
	held := map[events.SealedRef]bool{}
	h, err := walk(bufio.NewReader(r), func(e *events.Event) (err error) {
		if commit = append(commit, e); e.Remaining == 0 {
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
	summary := Summary{Taken: h.Taken, Events: h.Cursor.Seq, Clusters: len(s.Clusters), Placements: len(s.Placements), Values: len(held), header: h}
	needed, err := vault.Needed(s)
	for ref := range needed {
		if !held[ref] {
			summary.Missing++
		}
	}
	return summary, err
}

// walk passes on each event and each value of a backup.
func walk(r *bufio.Reader, event func(*events.Event) error, value func(events.SealedRef, []byte) error) (h Header, err error) {
	if line, _ := r.ReadSlice('\n'); json.Unmarshal(line, &h) != nil || h.Format == "" {
		return h, errors.New("this is not a Pennant backup")
	}
	if h.Format != format {
		return h, fmt.Errorf("the backup needs Pennant %.64s or later", h.Release)
	}
	for n := uint64(1); ; n++ {
		line, err := r.ReadBytes('\n')
		if err != nil {
			return h, fmt.Errorf("the backup is cut short or damaged at line %d: %w", n+1, err)
		}
		var e events.Event
		var rec record
		switch {
		case n <= h.Cursor.Seq && e.UnmarshalJSON(line) == nil:
			err = event(&e)
		case json.Unmarshal(line, &rec) == nil && rec.Error != "":
			err = fmt.Errorf("the hub could not finish the backup: %s", rec.Error)
		case n > h.Cursor.Seq && rec.End:
			return h, nil
		case n > h.Cursor.Seq && rec.Ref != "":
			err = value(rec.Ref, rec.Sealed)
		default:
			err = fmt.Errorf("the backup is damaged at line %d", n+1)
		}
		if err != nil {
			return h, err
		}
	}
}
