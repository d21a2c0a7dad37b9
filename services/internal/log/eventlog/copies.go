package eventlog

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// copyTries is how many consumers CheckCopies opens to reach every server. Each
// goes to one by chance, so a server that is up is all but never left out.
const copyTries = 30

// CheckCopies has each NATS server that is up read its own copy of the stream,
// which checks every checksum. For each that lacks events it returns the first.
// NATS itself mends no copy but at its end, and tells nobody of a hole.
func (l *Log) CheckCopies(ctx context.Context) (lacking map[string]uint64, _ error) {
	_, last, err := l.Bounds(ctx)
	if err != nil || last == 0 {
		return nil, err
	}
	firsts, lacking := map[string]uint64{}, map[string]uint64{}
	for try := 0; try < copyTries && len(firsts) < l.replicas; try++ {
		feed, err := l.openFeed(ctx, jetstream.ConsumerConfig{HeadersOnly: true})
		if err != nil {
			continue // It may have gone to a server that is down.
		}
		if _, read := firsts[feed.server]; !read {
			var next uint64
			firsts[feed.server], next, err = feed.unbroken(ctx, last)
			if next <= last {
				lacking[feed.server] = next
			}
		}
		feed.close()
		if err != nil {
			return nil, err
		}
	}
	if len(firsts) == 0 {
		return nil, errors.New("no NATS server would read its copy of the log")
	}
	earliest := slices.Min(slices.Collect(maps.Values(firsts)))
	for server, first := range firsts {
		if first > earliest {
			lacking[server] = earliest
		}
	}
	return lacking, nil
}

// unbroken reads from the first message for as long as none is missing, or
// through last. It returns the first sequence and the one that it would need next.
func (f *feed) unbroken(ctx context.Context, last uint64) (first, next uint64, _ error) {
	for next = 1; next <= last; next++ {
		message, err := f.next(ctx)
		if errors.Is(err, errIdle) {
			return max(first, 1), next, nil
		}
		if err != nil {
			return 0, 0, err
		}
		meta, err := message.Metadata()
		if err != nil {
			return 0, 0, err
		}
		if first == 0 {
			first, next = meta.Sequence.Stream, meta.Sequence.Stream
		}
		if meta.Sequence.Stream != next {
			break
		}
	}
	return first, next, nil
}
