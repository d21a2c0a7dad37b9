package cli

import (
	"cmp"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/scheduler"
)

func init() { register(newRebalance) }

func newRebalance(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "rebalance PLACEMENT", GroupID: groupOperate,
		Short: "Divide a placement's replicas afresh, and pick its clusters afresh if it is PickN",
		Long: `Divide a placement's replicas afresh, and pick its clusters afresh if it is PickN.

Replicas also leave the clusters that are silent or cordoned, if others can take
them. A share shrinks only once the replicas that replace it are ready. The moves
keep to the placement's budgets, and wait for pauses, windows and freezes.`,
		Example: "  pennant rebalance checkout --wait",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: app.CompletePlacements,
	}
	waits := cmd.Flags().Bool("wait", false, "wait until every cluster is available with its share, and show progress")
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "how long --wait waits")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hub, err := app.Hub()
		if err != nil {
			return err
		}
		id := app.Placement(args[0])
		if _, err := scheduler.Rebalance.Send(cmd.Context(), hub, scheduler.RebalanceRequest{Placement: id}); err != nil {
			return err
		}
		app.Printf("%s rebalancing; see pennant explain %[1]s\n", id)
		if !*waits {
			return nil
		}
		return app.awaitObjects(cmd.Context(), []events.Key{id.Key()}, id.Namespace(), *timeout, false)
	}
	return cmd
}

// printShares is the part of pennant explain that is about divided replicas.
func (a *App) printShares(workloads []scheduler.WorkloadShares, all bool) {
	number := func(n *int32) string {
		if n == nil {
			return "-"
		}
		return strconv.Itoa(int(*n))
	}
	for _, w := range workloads {
		a.Printf("\n%s: %d of %s placed\n", Plain(string(w.Workload), ""), w.Replicas-w.Unplaced, prose.Count(int(w.Replicas), "replica"))
		if w.Why != "" {
			a.Printf("%s\n", Plain(w.Why, ""))
		}
		var rows [][]string
		for _, c := range w.Clusters {
			ready := "-"
			if c.Ready {
				ready = "yes"
			} else if c.Sent != nil {
				ready = "no"
			}
			rows = append(rows, []string{c.Cluster, number(c.Weight), number(c.Room), number(&c.Share), number(c.Sent), ready, cmp.Or(c.Note, "-")})
		}
		a.explainTable(all, rows, "CLUSTER", "WEIGHT", "ROOM", "SHARE", "SENT", "READY", "TAKES NO MORE")
	}
}
