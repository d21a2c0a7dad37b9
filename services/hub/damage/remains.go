package damage

import (
	"bufio"
	"context"
	"fmt"
	"iter"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/base"
	"github.com/pennant-fleet/pennant/services/internal/log/blocks"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/log/gzfile"
	"github.com/pennant-fleet/pennant/services/internal/log/packed"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
)

// remains is what can still be read of a log, from every place that holds some of it.
type remains struct {
	stores  []Store
	archive string
	// start, if set, is the start of a compacted history, and checkpoint a later
	// state. Both hold objects that later events are stored as changes to.
	start      *base.Base
	checkpoint *state.State

	// The rest is filled as the files are read.

	// flaws describes each damaged place. It is a set, since files are read more than once.
	flaws map[string]bool
	// traces holds, by sequence, the subjects that are still legible in events that are lost.
	traces map[uint64]string
	// end is the highest sequence that any file speaks of.
	end uint64
	// suspected is the highest sequence that bad bytes may have been.
	suspected uint64
	// accounted holds the secret values that are stored or have been written off.
	accounted map[events.SealedRef]bool
	// mended holds the outcome of each search for a flipped bit, which can take seconds.
	mended map[string]*blocks.Record
	// versions holds the objects that had to be searched for.
	versions map[events.Digest][]byte
}

func newRemains(stores []Store, archive string) *remains {
	return &remains{
		stores: stores, archive: archive,
		flaws: map[string]bool{}, traces: map[uint64]string{}, accounted: map[events.SealedRef]bool{},
		mended: map[string]*blocks.Record{}, versions: map[events.Digest][]byte{},
	}
}

// stored yields each intact event once and in order, as it is stored.
func (r *remains) stored() iter.Seq[*events.Event] {
	all := merge(r.archived(), r.bridged())
	for _, store := range r.stores {
		all = merge(all, r.inStream(store))
	}
	return all
}

// bridged yields the events that the start of a compacted history holds.
func (r *remains) bridged() iter.Seq[*events.Event] {
	return func(yield func(*events.Event) bool) {
		if r.start == nil {
			return
		}
		r.end = max(r.end, r.start.Through)
		bridge, err := r.start.Bridge(context.Background())
		if err != nil {
			r.flaws[err.Error()] = true
		}
		for _, shared := range bridge {
			if e := *shared.Event; !yield(&e) {
				return
			}
		}
	}
}

// merge joins two ordered runs of events, and takes each sequence once.
func merge(a, b iter.Seq[*events.Event]) iter.Seq[*events.Event] {
	return func(yield func(*events.Event) bool) {
		var last uint64
		pass := func(e *events.Event) bool {
			if e.Seq <= last {
				return true
			}
			last = e.Seq
			return yield(e)
		}
		next, stop := iter.Pull(b)
		defer stop()
		other, more := next()
		for e := range a {
			for ; more && other.Seq < e.Seq; other, more = next() {
				if !pass(other) {
					return
				}
			}
			if !pass(e) {
				return
			}
		}
		for more && pass(other) {
			other, more = next()
		}
	}
}

// records yields a stream's intact records and those that can be mended, and
// each stretch that cannot.
func (r *remains) records(stream blocks.Stream) iter.Seq2[*blocks.Record, *blocks.Flaw] {
	return func(yield func(*blocks.Record, *blocks.Flaw) bool) {
		for record, flaw := range stream.All() {
			if flaw != nil {
				record = r.mend(stream, flaw)
				if record != nil {
					flaw = nil
				}
			}
			if !yield(record, flaw) {
				return
			}
		}
	}
}

func (r *remains) mend(stream blocks.Stream, flaw *blocks.Flaw) *blocks.Record {
	place := describe(stream, flaw)
	if record, tried := r.mended[place]; tried {
		return record
	}
	record, ok := flaw.Mend()
	if !ok {
		r.mended[place], r.flaws[place] = nil, true
		return nil
	}
	r.mended[place] = record
	r.flaws[fmt.Sprintf("%s has a flipped bit in the record at offset %d, which is mended", stream.Path(flaw.Block), flaw.Offset)] = true
	return record
}

// maxSubject is the length of the longest key. More than that is not a header.
const maxSubject = 600

var subjectHeader = regexp.MustCompile(`\r\nce-subject: ([!-~]+)\r\n`)

func (r *remains) inStream(store Store) iter.Seq[*events.Event] {
	return func(yield func(*events.Event) bool) {
		var last uint64
		for record, flaw := range r.records(store.stream(eventlog.StreamName)) {
			if flaw != nil {
				r.suspected = max(r.suspected, last+1)
				if match := subjectHeader.FindSubmatch(flaw.Bytes); match != nil && len(match[1]) <= maxSubject {
					r.traces[last+1], _ = url.PathUnescape(string(match[1])) // A damaged name is left out.
				}
				continue
			}
			r.end = max(r.end, record.Seq)
			if record.Removed {
				continue
			}
			last = record.Seq
			header, _ := record.Header() // Without one, the next step fails.
			e, err := events.Undecoded(header, record.Data)
			if err != nil {
				r.flaws[fmt.Sprintf("event %d: %v", record.Seq, err)] = true
				continue
			}
			e.Seq = record.Seq
			if !yield(e) {
				return
			}
		}
	}
}

// ArchiveFiles lists the files of an archive, in order.
func ArchiveFiles(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "[0-9]*.jsonl.gz")) // The pattern is valid.
	return paths
}

func (r *remains) archived() iter.Seq[*events.Event] {
	return func(yield func(*events.Event) bool) {
		for _, path := range ArchiveFiles(r.archive) {
			var list []*events.Event
			err := gzfile.Read(path, func(lines *bufio.Reader) error {
				var series packed.Series
				for line, err := lines.ReadBytes('\n'); err == nil; line, err = lines.ReadBytes('\n') {
					if e, err := packed.ParseLine(line); err == nil && series.Unpack(e) == nil {
						list = append(list, e)
					}
				}
				return nil // Read reports whatever ended the lines.
			})
			if err != nil {
				r.flaws[err.Error()], list = true, vouchedFor(list)
			}
			for _, e := range list {
				r.end = max(r.end, e.Seq)
				if !yield(e) {
					return
				}
			}
		}
	}
}

// vouchedFor picks, from a file whose checksum has failed, the events that are
// proven intact: those up to a running hash that a later event names as its basis.
func vouchedFor(list []*events.Event) (proven []*events.Event) {
	var at events.Position
	// open are the events since the last proof, and after is the position after each.
	var open []*events.Event
	var after []events.Position
	for _, e := range list {
		if i := slices.Index(after, e.Basis); i >= 0 {
			proven, open, after = append(proven, open[:i+1]...), open[i+1:], after[i+1:]
		}
		if e.Basis.Seq+1 == e.Seq && e.Basis != at {
			// The chain has broken, or has not begun. This event starts it again.
			at, open, after = e.Basis, nil, nil
		}
		if e.Seq == at.Seq+1 {
			at = at.Next(e)
			open, after = append(open, e), append(after, at)
		}
	}
	return proven
}

// values passes on each secret value once, as it is stored.
func (r *remains) values(each func(events.SealedRef, []byte) error) error {
	seen := map[events.SealedRef]bool{}
	for _, store := range r.stores {
		for record := range r.records(store.stream(vault.StreamName)) {
			if record == nil || record.Removed {
				continue
			}
			ref, ok := vault.RefOf(record.Subject, record.Data)
			r.accounted[ref] = true
			if ok && !seen[ref] {
				seen[ref] = true
				if err := each(ref, record.Data); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// refs lists the secret values that can be read.
func (r *remains) refs() map[events.SealedRef]bool {
	refs := map[events.SealedRef]bool{}
	_ = r.values(func(ref events.SealedRef, _ []byte) error { // It fails only if this function does.
		refs[ref] = true
		return nil
	})
	return refs
}
