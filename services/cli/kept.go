package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	"github.com/pennant-fleet/pennant/services/members"
	membersfacts "github.com/pennant-fleet/pennant/services/members/facts"
)

func init() { register(keptCommand) }

func keptCommand(app *App) *cobra.Command {
	var cluster string
	cmd := &cobra.Command{
		Use: "kept [PLACEMENT [OBJECT...]]", GroupID: groupInspect, Args: cobra.ArbitraryArgs, ValidArgsFunction: app.CompletePlacements,
		Short: "List the objects that members kept when their placement let go",
		Long: `List the objects that members kept when their placement let go.

An object is kept if it holds data or is marked to stay. It stays until a
placement lists it again, or you delete or forget it. OBJECT is written as the
list shows it. PLACEMENT may be one that was deleted.`,
		Example: `  pennant kept
  pennant kept delete shop --yes
  pennant kept forget shop PersistentVolumeClaim/shop/data --cluster east --yes`,
	}
	format := AddFormat(cmd)
	cmd.PersistentFlags().StringVar(&cluster, "cluster", "", "only this cluster")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("cluster", app.CompleteClusters))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, kept, err := app.kept(cmd.Context(), cluster, args)
		if err != nil {
			return err
		}
		return app.Print(*format, kept, func() { app.printKept(kept) })
	}
	cmd.AddCommand(
		disposeCommand(app, &cluster, events.DisposalDelete, "Delete kept objects, with the data that they hold"),
		disposeCommand(app, &cluster, events.DisposalForget, "Leave kept objects on their members for good, and stop listing them"),
	)
	return cmd
}

func (a *App) kept(ctx context.Context, cluster string, args []string) (*rpc.Client, []membersfacts.KeptObject, error) {
	req := members.KeptRequest{Namespace: a.Namespace, Cluster: cluster}
	if len(args) > 0 {
		req.Placement = a.Placement(args[0])
		for _, key := range args[1:] {
			req.Objects = append(req.Objects, events.Key(key))
		}
	}
	hub, err := a.Hub()
	if err != nil {
		return nil, nil, err
	}
	kept, err := members.Kept.Ask(ctx, hub, req)
	if err != nil {
		return nil, nil, a.suggestNamespace(err)
	}
	for _, key := range req.Objects {
		if !slices.ContainsFunc(kept, func(o membersfacts.KeptObject) bool { return o.Key == key }) {
			return nil, nil, fmt.Errorf("%s is not kept; `pennant kept %s` lists what is", key, req.Placement)
		}
	}
	return hub, kept, nil
}

func (a *App) printKept(kept []membersfacts.KeptObject) {
	if len(kept) == 0 {
		a.Printf("nothing is kept\n")
		return
	}
	rows := [][]string{{"PLACEMENT", "CLUSTER", "OBJECT", "MESSAGE"}}
	for _, o := range kept {
		message := o.Message
		if o.Ordered != "" {
			message += "; " + strings.ToLower(string(o.Ordered)) + " was ordered"
		}
		rows = append(rows, []string{string(o.Placement), o.Cluster, string(o.Key), message})
	}
	a.Table(rows)
}

func disposeCommand(app *App, cluster *string, disposal events.Disposal, short string) *cobra.Command {
	var yes bool
	verb := strings.ToLower(string(disposal))
	cmd := &cobra.Command{
		Use: verb + " PLACEMENT [OBJECT...]", Args: cobra.MinimumNArgs(1), ValidArgsFunction: app.CompletePlacements,
		Short: short, Long: short + ".\n\nWithout --yes it lists the objects, changes nothing and exits with 1.",
		Example: fmt.Sprintf("  pennant kept %s shop\n  pennant kept %[1]s shop PersistentVolumeClaim/shop/data --cluster east --yes", verb),
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "go ahead")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hub, kept, err := app.kept(cmd.Context(), *cluster, args)
		if err != nil {
			return err
		}
		if len(kept) == 0 || !yes {
			app.printKept(kept)
			if len(kept) == 0 {
				return nil
			}
			return fmt.Errorf("nothing was changed; to %s %s, add --yes", verb, prose.Count(len(kept), "kept object"))
		}
		order := events.DisposalOrdered{Placement: kept[0].Placement, Disposal: disposal, Groups: groupKept(kept)}
		if _, err := members.Dispose.Send(cmd.Context(), hub, order); err != nil {
			return err
		}
		for _, o := range kept {
			app.Printf("%s on %s: %s ordered\n", Plain(string(o.Key), ""), o.Cluster, verb)
		}
		return nil
	}
	return cmd
}

// groupKept names together the clusters that have kept the same objects under the same release.
func groupKept(kept []membersfacts.KeptObject) (groups []events.KeptGroup) {
	var clusters []events.KeptGroup
	for i, o := range kept {
		if i == 0 || kept[i-1].Cluster != o.Cluster {
			clusters = append(clusters, events.KeptGroup{Release: o.Release, Clusters: []string{o.Cluster}})
		}
		last := &clusters[len(clusters)-1]
		last.Keys = append(last.Keys, o.Key)
	}
	for _, c := range clusters {
		i := slices.IndexFunc(groups, func(g events.KeptGroup) bool { return g.Release == c.Release && slices.Equal(g.Keys, c.Keys) })
		if i < 0 {
			groups = append(groups, c)
		} else {
			groups[i].Clusters = append(groups[i].Clusters, c.Clusters...)
		}
	}
	return groups
}
