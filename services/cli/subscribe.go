package cli

import (
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
)

func init() { register(subscribeCommand) }

func subscribeCommand(app *App) *cobra.Command {
	var (
		request events.StreamRequest
		from    string
		limit   uint
	)
	cmd := &cobra.Command{
		Use: "subscribe CLUSTER", GroupID: groupInspect, Args: cobra.ExactArgs(1), ValidArgsFunction: app.CompleteClusters,
		Short: "Print a member's stream: what its agent is told, as it happens",
		Long: `Print a member's stream: what its agent is told, as it happens.

The first update says where the stream stands, and each gives the cursor from
which --from goes on. The agent is not disturbed, and no secret value is shown.`,
		Example: `  pennant subscribe east
  pennant subscribe east --snapshot --count 1 -o yaml
  pennant subscribe east --from "$CURSOR" -o json`,
	}
	format := AddFormat(cmd)
	cmd.Flags().StringVar(&from, "from", "", "start with what followed this `CURSOR` (default now)")
	cmd.Flags().BoolVar(&request.Snapshot, "snapshot", false, "start with all that the cluster should have")
	cmd.Flags().UintVar(&limit, "count", 0, "stop after `N` updates")
	cmd.MarkFlagsMutuallyExclusive("from", "snapshot")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		request.Cluster = args[0]
		if from != "" {
			if request.From, err = events.ParseCursor(from); err != nil {
				return err
			}
		}
		hub, err := app.Events()
		if err != nil {
			return err
		}
		var printed uint
		for update, err := range hub.Subscribe(cmd.Context(), request) {
			if err == nil {
				err = app.printUpdate(*format, update)
			}
			printed++
			if err != nil || printed == limit {
				return interrupted(cmd.Context(), err)
			}
		}
		return nil
	}
	return cmd
}

func (a *App) printUpdate(format Format, update *events.MemberUpdate) error {
	switch format {
	case JSON:
		return json.NewEncoder(a.Out).Encode(update)
	case YAML:
		a.Printf("---\n")
	}
	return a.Print(format, update, func() {
		a.Printf("%s at %s\n", update.Cluster, update.Cursor)
		for _, assignment := range update.Assignments {
			a.Printf("  %s: revision %d, %s, released by event %d\n",
				assignment.Placement, assignment.Revision, prose.Count(len(assignment.Objects), "object"), assignment.Release)
			for _, ref := range assignment.Objects {
				if format == Wide {
					a.Printf("    %s %s\n", ref.Digest, Plain(string(ref.Key), ""))
				}
			}
		}
		for _, withdrawal := range update.Withdrawals {
			a.Printf("  %s: withdrawn by event %d\n", withdrawal.Placement, withdrawal.Release)
		}
		for _, repair := range update.Orders.Repairs {
			a.Printf("  repair %s\n", Plain(string(repair.Key), ""))
		}
		for _, upgrade := range update.Orders.Upgrades {
			a.Printf("  upgrade %s to %s\n", upgrade.Cluster, Plain(upgrade.Version, ""))
		}
	})
}
