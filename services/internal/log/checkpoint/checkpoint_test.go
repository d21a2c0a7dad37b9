package checkpoint

import (
	"context"
	"encoding/json"
	"fmt"
	"math/bits"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner/runnertest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) (*runner.Runner, *Store) {
	r := runnertest.Start(t, bustest.Start(t, 1), 1)
	return r, &Store{Dir: t.TempDir(), Log: r.Log}
}

func write(t *testing.T, r *runner.Runner, value string) {
	_, err := r.Submit(t.Context(), func(s *state.State) ([]*events.Event, error) {
		key := events.NewKey("", "ConfigMap", "a", fmt.Sprint(s.Cursor.Seq))
		return []*events.Event{{Data: &events.ObjectApplied{Key: key, Object: json.RawMessage(`{"data":{"k":"` + value + `"}}`)}}}, nil
	})
	check(t, err)
}

// writeAndSave returns the sequence of a new checkpoint.
func writeAndSave(t *testing.T, r *runner.Runner, c *Store) uint64 {
	write(t, r, "<value>")
	_, err := c.saveLive(r)
	check(t, err)
	return r.Cursor().Seq
}

func encode(r *runner.Runner) (doc []byte) {
	r.Read(func(s *state.State) { doc, _ = json.Marshal(s) })
	return doc
}

func TestAStartFromACheckpointReachesTheSameState(t *testing.T) {
	r, c := start(t)
	older, newer := writeAndSave(t, r, c), writeAndSave(t, r, c)
	// The start is after an upgrade.
	defer func(release string) { version.Release = release }(version.Release)
	version.Release = "v9.0.0"
	write(t, r, "later")

	restarted := runner.New(r.Log, c.Newest(t.Context()))
	if seq := restarted.Cursor().Seq; seq != newer {
		t.Fatalf("the start is from %d; want %d", seq, newer)
	}
	runnertest.Go(t, restarted.Run)
	check(t, restarted.Sync(t.Context()))
	if got, want := encode(restarted), encode(r); string(got) != string(want) {
		t.Errorf("got %s\nwant %s", got, want)
	}
	for at, want := range map[uint64]uint64{older - 1: 0, older: older, newer + 1: newer} {
		if s, err := c.At(t.Context(), at); err != nil || s.Cursor.Seq != want {
			t.Errorf("the past at %d starts from %v, %v; want %d", at, s.Cursor, err, want)
		}
	}
}

func TestACheckpointThatCannotBeTrustedIsPassedOver(t *testing.T) {
	r, c := start(t)
	good := writeAndSave(t, r, c)
	edit := func(change func([]byte) []byte) func() {
		return func() {
			path := c.path(writeAndSave(t, r, c))
			data, err := os.ReadFile(path)
			check(t, err)
			check(t, os.WriteFile(path, change(data), 0o600))
		}
	}
	// saveFork saves a history that leaves the log's, and is one or two events longer.
	saveFork := func(length int) func() {
		return func() {
			fork, err := c.At(t.Context(), good)
			check(t, err)
			for end := r.Cursor().Seq + uint64(length); fork.Cursor.Seq < end; {
				e := &events.Event{Seq: fork.Cursor.Seq + 1, Basis: fork.Cursor.Position, Data: &events.ObjectDeleted{Key: "ConfigMap/a/b"}}
				_, err = fork.Fold([]*events.Event{e})
				check(t, err)
			}
			write(t, r, "the other way")
			_, err = c.Save(fork)
			check(t, err)
		}
	}
	for name, spoil := range map[string]func(){
		"a flipped bit":    edit(func(data []byte) []byte { data[len(data)-30] ^= 1; return data }),
		"cut short":        edit(func(data []byte) []byte { return data[:len(data)-4] }),
		"empty":            edit(func([]byte) []byte { return nil }),
		"a fork":           saveFork(1),
		"ahead of the log": saveFork(2),
		"another log": func() {
			other, _ := start(t)
			for other.Cursor().Seq <= good {
				write(t, other, "x")
			}
			write(t, r, "x")
			writeAndSave(t, other, c)
		},
	} {
		spoil()
		if len(c.list()) != 2 {
			t.Fatalf("%s: the folder holds %v", name, c.list())
		}
		if seq := c.Newest(t.Context()).Cursor.Seq; seq != good || !slices.Equal(c.list(), []uint64{good}) {
			t.Errorf("%s: the start is from %d, and %v are left; want only %d", name, seq, c.list(), good)
		}
	}
}

func TestACheckpointIsSavedOnceTheBacklogOutweighsIt(t *testing.T) {
	r, c := start(t)
	runnertest.Go(t, func(ctx context.Context) error { return c.keep(ctx, r, time.Millisecond) })
	write(t, r, "small")
	time.Sleep(50 * time.Millisecond)
	if len(c.list()) > 0 {
		t.Fatal("a short log has a checkpoint")
	}
	write(t, r, strings.Repeat("x", minBacklog))
	for deadline := time.Now().Add(time.Minute); len(c.list()) == 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	if seq := c.Newest(t.Context()).Cursor.Seq; seq != r.Cursor().Seq {
		t.Errorf("the start is from %d; want %d", seq, r.Cursor().Seq)
	}
}

func TestFewCheckpointsAreKept(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var kept []uint64
		steps, seq := rapid.SliceOfN(rapid.Uint64Range(1, 100_000), 1, 300).Draw(t, "steps"), uint64(0)
		for _, step := range steps {
			seq += step
			kept = slices.Insert(kept, 0, seq)
			remove := surplus(kept)
			kept = slices.DeleteFunc(kept, func(seq uint64) bool { return slices.Contains(remove, seq) })
		}
		if kept[0] != seq || kept[len(kept)-1] != steps[0] || len(kept) > bits.Len64(seq)+1 {
			t.Fatalf("kept %v of a log of %d", kept, seq)
		}
	})
}
