package damage_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/compact"
	"github.com/pennant-fleet/pennant/services/hub/damage"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
)

var (
	faultCount = flag.Int("faults", 48, "the number of storage faults")
	faultSeed  = flag.Uint64("seed", 1, "the seed that picks them")
)

// One fault in fullDiskShare is a full disk. The others are done to files.
const fullDiskShare = 8

// original is a hub's data folder before any fault, and what was written to it.
type original struct {
	name, data   string
	acknowledged []write
}

func copyFolder(t *testing.T, from string) string {
	to := filepath.Join(t.TempDir(), "hub")
	check(t, os.CopyFS(to, os.DirFS(from)))
	return to
}

// makeOriginals returns the folders of a hub that was killed, of the same hub
// stopped after a checkpoint, and of it again with part of its log archived, or
// compacted.
func makeOriginals(t *testing.T, r *rand.Rand) (killed, stopped, archived, compacted original) {
	data := t.TempDir()
	h := startWithSmallFiles(t, options(t, data))
	written := h.writeSome(t, r, 30)
	killed = original{"killed", copyFolder(t, data), written}

	h.saveCheckpoint(t)
	written = slices.Concat(written, h.writeSome(t, r, 20))
	h.stop()
	stopped = original{"stopped", copyFolder(t, data), written}

	h = must(start(t, options(t, data)))(t)
	for range 8 {
		filler := make([]write, eventlog.SegmentEvents/8)
		for i := range filler {
			filler[i].key = events.NewKey("", "ConfigMap", "default", "never-there")
		}
		must(h.submit(t.Context(), filler))(t)
	}
	written = slices.Concat(written, h.writeSome(t, r, 5))
	check(t, h.Runner.Log.Trim(t.Context(), time.Now()))
	h.saveCheckpoint(t)
	written = slices.Concat(written, h.writeSome(t, r, 5))
	h.stop()
	archived = original{"archived", data, written}

	data = copyFolder(t, stopped.data)
	h = must(start(t, options(t, data)))(t)
	compactor := &compact.Compactor{Runner: h.Runner, Checkpoints: h.checkpoints()}
	must(compactor.Compact(t.Context(), events.Moment{Seq: stopped.acknowledged[len(stopped.acknowledged)/2].seq}, "test"))(t)
	written = slices.Concat(stopped.acknowledged, h.writeSome(t, r, 10))
	h.saveCheckpoint(t)
	written = slices.Concat(written, h.writeSome(t, r, 5))
	h.stop()
	return killed, stopped, archived, original{"compacted", data, written}
}

const streamFiles = "nats/jetstream/HUB/streams/"

// targets are the sorts of file, each as often as it is to be picked.
var targets = []struct{ name, pattern string }{
	{"log block", streamFiles + "PENNANT_LOG/msgs/*.blk"},
	{"log block", streamFiles + "PENNANT_LOG/msgs/*.blk"},
	{"last log block", streamFiles + "PENNANT_LOG/msgs/*.blk"},
	{"last log block", streamFiles + "PENNANT_LOG/msgs/*.blk"},
	{"secret values", streamFiles + "PENNANT_VAULT/msgs/*.blk"},
	{"secret values", streamFiles + "PENNANT_VAULT/msgs/*.blk"},
	{"start of history", streamFiles + "PENNANT_BASE_*/msgs/*.blk"},
	{"checkpoint", "checkpoints/*"},
	{"archive", "archive/*.gz"},
	{"NATS index", streamFiles + "*/msgs/index.db"},
	{"NATS settings", streamFiles + "*/meta.*"},
	{"reached", "reached"},
}

var harms = map[string]func(r *rand.Rand, content []byte) []byte{
	"flipped": func(r *rand.Rand, content []byte) []byte {
		content[r.IntN(len(content))] ^= 1 << r.IntN(8)
		return content
	},
	"cut": func(r *rand.Rand, content []byte) []byte {
		most := []int{min(20, len(content)), len(content)}[r.IntN(2)]
		return content[:len(content)-1-r.IntN(most)]
	},
	"zeroed": func(r *rand.Rand, content []byte) []byte {
		from := r.IntN(len(content))
		clear(content[from:min(from+512, len(content))])
		return content
	},
	"missing": func(*rand.Rand, []byte) []byte { return nil },
}

// filesOf lists the files that match and are not empty, in the order of their numbers.
func filesOf(t *testing.T, data, pattern string) []string {
	paths := slices.DeleteFunc(must(filepath.Glob(filepath.Join(data, pattern)))(t), func(path string) bool {
		return must(os.Stat(path))(t).Size() == 0
	})
	slices.SortFunc(paths, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	return paths
}

func harm(t *testing.T, r *rand.Rand, how, path string) {
	if content := harms[how](r, must(os.ReadFile(path))(t)); content == nil {
		check(t, os.Remove(path))
	} else {
		check(t, os.WriteFile(path, content, 0o600))
	}
}

// tally counts how the faults ended.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (c *tally) add(fault, outcome string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[string]int{}
	}
	c.counts[fault+": "+outcome]++
}

func (c *tally) log(t *testing.T) {
	for _, line := range slices.Sorted(maps.Keys(c.counts)) {
		t.Logf("%4d %s", c.counts[line], line)
	}
}

func TestStorageFaults(t *testing.T) {
	killed, stopped, archived, compacted := makeOriginals(t, rand.New(rand.NewPCG(*faultSeed, 0)))
	var outcomes tally
	t.Cleanup(func() { outcomes.log(t) })
	for n := range *faultCount - *faultCount/fullDiskShare {
		r := rand.New(rand.NewPCG(*faultSeed, uint64(n+1)))
		target, how := targets[n%len(targets)], slices.Sorted(maps.Keys(harms))[(n+n/len(targets))%len(harms)]
		from := []original{killed, killed, killed, stopped, stopped, stopped, compacted, archived}[r.IntN(8)]
		for _, other := range []original{stopped, archived, compacted} {
			if len(filesOf(t, from.data, target.pattern)) == 0 {
				from = other
			}
		}
		t.Run(fmt.Sprint(n, " ", how, " ", target.name, " of the ", from.name, " hub"), func(t *testing.T) {
			t.Parallel()
			data := copyFolder(t, from.data)
			paths := filesOf(t, data, target.pattern)
			if target.name == "last log block" {
				paths = paths[len(paths)-1:]
			}
			harm(t, r, how, paths[r.IntN(len(paths))])
			outcome := recoverFrom(t, data, from.acknowledged, r)
			// The event that begins a compaction can be too large to mend.
			if how == "flipped" && strings.HasSuffix(target.name, "log block") && from.name != "compacted" && outcome != repairedWhole {
				t.Errorf("one flipped bit ended so: %s", outcome)
			}
			if target.name == "start of history" && outcome == repairedLossy {
				t.Error("the repair lost what the checkpoint had")
			}
			outcomes.add(strings.TrimPrefix(target.name, "last "), outcome)
		})
	}
}

// How a fault can end.
const (
	unharmed      = "started with every write"
	foundLater    = "started with every write; found in the background, and repaired"
	repairedWhole = "refused; repaired with every write"
	repairedLossy = "refused; repaired, naming what was lost"
)

// recoverFrom does what the manual says, and checks that it ends in a sound hub
// which has every acknowledged write, apart from those that repair says are lost.
func recoverFrom(t *testing.T, data string, acknowledged []write, r *rand.Rand) (outcome string) {
	want, before := resultOf(acknowledged), storedBytes(t, data)
	h, err := start(t, options(t, data))
	if err != nil {
		if !strings.Contains(err.Error(), "pennant repair --data "+data) {
			t.Fatalf("the refusal does not say what to do: %v", err)
		}
		outcome = repairedWhole
	} else {
		h.wantContents(t, want)
		outcome = unharmed
		if must(h.Scrubber.Check(t.Context()))(t).Damaged() {
			outcome = foundLater
			h.stop()
		}
	}
	if outcome != unharmed {
		result := must(hub.Repair(t.Context(), hub.RepairOptions{Data: data}))(t)
		t.Logf("%v\n%s", err, result.Report)
		if !result.Report.Needed {
			t.Fatal("repair found nothing to do")
		}
		if kept := storedBytes(t, result.Copy); err != nil && kept < before-maxRecord {
			t.Errorf("the copy has %d bytes of the %d that were stored", kept, before)
		}
		if len(result.Report.Lost)+len(result.Report.LostValues) > 0 {
			if outcome == foundLater {
				t.Error("the repair lost what the running hub had")
			}
			outcome = repairedLossy
		}
		want = afterLoss(acknowledged, result.Report)
		h = must(start(t, options(t, data)))(t)
		h.wantContents(t, want)
	}
	wantSound(t, h, r)
	return outcome
}

// maxRecord is more than the largest record of these tests. The only bytes that
// a refused start may remove are the unreadable stump of one secret value.
const maxRecord = 4096

func storedBytes(t *testing.T, data string) (total int64) {
	for _, path := range filesOf(t, data, streamFiles+"*/msgs/*.blk") {
		total += must(os.Stat(path))(t).Size()
	}
	return total
}

// afterLoss returns the objects that there are if exactly what a report names is lost.
func afterLoss(acknowledged []write, report *damage.Report) map[events.Key]string {
	want := resultOf(slices.DeleteFunc(slices.Clone(acknowledged), func(w write) bool {
		return slices.ContainsFunc(report.Lost, func(gap damage.Gap) bool { return gap.First <= w.seq && w.seq <= gap.Last })
	}))
	for _, key := range report.LostValues {
		want[key] = lostValue
	}
	return want
}

// wantSound checks that a hub takes writes and has a log that can be read to its end.
func wantSound(t *testing.T, h *running, r *rand.Rand) {
	t.Helper()
	h.writeSome(t, r, 1)
	health := must(h.Scrubber.Check(t.Context()))(t)
	check(t, errors.Join(health.Log, health.Vault))
	var cursor events.Cursor
	h.Runner.Read(func(s *state.State) { cursor = s.Cursor })
	for _, err := range h.Runner.Log.Scan(t.Context(), must(h.Runner.Log.Origin(t.Context()))(t).Seq+1, cursor.Seq) {
		check(t, err)
	}
}
