package audit

import (
	"context"
	"iter"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
)

// The log can only be read forward, so Backward reads it in stretches. They start
// short, since most searches end near their start, and stop growing to bound memory.
const (
	firstStretch   = 256
	longestStretch = 65_536
)

// Backward yields the events that options choose, newest first, from one sequence
// to the start of history.
func Backward(ctx context.Context, log Replayer, seq uint64, options events.ReplayOptions) iter.Seq2[*events.Event, error] {
	return func(yield func(*events.Event, error) bool) {
		options.To, options.Tail = events.Moment{Seq: seq}, firstStretch
		for options.To.Seq > 0 {
			var stretch []*events.Event
			for e, err := range log.Replay(ctx, options) {
				if apierrors.IsResourceExpired(err) {
					return
				}
				if err != nil {
					yield(nil, err)
					return
				}
				stretch = append(stretch, e)
			}
			for _, e := range slices.Backward(stretch) {
				if !yield(e, nil) {
					return
				}
			}
			options.To.Seq -= min(options.Tail, options.To.Seq)
			options.Tail = min(4*options.Tail, longestStretch)
		}
	}
}
