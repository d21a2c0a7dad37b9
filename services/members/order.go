package members

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// An agent sends its next report only when the last has been answered, but every
// replica hears every report, and one that was held up may still have an old one
// to write. So each commit carries a note that says which reports it holds. The
// log's fence lets a replica write only when it has folded every earlier commit
// of the service, and so it has then read every earlier note.
//
// A note is no part of its event, so this works at every feature level.

// noteMemory is how far back a starting replica reads notes. It has only to
// cover the reports that were already on their way through NATS.
const noteMemory = 15 * time.Minute

// stamp names a report. It holds hashes, to keep the notes small.
type stamp struct {
	agent   uint64
	session uint32
	counter uint64
}

func stampOf(request wire.Request, counter uint64) stamp {
	return stamp{xxhash.Sum64String(request.Outbox()), uint32(xxhash.Sum64String(request.Session)), counter}
}

// encodeNote takes at most 30 bytes for a stamp, so maxJobs of them fit in the
// 64 KiB of a message's headers.
func encodeNote(stamps lastReports) string {
	var note []byte
	for _, s := range stamps {
		note = binary.BigEndian.AppendUint64(note, s.agent)
		note = binary.BigEndian.AppendUint32(note, s.session)
		note = binary.AppendUvarint(note, s.counter)
	}
	return base64.RawStdEncoding.EncodeToString(note)
}

// lastReports holds each agent's newest report in the log, by stamp.agent.
type lastReports map[uint64]lastReport

type lastReport struct {
	stamp
	// seq is the event whose note named it, or the highest number while that is being prepared.
	seq uint64
}

// read takes in the note of the event at seq, unless it has read a later one.
func (l lastReports) read(seq uint64, text string) {
	note, _ := base64.RawStdEncoding.DecodeString(text) // Only encodeNote writes notes.
	for len(note) > 12 {
		counter, size := binary.Uvarint(note[12:])
		if size <= 0 {
			return
		}
		s := stamp{binary.BigEndian.Uint64(note), binary.BigEndian.Uint32(note[8:]), counter}
		if l[s.agent].seq <= seq {
			l[s.agent] = lastReport{s, seq}
		}
		note = note[12+size:]
	}
}

// readNotes reads the notes from before this replica followed the fold. It waits
// for a log that is away.
func (m *Service) readNotes(ctx context.Context) error {
	since := time.Now().Add(-noteMemory)
	for {
		err := m.options.Runner.Log.Notes(ctx, Name, since, func(seq uint64, note string) {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.reports.read(seq, note)
		})
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("read which reports are in the log: %w", err)
		case <-time.After(tick):
			m.options.Log.Warn("cannot read which reports are in the log; will try again", "err", err)
		}
	}
}

// takeReport adds a report to a commit's note if it is newer than all of its
// agent's in the log, and says whether it is. It fails if this replica cannot tell.
func (m *Service) takeReport(b *batch, p *peer, request wire.Request, counter uint64) (bool, error) {
	report := stampOf(request, counter)
	m.mu.Lock()
	defer m.mu.Unlock()
	last := cmp.Or(b.reports[report.agent], m.reports[report.agent])
	switch {
	case last.seq > 0 && last.session == report.session:
		if counter <= last.counter {
			return false, nil
		}
	// Otherwise the last report is from another run of the agent. That run is the
	// older only if its report was in the log before this one was seen to be alive.
	case p.session != request.Session:
		return false, failure(wire.CodeStale, "the hub does not know this session")
	case last.seq > p.aliveAfter:
		p.session = ""
		return false, failure(wire.CodeStale, "another run of the agent has reported since this one said hello")
	}
	b.reports[report.agent] = lastReport{report, math.MaxUint64}
	return true, nil
}

// confirmAlive returns a sequence such that the run of the agent which says hello
// is newer than any other that had reported by then. A hello alone does not show
// that, since it too may have been held up.
func (m *Service) confirmAlive(ctx context.Context, p *peer, request wire.Request) (after uint64, _ error) {
	own := stampOf(request, 0)
	m.mu.Lock()
	last := m.reports[own.agent]
	m.mu.Unlock()
	if last.seq > 0 && last.session != own.session && !m.answers(ctx, p, request.Session) {
		return 0, failure(wire.CodeStale, "this run of the agent did not answer")
	}
	return last.seq, nil
}
