package main

import (
	"context"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"
)

// resources reports what the hub has used. It reads /proc, so it needs Linux.
func (run *fleetRun) resources(context.Context) error {
	process, err := procfs.NewProc(run.hub.Process.PID())
	if err != nil {
		return err
	}
	// Within a minute the hub saves a checkpoint of the work before.
	time.Sleep(2 * run.idle)
	before, err := process.Stat()
	if err != nil {
		return err
	}
	time.Sleep(run.idle)
	after, err := process.Stat()
	if err != nil {
		return err
	}
	report("Hub CPU when idle", "%.3f core", (after.CPUTime()-before.CPUTime())/run.idle.Seconds())
	status, err := process.NewStatus()
	if err != nil {
		return err
	}
	report("Hub memory, peak", "%d MiB", status.VmHWM>>20)
	var stored int64
	err = filepath.WalkDir(run.hub.Data, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			stored += info.Size()
		}
		return err
	})
	report("Stored bytes", "%.0f MB", float64(stored)/1e6)
	return err
}
