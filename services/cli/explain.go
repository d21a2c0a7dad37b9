package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

func init() { register(newExplain) }

// explainRows is how many rows each table has without -o wide.
const explainRows = 20

func newExplain(app *App) *cobra.Command {
	var req queries.ExplainRequest
	var at string
	cmd := &cobra.Command{
		Use: "explain PLACEMENT", GroupID: groupInspect,
		Short: "Say why a placement is on some clusters and not others, and what it waits for",
		Example: `  pennant explain checkout
  pennant explain shop/checkout --cluster eu-1
  pennant explain checkout --at 1042 -o json`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: app.CompletePlacements,
	}
	cmd.Flags().StringVar(&req.Cluster, "cluster", "", "explain only this cluster")
	cmd.Flags().StringVar(&at, "at", "", "explain the past: a sequence of the log, or an RFC 3339 time")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("cluster", app.CompleteClusters))
	format := AddFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hub, err := app.Hub()
		if err != nil {
			return err
		}
		hub.At, req.Placement = at, app.Placement(args[0])
		e, pickedOnly, err := queries.ExplainAllowed(cmd.Context(), hub, req)
		if err != nil {
			return err
		}
		if pickedOnly && e.Bounds == "" {
			app.Progress("note: you may not read MemberClusters, so clusters that are not picked are only counted")
		}
		return app.Print(*format, e, func() { app.printExplanation(e, req.Cluster == "", *format == Wide) })
	}
	return cmd
}

func (a *App) printExplanation(e queries.Explanation, withReasons, all bool) {
	a.Printf("%s: %s, placed on %d of %d wanted clusters (%d considered)\n", e.Placement, e.Type, e.Picked, e.Wanted, e.Considered)
	if e.Bounds != "" {
		a.Printf("Tenant: %s\n", e.Bounds)
	}
	if withReasons {
		for _, reason := range e.Reasons {
			a.Printf("%5d  %s\n", reason.Count, reason.Reason)
		}
	}
	for _, problem := range e.Problems {
		a.Printf("Selection: %s\n", problem)
	}
	var values [][]string
	for _, bundle := range e.Bundles {
		a.Printf("From: %s\n", Plain(bundle.String(), ""))
		for _, layer := range bundle.Values {
			values = append(values, []string{layer.Field, bundle.Key.Kind() + " " + bundle.Key.Name(), strconv.Itoa(layer.Clusters)})
		}
	}
	// Troubled clusters come first, so that a shortened table keeps them.
	slices.SortStableFunc(e.Clusters, func(a, b queries.ExplainedCluster) int { return healthOf(a).Compare(healthOf(b)) })
	var picked, others, waits, edits [][]string
	for _, c := range e.Clusters {
		spread, affinity, why := "-", "-", c.Reason
		if c.Score != nil {
			spread, affinity = fmt.Sprint(c.Score.Spread), fmt.Sprint(c.Score.Affinity)
		}
		if c.Found != "" {
			why += " (has " + c.Found + ")"
		}
		if !c.Picked {
			others = append(others, []string{c.Cluster, spread, affinity, string(c.Rule), why})
		} else if picked = append(picked, []string{c.Cluster, spread, affinity, string(c.Standing.Health), why}); c.Standing.Health != status.Available {
			waits = append(waits, []string{c.Cluster, cmp.Or(c.Standing.Message, "the objects to become available")})
		}
		if c.Leaving != "" {
			waits = append(waits, []string{c.Cluster, c.Leaving})
		}
	}
	for _, edit := range e.Edits {
		edits = append(edits, []string{
			string(edit.Object), edit.Op, cmp.Or(edit.Path, "-"), cmp.Or(fields.Clip(edit.Value, 60), "-"),
			fmt.Sprintf("%s %s, rule %d", edit.Override.Kind(), edit.Override.Name(), edit.Rule), strings.Join(edit.On, ", ") + prose.AndMore(edit.Unnamed()),
		})
	}
	a.explainTable(all, picked, "PICKED", "SPREAD", "AFFINITY", "STATE", "WHY")
	a.explainTable(all, others, "NOT PICKED", "SPREAD", "AFFINITY", "RULE", "WHY")
	a.explainTable(all, waits, "WAITING", "ON")
	a.explainTable(all, values, "VALUES", "OF", "CLUSTERS")
	a.explainTable(all, edits, "OVERRIDDEN", "OP", "FIELD", "VALUE", "BY", "CLUSTERS")
	a.printShares(e.Shares, all)
}

func healthOf(c queries.ExplainedCluster) status.Health {
	if c.Standing == nil {
		return status.Available
	}
	return c.Standing.Health
}

func (a *App) explainTable(all bool, rows [][]string, heading ...string) {
	if len(rows) == 0 {
		return
	}
	shown := rows
	if !all {
		shown = rows[:min(len(rows), explainRows)]
	}
	a.Printf("\n")
	a.Table(append([][]string{heading}, shown...))
	if more := len(rows) - len(shown); more > 0 {
		a.Printf("and %d more; -o wide shows all\n", more)
	}
}
