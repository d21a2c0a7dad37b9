package audit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
)

// Why returns an event and what led to it, newest first: each cause in turn, back to a
// user's change or to an event that has none, such as a cluster falling silent. If that
// change only opened a gate, as a resume does, it goes on with the edit that had waited.
// The chain also ends at a cause that lies outside the options' namespace or the history
// at hand. Of an event with reports on several placements, it follows the first that fits
// the options' placement and cluster.
func Why(ctx context.Context, log Replayer, seq uint64, options events.ReplayOptions) ([]*events.Event, error) {
	chain := map[uint64]*events.Event{}
	for seq != 0 {
		path, err := followCauses(ctx, log, seq, options, chain)
		if err == nil {
			seq, err = findOrigin(ctx, log, path, options)
		}
		if err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(chain), func(a, b *events.Event) int { return cmp.Compare(b.Seq, a.Seq) }), nil
}

// followCauses returns an event and its recorded causes. It reads those that the chain lacks, and adds them to it.
func followCauses(ctx context.Context, log Replayer, seq uint64, options events.ReplayOptions, chain map[uint64]*events.Event) (path []*events.Event, _ error) {
	for ; seq != 0; seq = Cause(chain[seq], options) {
		if chain[seq] == nil {
			at := events.Moment{Seq: seq}
			e, err := one(log.Replay(ctx, events.ReplayOptions{From: at, To: at, Namespace: options.Namespace}), seq)
			if missing := new(missingError); (errors.As(err, &missing) || apierrors.IsResourceExpired(err)) && len(chain) > 0 {
				break
			}
			if err != nil {
				return nil, err
			}
			chain[seq] = e
		}
		path = append(path, chain[seq])
	}
	return path, nil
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
