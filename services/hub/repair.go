package hub

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/pennant-fleet/pennant/services/hub/backup"
	"github.com/pennant-fleet/pennant/services/hub/damage"
	"github.com/pennant-fleet/pennant/services/internal/log/gzfile"
	"github.com/pennant-fleet/pennant/services/internal/log/reached"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// A repair builds a new store in draftFolder, and touches nothing else until that
// is complete. It then renames the folder to swapFolder, and no hub starts until
// the old files have been moved into it and it has got its final name.
const (
	draftFolder = "repair.draft"
	newStore    = "repaired"
	reportFile  = "report.txt"
)

// RepairOptions say what to repair. Data, Keys and Archive are as in [Options].
type RepairOptions struct {
	Data, Keys, Archive string
	// Stores are the folders of stopped external servers. With them the result is
	// the backup Out, and nothing is changed.
	Stores []string
	Out    string
	DryRun bool
}

// Repaired is the result of a repair.
type Repaired struct {
	// Report is nil if the repair only finished one that had been cut short.
	Report *damage.Report
	// Copy is the folder that holds the replaced files and the report, if there are any.
	Copy string
}

// Repair makes a log that a hub can start on out of what a stopped hub has left.
func Repair(ctx context.Context, r RepairOptions) (result Repaired, _ error) {
	o := Options{Data: r.Data, Keys: r.Keys, Archive: r.Archive}
	if err := o.complete(); err != nil {
		return result, err
	}
	keys, err := pki.Load(o.Keys)
	if err != nil {
		return result, fmt.Errorf("%w: name a hub's data folder with --data, and with --keys the folder of its keys if that is elsewhere", err)
	}
	unlock, err := Lock(o.Data)
	if err != nil {
		return result, err
	}
	defer unlock()
	if unfinished := checkNoRepair(o.Data); unfinished != nil {
		if r.DryRun {
			return result, unfinished
		}
		result.Copy, err = swap(&o)
		return result, err
	}
	salvage, err := gather(&o, r.Stores)
	if err != nil {
		return result, err
	}
	result.Report = &salvage.Report
	write := func(w io.Writer) error { return salvage.WriteBackup(w, keys) }
	switch {
	case r.DryRun:
	case r.Out != "":
		if err = gzfile.Write(r.Out, write); err == nil {
			_, err = backup.Open(r.Out)
		}
	case salvage.Needed:
		if err := draft(ctx, o.Data, keys, &salvage.Report, write); err != nil {
			return result, fmt.Errorf("make the new log, which needs room beside the old one; nothing was changed: %w", err)
		}
		result.Copy, err = swap(&o)
	}
	return result, err
}

func gather(o *Options, stores []string) (_ *damage.Salvage, err error) {
	from := damage.Sources{Archive: o.Archive, Checkpoints: filepath.Join(o.Data, checkpointsFolder)}
	if from.Mark, err = reached.Read(filepath.Join(o.Data, reached.FileName)); err != nil {
		return nil, err
	}
	for _, store := range stores {
		if _, err := os.Stat(bus.StreamsDir(store)); err != nil {
			return nil, fmt.Errorf("%s is not the store of one of the hub's NATS servers: %w", store, err)
		}
		from.Stores = append(from.Stores, damage.Store(store))
	}
	if len(stores) == 0 {
		store := filepath.Join(o.Data, StoreFolder)
		if _, err := os.Stat(store); err != nil {
			return nil, fmt.Errorf("%w; if the hub runs with --nats, name the servers' folders with --store, or else restore a backup", err)
		}
		from.Stores = []damage.Store{damage.Store(store)}
	}
	return damage.Gather(from)
}

// draft restores the salvaged log into a new store.
func draft(ctx context.Context, data string, keys *pki.Keys, report *damage.Report, write func(io.Writer) error) error {
	dir := filepath.Join(data, draftFolder)
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }() // It is gone after the rename.
	path := filepath.Join(dir, "salvaged.backup")
	if err := gzfile.Write(path, write); err != nil {
		return err
	}
	file, err := backup.Open(path)
	if err != nil {
		return err
	}
	b, err := bus.Open(ctx, bus.Options{Keys: keys, StoreDir: filepath.Join(dir, newStore), Listen: "127.0.0.1:0"})
	if err != nil {
		return err
	}
	err = file.Restore(ctx, b, keys)
	b.Close()
	if err = errors.Join(err, os.Remove(path), writeReport(dir, report)); err != nil {
		return err
	}
	return os.Rename(dir, filepath.Join(data, swapFolder))
}

func writeReport(dir string, report *damage.Report) error {
	if len(report.Dropped) > 0 {
		if err := gzfile.Write(filepath.Join(dir, "dropped.jsonl.gz"), func(w io.Writer) error {
			lines := bufio.NewWriter(w)
			for _, e := range report.Dropped {
				_, _ = lines.Write(append(e.AppendJSON(nil), '\n')) // Flush reports it.
			}
			return lines.Flush()
		}); err != nil {
			return err
		}
	}
	return pki.WriteFile(filepath.Join(dir, reportFile), []byte(report.String()))
}

// swap puts the new store in the place of the old files. It can be run again
// after it was cut short at any point.
func swap(o *Options) (copyDir string, _ error) {
	dir, name := filepath.Join(o.Data, swapFolder), "before-repair-"+time.Now().UTC().Format("20060102-150405.000")
	if _, err := os.Stat(filepath.Join(dir, newStore)); err == nil {
		// The archive may be on another disk, so its files stay within it.
		for _, path := range damage.ArchiveFiles(o.Archive) {
			aside := filepath.Join(o.Archive, name)
			if err := errors.Join(os.MkdirAll(aside, 0o700), os.Rename(path, filepath.Join(aside, filepath.Base(path)))); err != nil {
				return "", err
			}
		}
		for _, old := range []string{checkpointsFolder, reached.FileName, StoreFolder} {
			if err := os.Rename(filepath.Join(o.Data, old), filepath.Join(dir, old)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return "", err
			}
		}
		if err := os.Rename(filepath.Join(dir, newStore), filepath.Join(o.Data, StoreFolder)); err != nil {
			return "", err
		}
	}
	copyDir = filepath.Join(o.Data, name)
	return copyDir, os.Rename(dir, copyDir)
}
