package eventlog

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
)

func commitOf(t *testing.T, source string, n int) []*events.Event {
	t.Helper()
	commit := make([]*events.Event, n)
	for i := range commit {
		commit[i] = &events.Event{Author: `a "b" 100%`, Data: &events.ObjectDeleted{Key: events.Key(fmt.Sprint("ConfigMap/a/", i))}}
	}
	if err := decide.Stamp(commit, source, events.Position{}, time.Now().UTC()); err != nil {
		t.Fatal(err)
	}
	return commit
}

func mustAppend(t *testing.T, log *Log, after uint64, commit []*events.Event, want uint64) {
	t.Helper()
	if seq, err := log.Append(t.Context(), after, commit); err != nil || seq != want {
		t.Fatalf("append gave sequence %d, %v; want %d", seq, err, want)
	}
}

func TestAppendsAreFencedAndAtomic(t *testing.T) {
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			log, err := Open(t.Context(), bustest.Start(t, replicas), replicas)
			if err != nil {
				t.Fatal(err)
			}
			mustAppend(t, log, 0, commitOf(t, "api", 1), 1)
			mustAppend(t, log, 0, commitOf(t, "rollout", 1), 2)
			batch := commitOf(t, "api", 1500)
			mustAppend(t, log, 1, batch, 1502)
			for _, size := range []int{1, 5} {
				if _, err := log.Append(t.Context(), 1, commitOf(t, "api", size)); !errors.Is(err, ErrConflict) {
					t.Fatalf("an overtaken commit of %d gave %v", size, err)
				}
			}
			if _, last, err := log.Bounds(t.Context()); err != nil || last != 1502 {
				t.Fatalf("the log ends at %d, %v", last, err)
			}
			seq := uint64(2)
			for e, err := range log.Read(t.Context(), 3, 1502) {
				seq++
				if err != nil || e.Seq != seq || e.ID != batch[seq-3].ID || e.Author != batch[0].Author {
					t.Fatalf("read %+v, %v at %d", e, err, seq)
				}
			}
			if seq != 1502 {
				t.Fatalf("the read ended at %d", seq)
			}
		})
	}
}

func TestOutcomeTellsOurWriteFromAnother(t *testing.T) {
	log, err := Open(t.Context(), bustest.Start(t, 1), 1)
	if err != nil {
		t.Fatal(err)
	}
	messages := func(commit []*events.Event) (list []*nats.Msg) {
		for _, e := range commit {
			list = append(list, e.Message(subjectPrefix+e.Source))
		}
		return list
	}
	ours, theirs := commitOf(t, "api", 3), commitOf(t, "api", 3)
	theirs[0].Time = ours[0].Time.Add(time.Millisecond)
	mustAppend(t, log, 0, commitOf(t, "rollout", 1), 1)
	mustAppend(t, log, 0, ours, 4)
	if seq, err := log.outcome(t.Context(), 0, messages(ours)); err != nil || seq != 4 {
		t.Errorf("our own write gave %d, %v", seq, err)
	}
	if _, err := log.outcome(t.Context(), 0, messages(theirs)); !errors.Is(err, ErrConflict) {
		t.Errorf("another's write gave %v", err)
	}
}

func TestEachAppendIsStoredOnceWhenTheLeaderStops(t *testing.T) {
	servers := bustest.StartCluster(t, 3)
	log, err := Open(t.Context(), servers.Connect(t), 3)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	leader, stopped := servers.StreamLeader(StreamName), make(chan struct{})
	var last uint64
	for i := range 40 {
		if i == 10 {
			go func() {
				defer close(stopped)
				servers.Stop(leader)
			}()
		}
		size := 1 + i%3
		seq, err := log.Append(ctx, last, commitOf(t, "api", size))
		if err != nil || seq != last+uint64(size) {
			t.Fatalf("append %d after %d gave %d, %v", i, last, seq, err)
		}
		last = seq
	}
	<-stopped
}
