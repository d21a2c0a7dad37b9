package damage_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

func batchOf(names ...string) (writes []write) {
	for _, name := range names {
		writes = append(writes, write{key: events.NewKey("", "ConfigMap", "default", name), value: name})
	}
	return writes
}

func cutLog(t *testing.T, data string, bytes int64) {
	path := filepath.Join(data, streamFiles, "PENNANT_LOG/msgs/1.blk")
	check(t, os.Truncate(path, must(os.Stat(path))(t).Size()-bytes))
}

func wantRefusal(t *testing.T, data, why string) {
	t.Helper()
	if _, err := start(t, options(t, data)); err == nil || !strings.Contains(err.Error(), why) || !strings.Contains(err.Error(), "pennant repair") {
		t.Fatalf("the start gave %v; want a refusal with %q", err, why)
	}
}

func wantRepair(t *testing.T, data, says string) {
	t.Helper()
	if report := must(hub.Repair(t.Context(), hub.RepairOptions{Data: data}))(t).Report.String(); !strings.Contains(report, says) {
		t.Fatalf("no %q in:\n%s", says, report)
	}
}

// awaitAnnounced waits for the only event that a hub writes of its own accord here.
func (h *running) awaitAnnounced(t *testing.T) {
	eventually(t, func() (err error) {
		h.Runner.Read(func(s *state.State) {
			if len(s.Features.Processes) == 0 {
				err = os.ErrNotExist
			}
		})
		return err
	})
}

func TestALogThatEndsInTheMiddleOfABatch(t *testing.T) {
	live := t.TempDir()
	h := must(start(t, options(t, live)))(t)
	h.awaitAnnounced(t)
	first := must(h.submit(t.Context(), batchOf("first")))(t)
	markBefore := must(os.ReadFile(filepath.Join(live, "reached")))(t)
	must(h.submit(t.Context(), batchOf("a", "b", "c")))(t)
	h.stop()
	torn := func(t *testing.T) string {
		data := copyFolder(t, live)
		cutLog(t, data, 10)
		return data
	}
	saved := resultOf(slices.Concat(first, batchOf("a", "b")))

	t.Run("that was not acknowledged starts without it", func(t *testing.T) {
		data := torn(t)
		check(t, os.WriteFile(filepath.Join(data, "reached"), markBefore, 0o600))
		must(start(t, options(t, data)))(t).wantContents(t, resultOf(first))
	})
	t.Run("that was acknowledged is refused", func(t *testing.T) {
		data := torn(t)
		wantRefusal(t, data, "had reached event")
		wantRepair(t, data, "about ConfigMap/default/c\n")
		must(start(t, options(t, data)))(t).wantContents(t, saved)
	})
	t.Run("and has no mark, as after v0.1.0, is refused", func(t *testing.T) {
		data := torn(t)
		check(t, os.Remove(filepath.Join(data, "reached")))
		wantRefusal(t, data, "in the middle of the write")
		wantRepair(t, data, "about ConfigMap/default/c\n")
		must(start(t, options(t, data)))(t).wantContents(t, saved)
	})
}

// v0.1.0 could append a decision that was nested too deeply to be read again.
func TestAnEventThatCannotBeDecodedIsDropped(t *testing.T) {
	data := t.TempDir()
	h := must(start(t, options(t, data)))(t)
	written := must(h.submit(t.Context(), batchOf("a")))(t)
	deep := &events.Event{
		ID: "deep", Source: "override", Subject: "shop", Time: time.Now(), Type: new(events.Rendered).EventType(),
		Raw: []byte(`{"x":` + strings.Repeat("[", 10001) + strings.Repeat("]", 10001) + `}`),
	}
	check(t, h.Bus.Log.PublishMsg(deep.Message("log.override")))
	h.stop = func() {}
	if err := h.Wait(); err == nil || !strings.Contains(err.Error(), "pennant repair") {
		t.Fatalf("the hub ended with %v", err)
	}
	wantRefusal(t, data, "exceeded max depth")
	wantRepair(t, data, "about shop, and written by the service override")
	must(start(t, options(t, data)))(t).wantContents(t, resultOf(written))
}

func TestRepairLeavesASoundHubAloneAndFinishesWhatItBegan(t *testing.T) {
	data, r := t.TempDir(), rand.New(rand.NewPCG(1, 1))
	h := must(start(t, options(t, data)))(t)
	written := h.writeSome(t, r, 10)
	if _, err := hub.Repair(t.Context(), hub.RepairOptions{Data: data}); err == nil || !strings.Contains(err.Error(), "another hub is running") {
		t.Errorf("repairing a running hub gave %v", err)
	}
	h.stop()
	if result := must(hub.Repair(t.Context(), hub.RepairOptions{Data: data}))(t); result.Report.Needed || result.Copy != "" {
		t.Fatalf("a sound hub was repaired:\n%s", result.Report)
	}

	harm(t, r, "flipped", filepath.Join(data, streamFiles, "PENNANT_LOG/msgs/1.blk"))
	must(hub.Repair(t.Context(), hub.RepairOptions{Data: data, DryRun: true}))(t)
	wantRefusal(t, data, "bad bytes")

	// This is how a crash leaves the folder once the old store has been moved away.
	kept := must(hub.Repair(t.Context(), hub.RepairOptions{Data: data}))(t).Copy
	unfinished := filepath.Join(data, "repair.unfinished")
	check(t, os.Rename(kept, unfinished))
	check(t, os.Rename(filepath.Join(data, hub.StoreFolder), filepath.Join(unfinished, "repaired")))
	wantRefusal(t, data, "a repair was cut short")
	must(hub.Repair(t.Context(), hub.RepairOptions{Data: data}))(t)
	must(start(t, options(t, data)))(t).wantContents(t, resultOf(written))
}

func TestDamageUnderARunningHubLosesNoState(t *testing.T) {
	data, r := t.TempDir(), rand.New(rand.NewPCG(2, 2))
	h := startWithSmallFiles(t, options(t, data))
	written := h.writeSome(t, r, 40)
	check(t, os.Remove(filesOf(t, data, streamFiles+"PENNANT_LOG/msgs/*.blk")[1]))
	if must(h.Scrubber.Check(t.Context()))(t).Log == nil {
		t.Fatal("the check missed a lost file")
	}
	written = append(written, h.writeSome(t, r, 5)...)
	cursor := h.Runner.Cursor()
	h.stop()
	wantRepair(t, data, "nothing that was acknowledged")
	h = must(start(t, options(t, data)))(t)
	h.wantContents(t, resultOf(written))
	h.Runner.Read(func(s *state.State) {
		if hash, _ := s.HashAt(cursor.Seq); hash != cursor.Hash {
			t.Error("the running hash has changed, so members would be held")
		}
	})
}
