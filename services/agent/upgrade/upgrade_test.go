//go:build unix

package upgrade

import (
	"context"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// bench is a folder with an upgrade command that notes each of its runs.
type bench struct {
	*testing.T
	link.Hub
	dir     string
	results chan events.UpgradeResult
}

type engine struct{ link.Member }

func (engine) Receive(context.Context, *events.MemberUpdate) error { return nil }

const untilReleased = `while [ -e runs ] && [ ! -e release ]; do sleep 0.02; done`

func newBench(t *testing.T, script string) *bench {
	b := &bench{T: t, dir: t.TempDir(), results: make(chan events.UpgradeResult, 10)}
	b.must(os.WriteFile(b.path("upgrade"), []byte("#!/bin/sh\ncd \"$(dirname \"$0\")\"\necho \"$# $*\" >>runs\n"+script), 0o700))
	return b
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

func (b *bench) Report(report events.MemberReport) { b.results <- report.Upgrades[0] }

// agent starts as a new process would, and returns a way to give it orders.
func (b *bench) agent(ctx context.Context) func(...events.UpgradeOrder) {
	u, err := New(&rest.Config{}, Options{Command: b.path("upgrade"), Dir: b.dir}, slog.New(slog.DiscardHandler))
	b.must(err)
	m := u.Wrap(ctx, engine{}, b)
	return func(orders ...events.UpgradeOrder) {
		b.must(m.Receive(ctx, &events.MemberUpdate{Cluster: "east", Orders: events.Orders{Upgrades: orders}}))
	}
}

func (b *bench) wantResult(seq uint64, text string) {
	b.Helper()
	select {
	case got := <-b.results:
		if got.Seq != seq || (got.Error == "") != (text == "") || !strings.Contains(got.Error, text) {
			b.Fatalf("got %+v, want order %d to end with %q", got, seq, text)
		}
	case <-time.After(time.Minute):
		b.Fatal("no result")
	}
}

func (b *bench) wantRuns(want string) {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		got, _ := os.ReadFile(b.path("runs"))
		if string(got) == want {
			return
		}
		if len(got) >= len(want) || time.Now().After(deadline) {
			b.Fatalf("the runs were %q, want %q", got, want)
		}
	}
}

var soon = time.Now().Add(time.Hour)

func order(seq uint64) events.UpgradeOrder {
	return events.UpgradeOrder{Seq: seq, Cluster: "east", Type: pennant.ControlPlane, Version: "v1.34.3+k3s1", StartBy: soon}
}

const oneRun = "2 control-plane v1.34.3+k3s1\n"

func TestAnOrderRunsOnceAndItsResultOutlastsTheAgent(t *testing.T) {
	b := newBench(t, "echo draining; echo no quota >&2; exit 3")
	give := b.agent(t.Context())
	for _, give := range []func(...events.UpgradeOrder){give, give, b.agent(t.Context())} {
		give(order(7))
		b.wantResult(7, "upgrade: exit status 3: no quota")
	}
	b.wantRuns(oneRun)
}

func TestARestartedAgentWaitsForTheRunningCommand(t *testing.T) {
	b := newBench(t, untilReleased)
	first, stop := context.WithCancel(t.Context())
	b.agent(first)(order(7))
	b.wantRuns(oneRun)
	stop()
	b.agent(t.Context())(order(8))
	b.wantResult(8, "still running")
	give := b.agent(t.Context())
	give(order(7))
	b.must(os.WriteFile(b.path("release"), nil, 0o600))
	b.wantResult(7, "")
	b.wantRuns(oneRun)
	give(order(9))
	b.wantResult(9, "")
	b.wantRuns(oneRun + oneRun)
}

func TestADaemonLeftBehindBlocksNothing(t *testing.T) {
	b := newBench(t, "("+untilReleased+") &")
	give := b.agent(t.Context())
	for seq := range uint64(2) {
		give(order(seq))
		b.wantResult(seq, "")
	}

	// The same, after an agent that died before the command ended.
	driver, err := newCommand(b.path("upgrade"), b.dir, "")
	b.must(err)
	c := driver.(*command)
	lock, err := tryLock(c.stem + ".lock")
	b.must(err)
	orphan := exec.Command(c.program)
	orphan.ExtraFiles = []*os.File{lock}
	b.must(orphan.Run())
	b.must(lock.Close())
	b.must(c.save(record{Attempt: attemptID(order(7)), PID: orphan.Process.Pid}))
	give(order(7))
	b.wantResult(7, "does not know how that ended")
}

func TestOrdersThatRunNothing(t *testing.T) {
	b := newBench(t, "")
	give := b.agent(t.Context())
	var seq uint64
	for want, change := range map[string]func(*events.UpgradeOrder){
		"is not a version":      func(o *events.UpgradeOrder) { o.Version = "1.34.0; reboot" },
		"is not a type":         func(o *events.UpgradeOrder) { o.Type = "--force" },
		"--upgrade-cluster-api": func(o *events.UpgradeOrder) { o.Cluster = "west" },
		"too late":              func(o *events.UpgradeOrder) { o.StartBy = time.Now().Add(-time.Second) },
		"":                      func(o *events.UpgradeOrder) { o.Type, o.Version = pennant.Agent, version.Release },
	} {
		seq++
		o := order(seq)
		change(&o)
		give(o)
		b.wantResult(seq, want)
	}
	b.wantRuns("")
	if _, err := New(&rest.Config{}, Options{Command: b.path("upgrade") + " --yes"}, nil); err == nil {
		t.Error("a command line was taken for a program")
	}
}
