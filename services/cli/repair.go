package cli

import (
	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/hub"
)

func init() { register(repairCommand) }

func repairCommand(app *App) *cobra.Command {
	var o hub.RepairOptions
	cmd := &cobra.Command{
		Use: "repair --data DIR", GroupID: groupOperate, Args: cobra.NoArgs,
		Short: "Make a stopped hub's damaged log usable again",
		Long: `Make a new log of all that can be read in a stopped hub's files, and say exactly
what is lost. The old files are kept, so the disk needs room for a second log.
A hub that is not damaged is left as it is.

With external NATS servers, stop them too and name each one's folder with
--store. An event need survive on only one. The result is then a backup, for
` + "`pennant restore`" + ` to write to servers with empty folders. If only one server is
damaged, no repair is needed: empty its folder, and it copies the log from the others.`,
		Example: `  pennant repair --data ./hub --dry-run
  pennant repair --data ./hub
  pennant repair --data ./api-1 --keys ./keys --store ./nats-1 --store ./nats-2 --store ./nats-3 --out hub.backup`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := hub.Repair(cmd.Context(), o)
			switch {
			case err != nil:
				return err
			case result.Report == nil:
				app.Printf("finished the repair that was cut short; its report and the old files are in %s\n", result.Copy)
				return nil
			case result.Report.Needed:
				app.Printf("%s", result.Report)
			default:
				app.Printf("nothing is damaged: the log is whole through event %d\n", result.Report.Kept)
			}
			switch {
			case o.DryRun:
				app.Progress("nothing was changed")
			case o.Out != "":
				app.Progress("wrote %s; restore it with `pennant restore`", o.Out)
			case result.Copy != "":
				app.Progress("repaired; the old files and this report are in %s", result.Copy)
				app.Progress("note: unused join tokens are void, and clusters that know later events are held until you resume them")
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Data, "data", "", "the hub's data folder")
	flags.StringVar(&o.Keys, "keys", "", "the folder of the hub's keys (default DATA/"+hub.KeysFolder+")")
	flags.StringVar(&o.Archive, "archive", "", "the archive's folder (default DATA/archive)")
	flags.StringArrayVar(&o.Stores, "store", nil, "the folder of a stopped external NATS server; may be repeated")
	flags.StringVar(&o.Out, "out", "", "with --store, the backup to write")
	flags.BoolVar(&o.DryRun, "dry-run", false, "only say what a repair would save and lose")
	cobra.CheckErr(cmd.MarkFlagRequired("data"))
	cmd.MarkFlagsRequiredTogether("store", "out")
	return cmd
}
