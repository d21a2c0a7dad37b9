package state

import (
	"iter"

	"github.com/pennant-fleet/pennant/events"
)

// Commits groups events into the commits that Fold takes. It leaves out a last
// commit that is incomplete.
func Commits(log iter.Seq2[*events.Event, error]) iter.Seq2[[]*events.Event, error] {
	return func(yield func([]*events.Event, error) bool) {
		var commit []*events.Event
		for e, err := range log {
			if err != nil {
				yield(nil, err)
				return
			}
			commit = append(commit, e)
			if e.Remaining == 0 {
				if !yield(commit, nil) {
					return
				}
				commit = nil
			}
		}
	}
}
