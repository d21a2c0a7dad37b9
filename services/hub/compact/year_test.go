package compact

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/deciders"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner/runnertest"
	"github.com/pennant-fleet/pennant/services/internal/engine/sim"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/checkpoint"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

var months = flag.Int("months", 0, "simulate this many months of 30 days; `make year` does")

const (
	day        = 24 * time.Hour
	clusters   = 50
	placements = 12
	keep       = 30 * day
)

const workload = `
{apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: %[1]s}
spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: %[1]s}]}
`

// busyFleet is the real deciders on a simulated clock, writing to a real log.
type busyFleet struct {
	*simtest.Fleet
	t    *testing.T
	data string
	bus  *bus.Bus
	Compactor
	// unstored are the events that the log does not have yet.
	unstored []*events.Event
	fillers  []string
}

func newBusyFleet(t *testing.T) *busyFleet {
	f := &busyFleet{Fleet: &simtest.Fleet{Sim: sim.New(state.New(), simtest.Start, deciders.All()...), T: t}, t: t, data: t.TempDir()}
	keys, err := pki.Open(t.TempDir())
	f.Must(err)
	f.bus, err = bus.Open(t.Context(), bus.Options{Keys: keys, StoreDir: filepath.Join(f.data, "nats"), Listen: "127.0.0.1:0"})
	f.Must(err)
	t.Cleanup(f.bus.Close)
	log, err := eventlog.Open(t.Context(), f.bus.Log, 1)
	f.Must(err)
	f.Compactor = Compactor{
		Runner: runner.New(log, state.New()), Checkpoints: &checkpoint.Store{Dir: filepath.Join(f.data, "checkpoints"), Log: log},
		Now: func() time.Time { return f.Sim.Now },
	}
	runnertest.Go(t, f.Runner.Run)

	f.OnCommit = func(change *state.Change) { f.unstored = append(f.unstored, change.Events...) }
	f.Emit("api", &events.LogCreated{Log: "year"}, &events.LevelRaised{Level: version.Level})
	for i := range clusters {
		f.Join(fmt.Sprint("cluster-", i), nil)
	}
	random := rand.NewChaCha8([32]byte{})
	for i := range placements {
		filler := make([]byte, 1<<10)
		if i == 0 {
			filler = make([]byte, 100<<10)
		}
		_, _ = random.Read(filler) // It never fails.
		f.fillers = append(f.fillers, fmt.Sprintf("x%x", filler))
		f.Apply(fmt.Sprintf(workload, fmt.Sprint("app-", i)))
	}
	return f
}

// liveADay rolls out an edit each hour, and then stores the day and lets the schedule run.
func (f *busyFleet) liveADay() {
	ctx := f.t.Context()
	for hour := range 24 {
		f.Apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: app-%d, name: settings}, data: {edited: "%s", rest: %s}}`,
			hour%placements, f.Sim.Now.Format(time.RFC3339), f.fillers[hour%placements]))
		f.Converge()
		f.Must(f.Advance(time.Hour))
	}
	// One append for the day spares the disk hundreds of syncs, and stores the same.
	var after uint64
	f.Runner.Read(func(s *state.State) { after = s.Written[f.unstored[0].Source] })
	_, err := f.Runner.Log.Append(ctx, after, f.unstored)
	f.Must(err)
	f.unstored = nil
	f.Must(f.Runner.Sync(ctx))
	f.Must(f.Due(ctx, keep))
	for commit, err := range state.Commits(f.Runner.Log.Read(ctx, f.State.Cursor.Seq+1, f.Runner.Cursor().Seq)) {
		f.Must(err)
		_, err = f.State.Fold(commit)
		f.Must(err)
	}
}

func (f *busyFleet) diskUse() (bytes int64) {
	f.Must(filepath.WalkDir(f.data, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil { // NATS may remove a file meanwhile.
			if info, err := entry.Info(); err == nil && !info.IsDir() {
				bytes += info.Size()
			}
		}
		return nil
	}))
	return bytes
}

// start reaches the end of the log as a new process does, and counts the events that it folds.
func (f *busyFleet) start(checkpoints string) (took time.Duration, folded int64) {
	ctx, stop := context.WithCancel(f.t.Context())
	began := time.Now()
	log, err := eventlog.Open(ctx, f.bus.Log, 1)
	f.Must(err)
	r := runner.New(log, (&checkpoint.Store{Dir: checkpoints, Log: log}).Newest(ctx))
	from, ended := r.Cursor().Seq, make(chan error)
	go func() { ended <- r.Run(ctx) }()
	f.Must(r.Sync(ctx))
	took = time.Since(began)
	stop()
	<-ended
	if r.Cursor() != f.State.Cursor {
		f.t.Fatalf("a new process reaches %v; want %v", r.Cursor(), f.State.Cursor)
	}
	return took.Round(time.Millisecond), int64(r.Cursor().Seq - from)
}

func TestDiskUseAndStartsStayFlat(t *testing.T) {
	if *months == 0 {
		t.Skip("it takes minutes: run `make year`")
	}
	f := newBusyFleet(t)
	var peaks, folds []int64
	for month := 1; month <= *months; month++ {
		var peak int64
		for d := range 30 {
			// A hub would save one about this often.
			if d%10 == 0 && f.Runner.Cursor().Seq > 0 {
				f.Must(f.Checkpoints.SaveNow(f.Runner))
			}
			f.liveADay()
			peak = max(peak, f.diskUse())
		}
		restart, _ := f.start(f.Checkpoints.Dir)
		cold, folded := f.start(t.TempDir())
		t.Logf("month %2d: %6d events so far, at most %4.1f MiB on disk; a restart takes %s, and a process without checkpoints %s for %d events",
			month, f.State.Cursor.Seq, float64(peak)/(1<<20), restart, cold, folded)
		peaks, folds = append(peaks, peak), append(folds, folded)
	}
	// The third month is the first whose whole history was under the schedule.
	for name, series := range map[string][]int64{"disk use": peaks, "the events that a start folds": folds} {
		if len(series) > 3 && slices.Max(series[3:]) > series[2]*5/4 {
			t.Errorf("%s grew: %v", name, series)
		}
	}
}
