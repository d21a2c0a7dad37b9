package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
)

// listedClusters is how many clusters the fleet's status lists before it leaves
// out those that are well.
const listedClusters = 20

func init() { register(statusCommand) }

func statusCommand(app *App) *cobra.Command {
	var at moment
	cmd := &cobra.Command{
		Use: "status [PLACEMENT]", GroupID: groupInspect, Args: cobra.MaximumNArgs(1), ValidArgsFunction: app.CompletePlacements,
		Short: "Show the fleet or one placement, now or in the past",
		Long: `Show the fleet or one placement, now or in the past, troubled parts first.

Of a fleet of more than 20 clusters, those that are well are listed only with
-o wide. With -n, only that namespace's placements are shown.`,
		Example: `  pennant status
  pennant status web
  pennant status web --cluster east
  pennant status web --at 90m
  pennant status --log audit.jsonl --at 1042`,
	}
	format, log := AddFormat(cmd), addHistory(app, cmd)
	cmd.Flags().Var(&at, "at", "show the fleet as it was then")
	cluster := cmd.Flags().String("cluster", "", "list the placement's objects on this cluster, each with its problem")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("cluster", app.CompleteClusters))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		defer log.close()
		if *cluster != "" && len(args) == 0 {
			return errors.New("--cluster goes with a placement")
		}
		ctx := cmd.Context()
		source, err := slowly(app, func() (query.Source, error) { return log.at(ctx, at) })
		if err != nil {
			return err
		}
		past := at != moment{} || log.path != ""
		if len(args) == 0 {
			fleet, err := slowly(app, func() (fleetStatus, error) { return app.fleetStatus(ctx, source) })
			if err != nil {
				return err
			}
			return app.Print(*format, fleet, func() { app.printFleet(fleet, past, *format == Wide) })
		}
		if *cluster != "" {
			target, err := queries.Objects.Ask(ctx, source, queries.ObjectsRequest{Placement: app.Placement(args[0]), Cluster: *cluster})
			if err != nil {
				return err
			}
			return app.Print(*format, target, func() { app.printTarget(target, *cluster) })
		}
		p, err := slowly(app, func() (queries.PlacementStatus, error) {
			return queries.Placement.Ask(ctx, source, queries.PlacementRequest{Placement: app.Placement(args[0])})
		})
		if err != nil {
			return err
		}
		return app.Print(*format, p, func() { app.printPlacement(p, past) })
	}
	return cmd
}

type fleetStatus struct {
	Cursor     events.Cursor    `json:"cursor"`
	Time       time.Time        `json:"time"`
	Placements []status.Summary `json:"placements"`
	// Clusters is nil for one namespace, and for a user who may not list them.
	Clusters []status.ClusterSummary `json:"clusters,omitzero"`
	// Carriers are the cluster-wide placements that carry one namespace.
	Carriers []status.Carrier `json:"carriers,omitempty"`
}

func (a *App) fleetStatus(ctx context.Context, source query.Source) (fleetStatus, error) {
	placements, err := queries.AllPlacements(ctx, source, a.Namespace)
	fleet := fleetStatus{Cursor: placements.Cursor, Time: placements.Time, Placements: placements.Items}
	if err != nil {
		return fleet, a.suggestNamespace(err)
	}
	if a.Namespace != "" {
		// A hub of the release before does not know this question, and the rest is of use without it.
		fleet.Carriers, _ = queries.NamespaceCarriers.Ask(ctx, source, queries.NamespaceRequest{Namespace: a.Namespace})
		return fleet, nil
	}
	clusters, err := queries.AllClusters(ctx, source)
	fleet.Clusters = clusters.Items
	if apierrors.IsForbidden(err) {
		err = nil
	}
	return fleet, err
}

// suggestNamespace tells a confined user how to ask for what they may see.
func (a *App) suggestNamespace(err error) error {
	if a.Namespace == "" && apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; for one namespace, pass -n", err)
	}
	return err
}

func (a *App) printMoment(cursor events.Cursor, at time.Time) {
	if cursor.Seq == 0 {
		a.Printf("Before the first event\n\n")
		return
	}
	a.Printf("As of event %d, %s\n\n", cursor.Seq, at.Format(time.RFC3339))
}

func (a *App) printFleet(fleet fleetStatus, past, wide bool) {
	if past {
		a.printMoment(fleet.Cursor, fleet.Time)
	}
	rows := [][]string{{"PLACEMENT", "STATUS", "REVISION", "AVAILABLE", "SINCE", "MESSAGE"}}
	for _, p := range fleet.Placements {
		message := p.Message
		if p.Leftovers > 0 && p.Health != status.Removing && p.Health != status.Kept {
			message = strings.TrimPrefix(message+"; leftovers on "+prose.Count(p.Leftovers, "cluster"), "; ")
		}
		rows = append(rows, []string{
			string(p.Placement), string(p.Health), revisionText(p.Revision),
			fmt.Sprintf("%d/%d", p.Serving(), max(p.Selected, p.Wanted)), elapsed(p.Since, fleet.Time), message,
		})
	}
	if len(rows) > 1 {
		a.Table(rows)
	} else if len(fleet.Carriers) == 0 {
		a.Printf("No placements. Make one with pennant apply or kubectl apply.\n")
	}
	for _, carrier := range fleet.Carriers {
		a.Printf("From outside: %s\n", carrier)
	}
	if fleet.Clusters != nil {
		a.Printf("\n")
		a.printClusters(fleet.Clusters, fleet.Time, wide)
	}
}

func (a *App) printClusters(clusters []status.ClusterSummary, now time.Time, wide bool) {
	if len(clusters) == 0 {
		a.Printf("No clusters. Add one with pennant join.\n")
		return
	}
	rows := [][]string{{"CLUSTER", "STATUS", "SINCE", "MESSAGE"}}
	if wide {
		rows[0] = slices.Insert(rows[0], 3, "AGENT", "KUBERNETES", "LABELS")
	}
	for _, c := range clusters {
		row := []string{c.Name, string(c.State), elapsed(c.Since, now), c.Message}
		if wide {
			row = slices.Insert(row, 3, c.Agent, c.Kubernetes, labels.FormatLabels(c.Labels))
		}
		if wide || c.Message != "" || len(clusters) <= listedClusters {
			rows = append(rows, row)
		}
	}
	if len(rows) > 1 {
		a.Table(rows)
	}
	if unlisted := len(clusters) - len(rows) + 1; unlisted > 0 {
		a.Printf("%d of %d clusters are Ready; -o wide lists them.\n", unlisted, len(clusters))
	}
	for _, c := range clusters {
		if len(c.Differences) > 0 {
			a.Printf("\n%s is held, and differs from the hub:\n", c.Name)
		}
		for _, difference := range c.Differences {
			a.Printf("  %s: %s\n", Plain(string(difference.Placement), ""), difference.Effect)
		}
	}
}

func (a *App) printPlacement(p queries.PlacementStatus, past bool) {
	if past {
		a.printMoment(p.Cursor, p.Time)
	}
	a.Printf("%s\n", describeSummary(p.Summary))
	for _, bundle := range p.Bundles {
		a.Printf("From: %s\n", Plain(bundle.String(), ""))
	}
	if len(p.Clusters)+len(p.Leaving) == 0 {
		return
	}
	rows := [][]string{{"CLUSTER", "STATUS", "REVISION", "SINCE", "MESSAGE"}}
	for _, st := range p.Clusters {
		rows = append(rows, []string{st.Cluster, string(st.Health), revisionText(st.Revision), elapsed(st.Since, p.Time), st.Message})
	}
	for _, leftover := range p.Leaving {
		rows = append(rows, []string{leftover.Cluster, "Leftover", "-", elapsed(leftover.Since, p.Time), leftover.Message})
	}
	a.Printf("\n")
	a.Table(rows)
	if len(p.Warnings) > 0 {
		a.Printf("\nWarnings:\n")
	}
	for _, w := range p.Warnings {
		where := ""
		if len(w.Clusters) > 0 {
			where = " on " + w.Clusters[0] + prose.AndMore(len(w.Clusters)-1)
		}
		a.Printf("  %s\n", Plain(string(w.Key)+where+": "+w.Message, ""))
	}
}

func (a *App) printTarget(t queries.TargetObjects, cluster string) {
	a.Printf("%s on %s: %s\n\n", t.Placement, cluster, t.Health)
	rows := [][]string{{"OBJECT", "PROBLEM", "MESSAGE"}}
	for _, o := range t.Objects {
		if o.Problem != nil {
			rows = append(rows, []string{string(o.Key), o.Problem.Reason, o.Problem.Message})
		}
		for _, field := range o.Fields {
			rows = append(rows, []string{string(o.Key), "Differs", field.Path})
		}
		for _, warning := range o.Warnings {
			rows = append(rows, []string{string(o.Key), "Warning", warning})
		}
		if o.Problem == nil && len(o.Fields)+len(o.Warnings) == 0 {
			rows = append(rows, []string{string(o.Key), "-", ""})
		}
	}
	a.Table(rows)
}

// describeSummary puts a placement in one sentence.
func describeSummary(p status.Summary) string {
	text := fmt.Sprintf("%s: %s", p.Placement, p.Health)
	if p.Health == status.RolledBack {
		text += fmt.Sprintf(", available on %d of %s", p.Serving(), prose.Count(p.Selected, "cluster"))
	} else if p.Health == status.Differs {
		text += fmt.Sprintf(" from revision %d on %d of %s", p.Revision, p.Counts[status.Differs], prose.Count(p.Selected, "cluster"))
	} else if p.Revision >= 0 {
		text += fmt.Sprintf(", revision %d available on %d of %s", p.Revision, p.Counts[status.Available], prose.Count(p.Selected, "cluster"))
	}
	if p.Revision < p.Newest {
		text += fmt.Sprintf(", in place of revision %d", p.Newest)
	}
	if p.Message != "" {
		text += "; " + p.Message
	}
	return Plain(text, "")
}
