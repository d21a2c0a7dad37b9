package damage_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
)

// inOwnNamespace reports whether the test may mount file systems. If not, it has
// run the test again in a process with a mount namespace of its own.
func inOwnNamespace(t *testing.T) bool {
	const marker = "PENNANT_TEST_OWN_MOUNTS"
	if os.Getenv(marker) != "" {
		return true
	}
	again := exec.CommandContext(t.Context(), must(os.Executable())(t), "-test.v", "-test.run=^"+t.Name()+"$", "-test.parallel=6", "-test.timeout=1h",
		fmt.Sprint("-faults=", *faultCount), fmt.Sprint("-seed=", *faultSeed))
	again.Env = append(os.Environ(), marker+"=1")
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := again.CombinedOutput()
	if again.ProcessState == nil {
		t.Skipf("this system gives no mount namespace to an ordinary user: %v", err)
	}
	t.Logf("%s", out)
	check(t, err)
	return false
}

// disk is a small file system in memory.
type disk string

const ample = 256 << 20

func newDisk(t *testing.T) disk {
	dir := t.TempDir()
	check(t, syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", ample)))
	t.Cleanup(func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	return disk(dir)
}

// leave resizes the disk so that about so many bytes are free.
func (d disk) leave(t *testing.T, free int) {
	eventually(t, func() error {
		var stat syscall.Statfs_t
		check(t, syscall.Statfs(string(d), &stat))
		return syscall.Mount("", string(d), "", syscall.MS_REMOUNT, fmt.Sprint("size=", int(stat.Blocks-stat.Bfree)*int(stat.Bsize)+free))
	})
}

// supervised is a hub as the command runs it.
type supervised struct {
	current atomic.Pointer[hub.Hub]
	options hub.Options
	stop    func()
}

func supervise(t *testing.T, d disk) *supervised {
	s := &supervised{options: options(t, string(d))}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- hub.Run(ctx, s.options, func(h *hub.Hub) { s.current.Store(h) }) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Errorf("the hub ended with: %v", err)
		}
	})
	t.Cleanup(s.stop)
	return s
}

// working waits until the hub takes a write.
func (s *supervised) working(t *testing.T) *running {
	var h *hub.Hub
	eventually(t, func() error {
		h = s.current.Load()
		if h == nil {
			return fmt.Errorf("the hub has not started")
		}
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		_, err := (&running{Hub: h}).submit(ctx, []write{{key: events.NewKey("", "ConfigMap", "default", "never-there")}})
		if err == nil {
			err = h.Bus.Failed()
		}
		return err
	})
	return attach(t, h, s.options)
}

// submitUnguarded writes as if the disk had filled just after the hub had checked it.
func (h *running) submitUnguarded(ctx context.Context, writes []write) error {
	commit, err := h.prepare(ctx, writes)
	if err != nil {
		return err
	}
	log, err := eventlog.Open(ctx, h.Bus.Log, 1)
	if err != nil {
		return err
	}
	var after uint64
	h.Runner.Read(func(s *state.State) {
		after, err = s.Written[runner.API], decide.Stamp(commit, runner.API, s.Cursor.Position, time.Now().UTC())
	})
	if err != nil {
		return err
	}
	seq, err := log.Append(ctx, after, commit)
	if err != nil {
		return err
	}
	return h.Runner.Await(ctx, seq)
}

func TestStorageFaultsOfAFullDisk(t *testing.T) {
	if !inOwnNamespace(t) {
		return
	}
	var outcomes tally
	t.Cleanup(func() { outcomes.log(t) })
	for n := range *faultCount / fullDiskShare {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			r, d := rand.New(rand.NewPCG(*faultSeed, uint64(n))), newDisk(t)
			s := supervise(t, d)
			h := s.working(t)
			acknowledged := h.writeSome(t, r, r.IntN(5))

			d.leave(t, r.IntN(60_000))
			var failed []write
			for failed == nil {
				writes := randomWrites(r)
				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
				if h.submitUnguarded(ctx, writes) == nil {
					acknowledged = append(acknowledged, writes...)
				} else {
					failed = writes
				}
				cancel()
			}
			if r.IntN(3) == 0 {
				// The operator's first try is a restart.
				s.stop()
				s = supervise(t, d)
			}
			d.leave(t, ample)

			after := s.working(t)
			// The write that failed may have been stored, but only as a whole.
			if got := after.contents(t); !maps.Equal(got, resultOf(append(acknowledged, failed...))) {
				after.wantContents(t, resultOf(acknowledged))
			}
			wantSound(t, after, r)
			outcomes.add("full disk", "went on with every write when there was room")
		})
	}
}

func TestAWriteIsRefusedByItsSize(t *testing.T) {
	if !inOwnNamespace(t) {
		return
	}
	d := newDisk(t)
	d.leave(t, 40<<20)
	s := supervise(t, d)
	h := s.working(t)
	large := func(count int, seed uint64) (writes []write) {
		for i := range count {
			writes = append(writes, write{key: events.NewKey("", "ConfigMap", "default", fmt.Sprint("large-", i)), value: noise(rand.New(rand.NewPCG(seed, uint64(i))), 1_000_000)})
		}
		return writes
	}
	if _, err := h.submit(t.Context(), large(14, 0)); err == nil || !strings.Contains(err.Error(), "disk is full") {
		t.Fatalf("14 MB with 40 MiB free gave %v", err)
	}
	must(h.submit(t.Context(), large(1, 0)))(t)

	// More is written than was free at the start, and the same hub takes it.
	d.leave(t, ample)
	for round := range uint64(4) {
		must(h.submit(t.Context(), large(14, round+1)))(t)
	}

	s.stop()
	d.leave(t, 0)
	s = supervise(t, d)
	time.Sleep(time.Second)
	d.leave(t, ample)
	s.working(t).wantContents(t, resultOf(large(14, 4)))
}
