package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// usage is what a hub has used. Reading it needs Linux.
type usage struct {
	time, cpu time.Duration
	// peak is the most memory that the process has had resident.
	peak, stored int64
}

func (u usage) String() string {
	return fmt.Sprintf("%v; %v of hub CPU; %.1f MB stored; peak up %d MiB", rounded(u.time), rounded(u.cpu), float64(u.stored)/1e6, u.peak>>20)
}

func usageNow(hub *rig.Hub) (u usage, err error) {
	process, err := procfs.NewProc(hub.Process.PID())
	if err != nil {
		return u, err
	}
	stat, err := process.Stat()
	status, statusErr := process.NewStatus()
	u.cpu, u.peak = time.Duration(stat.CPUTime()*float64(time.Second)), int64(status.VmHWM)
	return u, errors.Join(err, statusErr, filepath.WalkDir(hub.Data, func(_ string, entry fs.DirEntry, err error) error {
		// The hub may remove a file at any moment.
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				u.stored += info.Size()
			}
		}
		return nil
	}))
}

// usageOf returns how much more the hub has used after some work.
func usageOf(hub *rig.Hub, work func() error) (usage, error) {
	before, err := usageNow(hub)
	if err != nil {
		return before, err
	}
	took, err := timed(work)
	after, failure := usageNow(hub)
	return usage{time: took, cpu: after.cpu - before.cpu, peak: after.peak - before.peak, stored: after.stored - before.stored}, errors.Join(err, failure)
}

// slowestWrite edits an object that is not placed again and again while some work runs.
func slowestWrite(ctx context.Context, hub *rig.Hub, work func() error) (slowest time.Duration, err error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	for {
		took, err := timed(func() error { return apply(ctx, hub.API, configMap("default", "probe", "probe")) })
		if err != nil {
			return 0, errors.Join(err, <-done)
		}
		slowest = max(slowest, took)
		select {
		case err := <-done:
			return slowest, err
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// idleUse waits for the checkpoint that a hub saves a minute after its start, and then for nothing.
func (run *fleetRun) idleUse(ctx context.Context) error {
	slowest, err := slowestWrite(ctx, run.hub, func() error {
		time.Sleep(run.idle * 5 / 2)
		return nil
	})
	if err != nil {
		return err
	}
	report("Slowest write around a checkpoint", "%v", rounded(slowest))
	used, err := usageOf(run.hub, func() error {
		time.Sleep(run.idle)
		return nil
	})
	report("Hub CPU when idle", "%.3f core", used.cpu.Seconds()/used.time.Seconds())
	return err
}

// totals comes last, so that the peak covers all the work before and after the restart.
func (run *fleetRun) totals(context.Context) error {
	used, err := usageNow(run.hub)
	report("Hub memory, peak", "%d MiB", max(used.peak, run.peak)>>20)
	report("Stored bytes", "%.0f MB", float64(used.stored)/1e6)
	return err
}
