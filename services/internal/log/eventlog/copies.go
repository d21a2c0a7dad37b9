package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/pennant-fleet/pennant/services/internal/log/streams"
)

// copyTries is how many consumers CheckCopies opens to reach every server. Each
// goes to one by chance, so a server that is up is all but never left out.
const copyTries = 30

// run is the sequences from first through last.
type run struct{ first, last uint64 }

// CheckCopies has each NATS server that is up read its own copy of a stream, which
// checks every checksum. For each that lacks a message it returns the first.
// Unless the stream has gaps by design, a message that all lack counts too. NATS
// itself mends no copy but at its end, and tells nobody of a hole.
func (l *Log) CheckCopies(ctx context.Context, name string, hasGaps bool) (lacking map[string]uint64, _ error) {
	var stream jetstream.Stream
	err := streams.Retry(ctx, func(ctx context.Context) (err error) {
		stream, err = l.js.Stream(ctx, name)
		return err
	})
	if err != nil {
		return nil, err
	}
	last := stream.CachedInfo().State.LastSeq
	copies := map[string][]run{}
	for try := 0; try < copyTries && len(copies) < l.replicas; try++ {
		feed, err := l.openFeed(ctx, name, jetstream.ConsumerConfig{HeadersOnly: true})
		if err != nil {
			continue // It may have gone to a server that is down.
		}
		if _, read := copies[feed.server]; !read {
			copies[feed.server], err = feed.runs(ctx, last, hasGaps)
		}
		feed.close()
		if streams.Unanswered(err) {
			delete(copies, feed.server) // A server that is catching up can lose a consumer.
		} else if err != nil {
			return nil, err
		}
	}
	if len(copies) == 0 {
		return nil, fmt.Errorf("no NATS server would read its copy of %s", name)
	}
	var wanted []run
	for _, runs := range copies {
		wanted = append(wanted, runs...)
		if !hasGaps && len(runs) > 0 {
			wanted = append(wanted, run{runs[0].first, last})
		}
	}
	lacking = map[string]uint64{}
	for server, runs := range copies {
		for _, want := range wanted {
			if seq := firstLacking(runs, want.first); seq <= want.last && (lacking[server] == 0 || seq < lacking[server]) {
				lacking[server] = seq
			}
		}
	}
	return lacking, nil
}

// firstLacking returns the first sequence from seq on that is in none of the runs.
func firstLacking(runs []run, seq uint64) uint64 {
	i, _ := slices.BinarySearchFunc(runs, seq, func(r run, seq uint64) int { return cmp.Compare(r.last, seq) })
	if i < len(runs) && runs[i].first <= seq {
		return runs[i].last + 1
	}
	return seq
}

// runs reads the messages through last. It waits a little for a server that is
// behind, unless the last messages may have been removed.
func (f *feed) runs(ctx context.Context, last uint64, hasGaps bool) (runs []run, _ error) {
	for seq, left := uint64(0), f.backlog; seq < last && (left > 0 || !hasGaps); {
		message, err := f.next(ctx)
		if errors.Is(err, errIdle) {
			break
		}
		if err != nil {
			return nil, err
		}
		meta, err := message.Metadata()
		if err != nil {
			return nil, err
		}
		seq, left = meta.Sequence.Stream, meta.NumPending
		if n := len(runs); n > 0 && runs[n-1].last+1 == seq {
			runs[n-1].last = seq
		} else if seq <= last {
			runs = append(runs, run{seq, seq})
		}
	}
	return runs, nil
}
