package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/backup"
	"github.com/pennant-fleet/pennant/services/internal/log/gzfile"
	"github.com/pennant-fleet/pennant/services/internal/log/reached"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

func init() { register(backupCommand, restoreCommand) }

func backupCommand(app *App) *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use: "backup --out FILE", GroupID: groupOperate, Args: cobra.NoArgs,
		Short: "Copy a running hub's log and secret values to a file",
		Long: `Copy a running hub's whole log and its encrypted secret values to a file, and
check the copy.

The file does not hold the hub's keys, and is of no use without them. Copy the
keys folder, again after each rotation, and keep it apart from the backups.`,
		Example: `  pennant backup --out hub.backup`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if info, err := os.Stat(out); out == "" || out == "-" || err == nil && !info.Mode().IsRegular() {
				return fmt.Errorf("--out %q does not name a file", out)
			}
			if err := checkOut(out, nil); err != nil {
				return err
			}
			summary, err := app.download(cmd.Context(), out)
			if err != nil {
				return err
			}
			app.describeBackup("wrote "+out, summary)
			app.Progress("note: a restore also needs the hub's %s, which is not in the backup", pki.FileName)
			return nil
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the file to write")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

func (a *App) download(ctx context.Context, path string) (summary backup.Summary, err error) {
	client, err := a.Hub()
	if err != nil {
		return summary, err
	}
	body, err := backup.Download.Open(ctx, client, struct{}{})
	if err != nil {
		return summary, err
	}
	defer func() { _ = body.Close() }() // it was only read
	err = gzfile.Write(path, func(w io.Writer) (err error) {
		summary, err = backup.Check(io.TeeReader(body, w))
		return err
	})
	return summary, err
}

func (a *App) describeBackup(verb string, s backup.Summary) {
	a.Printf("%s: the hub at %s (events: %d, clusters: %d, placements: %d, secret values: %d)\n",
		verb, s.Taken.Format(time.RFC3339), s.Events, s.Clusters, s.Placements, s.Values)
	a.Printf("it needs the key for secret values %s\n", strings.Join(s.Keys, " and "))
	if s.Damage != "" {
		a.Progress("warning: the backup has the hub's whole state and none of its history: %s", s.Damage)
	}
	if s.Missing > 0 {
		a.Progress("warning: the hub had lost %d of the secret values that its objects refer to; apply those Secrets again", s.Missing)
	}
}

const restoreWarning = `warning: all that happened after the backup is lost, revocations included.
  Remove again each cluster, role and binding that was removed since, and
  revoke again each user who was revoked.
  Unused join tokens are void, and watches must list again.
  Clusters that know later events are held, and nothing on them changes until
  you have read ` + "`pennant status` and run `pennant resume`."

type restoreOptions struct {
	data, keys, nats string
	dryRun           bool
}

func restoreCommand(app *App) *cobra.Command {
	var o restoreOptions
	cmd := &cobra.Command{
		Use: "restore FILE (--data DIR | --nats URL --keys DIR)", GroupID: groupOperate, Args: cobra.ExactArgs(1),
		Short: "Check a backup and make a hub's storage from it",
		Long: `Check a backup, and write it to a data folder without a log or to an external
NATS without one. Stop every hub process first. Nothing is ever overwritten.`,
		Example: `  pennant restore hub.backup --data ./hub --keys ./saved-keys
  pennant restore hub.backup --nats tls://nats-1:4222 --keys ./keys
  pennant restore hub.backup --dry-run`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !o.dryRun && o.data == "" && (o.nats == "" || o.keys == "") {
				return errors.New("say where to restore to: --data DIR, or --nats URL with --keys DIR")
			}
			file, err := backup.Open(args[0])
			if err == nil {
				err = o.restore(cmd.Context(), file)
			}
			if err != nil {
				return err
			}
			if o.dryRun {
				app.describeBackup("checked "+args[0], file.Summary)
				return nil
			}
			app.describeBackup("restored", file.Summary)
			app.Progress("%s", restoreWarning)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.data, "data", "", "the new hub's data folder")
	flags.StringVar(&o.keys, "keys", "", "the folder of the old hub's keys, which are copied into DATA (default DATA/"+hub.KeysFolder+")")
	flags.StringVar(&o.nats, "nats", "", "the URLs of external NATS servers, separated by commas")
	flags.BoolVar(&o.dryRun, "dry-run", false, "only check the backup, and the keys if a folder is named")
	cmd.MarkFlagsMutuallyExclusive("data", "nats")
	return cmd
}

func (o restoreOptions) restore(ctx context.Context, file *backup.File) error {
	if o.dryRun && o.keys == "" && o.data == "" {
		return nil
	}
	keysDir := cmp.Or(o.keys, filepath.Join(o.data, hub.KeysFolder))
	keys, err := pki.Load(keysDir)
	if err != nil {
		return fmt.Errorf("%w: name the folder of the old hub's %s with --keys", err, pki.FileName)
	}
	if err := file.CheckKeys(keys); err != nil || o.dryRun {
		return err
	}
	if o.nats != "" {
		return restoreTo(ctx, file, bus.Options{Keys: keys, URL: o.nats})
	}
	unlock, err := hub.Lock(o.data)
	if err != nil {
		return err
	}
	defer unlock()
	store := filepath.Join(o.data, hub.StoreFolder)
	if err := adoptKeys(keys, filepath.Join(o.data, hub.KeysFolder)); err != nil {
		return err
	}
	if err := restoreTo(ctx, file, bus.Options{Keys: keys, StoreDir: store, Listen: "127.0.0.1:0"}); err != nil {
		return err
	}
	// A hub that ran on this folder before has left a record of a log that is no more.
	return os.RemoveAll(filepath.Join(o.data, reached.FileName))
}

// adoptKeys copies the keys to where a hub looks for them, unless they are there.
func adoptKeys(keys *pki.Keys, to string) error {
	if present, err := pki.Load(to); err == nil && (present.Ring().Origin != keys.Ring().Origin || present.Ring().Stamp(pki.Kinds...) != keys.Ring().Stamp(pki.Kinds...)) {
		return fmt.Errorf("%s holds another hub's keys, or those of another time: restore into a new folder", to)
	} else if !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return keys.CopyTo(to)
}

func restoreTo(ctx context.Context, file *backup.File, options bus.Options) error {
	b, err := bus.Open(ctx, options)
	if err != nil {
		return err
	}
	defer b.Close()
	return file.Restore(ctx, b, options.Keys)
}
