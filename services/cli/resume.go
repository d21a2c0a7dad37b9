package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/members"
)

func init() { register(resumeCommand) }

func resumeCommand(app *App) *cobra.Command {
	var all, dryRun bool
	cmd := &cobra.Command{
		Use: "resume CLUSTER... | --all", GroupID: groupOperate, ValidArgsFunction: app.CompleteClusters,
		Short: "Let held clusters take what the hub has for them",
		Long: `Let held clusters take what the hub has for them.

A cluster is held when its agent knows events that the hub does not, as after a
restore. Apply the changes that the hub has lost first: a resumed cluster goes
back to the hub's version of each placement.`,
		Example: `  pennant resume --all --dry-run
  pennant resume east west`,
	}
	format := AddFormat(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "resume every held cluster")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would change, and resume nothing")
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if all == (len(names) > 0) {
			return errors.New("name the clusters to resume, or give --all")
		}
		hub, err := app.Hub()
		if err != nil {
			return err
		}
		held, err := members.Held.Ask(cmd.Context(), hub, members.HeldRequest{Clusters: names})
		if err != nil {
			return err
		}
		verb := "held"
		if !dryRun && len(held) > 0 {
			// Only those that are listed, though others may have been held since.
			if _, err := members.Resume.Send(cmd.Context(), hub, members.AsShown(held...)); err != nil {
				return err
			}
			verb = "resumed"
		}
		return app.Print(*format, held, func() { app.printHeld(held, verb) })
	}
	return cmd
}

func (a *App) printHeld(held []members.HeldCluster, verb string) {
	if len(held) == 0 {
		a.Printf("nothing to resume: no such cluster is held\n")
	}
	for _, c := range held {
		a.Printf("%s %s\n", c.Name, verb)
		for _, difference := range c.Differences {
			a.Printf("  %s: %s\n", difference.Placement, difference.Effect)
		}
		if len(c.Differences) == 0 {
			a.Printf("  the cluster has what the hub has\n")
		}
	}
}
