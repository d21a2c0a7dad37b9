package audit

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
)

// Why returns an event and then each cause in turn, back to a user's change or
// to an event that has none, such as a cluster falling silent. The chain also
// ends at a cause that lies outside the options' namespace or the history at hand.
// Of an event with reports on several placements, it follows the first that fits
// the options' placement and cluster.
func Why(ctx context.Context, log Replayer, seq uint64, options events.ReplayOptions) (chain []*events.Event, _ error) {
	for seq != 0 {
		at := events.Moment{Seq: seq}
		e, err := one(log.Replay(ctx, events.ReplayOptions{From: at, To: at, Namespace: options.Namespace}), seq)
		if missing := new(missingError); (errors.As(err, &missing) || apierrors.IsResourceExpired(err)) && len(chain) > 0 {
			break
		}
		if err != nil {
			return nil, err
		}
		chain, seq = append(chain, e), Cause(e, options)
	}
	return chain, nil
}

// Cause returns the sequence of the event that prompted e, or 0.
func Cause(e *events.Event, options events.ReplayOptions) uint64 {
	cause := e.Cause
	if d, ok := e.Data.(*events.Progressed); ok {
		if entries := focus(d, options).(*events.Progressed).Entries; len(entries) > 0 {
			cause = entries[0].Release
		}
	}
	if e.Author != "" || cause >= e.Seq {
		return 0
	}
	return cause
}
