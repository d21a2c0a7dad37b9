package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/edits"
	"github.com/pennant-fleet/pennant/services/drift"
	driftfacts "github.com/pennant-fleet/pennant/services/drift/facts"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

func init() { register(driftCommand) }

func driftCommand(app *App) *cobra.Command {
	var req drift.Request
	cmd := &cobra.Command{
		Use: "drift [PLACEMENT [OBJECT]]", GroupID: groupInspect, Args: cobra.MaximumNArgs(2), ValidArgsFunction: app.CompletePlacements,
		Short: "List changes made to placed objects behind the hub's back",
		Long: `List changes made to placed objects behind the hub's back.

Drifts that stand come first, then the latest that have ended. In a diff, "-" is
the hub's value and "+" the member's. OBJECT is written as the list shows it.`,
		Example: `  pennant drift
  pennant drift shop --cluster east --ended 0
  pennant drift repair shop --cluster east
  pennant drift accept shop Deployment.apps/shop/web --cluster east`,
	}
	format := AddFormat(cmd)
	cmd.Flags().IntVar(&req.Ended, "ended", 20, "how many ended drifts to list")
	cmd.PersistentFlags().StringVar(&req.Cluster, "cluster", "", "only this cluster")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("cluster", app.CompleteClusters))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if req.Ended < 0 {
			return errors.New("--ended must not be negative")
		}
		_, episodes, err := app.episodes(cmd.Context(), req, args)
		if err != nil {
			return err
		}
		return app.Print(*format, episodes, func() { app.printEpisodes(episodes) })
	}
	cmd.AddCommand(driftRepairCommand(app, &req.Cluster), driftAcceptCommand(app, &req.Cluster))
	return cmd
}

func (a *App) episodes(ctx context.Context, req drift.Request, args []string) (*rpc.Client, []driftfacts.Episode, error) {
	req.Namespace = a.Namespace
	if len(args) > 0 {
		req.Placement = a.Placement(args[0])
	}
	if len(args) > 1 {
		req.Object = events.Key(args[1])
	}
	hub, err := a.Hub()
	if err != nil {
		return nil, nil, err
	}
	episodes, err := drift.Episodes.Ask(ctx, hub, req)
	return hub, episodes, err
}

func (a *App) printEpisodes(episodes []driftfacts.Episode) {
	if len(episodes) == 0 {
		a.Printf("no drift\n")
	}
	for i, e := range episodes {
		if i > 0 {
			a.Printf("\n")
		}
		a.Printf("%s on %s: %s\n", Plain(string(e.Object.Key), ""), e.Cluster, Plain(drift.Describe(&e), ""))
		a.Printf("  placement %s, changed by %s at %s\n", e.Placement, Plain(cmp.Or(e.Manager, "an unknown manager"), ""),
			cmp.Or(e.Object.Since, e.Detected).UTC().Format(time.RFC3339))
		for _, field := range e.Object.Fields {
			if field.Path == "/" {
				a.Printf("  the object was deleted\n")
				continue
			}
			hub, member, note := drift.Sides(field)
			heading := field.Path
			if len(e.Writers) > 0 {
				heading += ", by " + cmp.Or(e.Writers[field.Path], "an unknown manager")
			}
			a.Printf("  %s\n", Plain(strings.TrimSuffix(heading+": "+note, ": "), ""))
			a.printSide("-", hub)
			a.printSide("+", member)
		}
	}
}

func (a *App) printSide(mark, value string) {
	for line := range strings.Lines(value) {
		a.Printf("    %s %s\n", mark, strings.TrimSuffix(line, "\n"))
	}
}

func choiceOf(episodes []driftfacts.Episode) drift.Choice {
	choice := drift.Choice{Placement: episodes[0].Placement}
	for _, e := range episodes {
		choice.Episodes = append(choice.Episodes, e.ID)
	}
	return choice
}

func driftRepairCommand(app *App, cluster *string) *cobra.Command {
	return &cobra.Command{
		Use: "repair PLACEMENT [OBJECT]", Args: cobra.RangeArgs(1, 2), ValidArgsFunction: app.CompletePlacements,
		Short:   "Overwrite held or contested drifts with the hub's values, once",
		Example: "  pennant drift repair shop\n  pennant drift repair shop ConfigMap/shop/settings --cluster east",
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, episodes, err := app.episodes(cmd.Context(), drift.Request{Cluster: *cluster}, args)
			if err != nil {
				return err
			}
			if len(episodes) == 0 {
				app.Printf("nothing to repair: no such drift stands\n")
				return nil
			}
			if _, err := drift.Repair.Send(cmd.Context(), hub, choiceOf(episodes)); err != nil {
				return err
			}
			for _, e := range episodes {
				app.Printf("%s on %s: repair ordered\n", Plain(string(e.Object.Key), ""), e.Cluster)
			}
			return nil
		},
	}
}

func driftAcceptCommand(app *App, cluster *string) *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use: "accept PLACEMENT [OBJECT] --cluster NAME", Args: cobra.RangeArgs(1, 2), ValidArgsFunction: app.CompletePlacements,
		Short: "Keep a member's values, as an override for that cluster",
		Long: `Keep a member's values, as an override for that cluster.

Without OBJECT it takes the placement's drifts that stand on the cluster. With
OBJECT it takes that object's latest drift, even one that was repaired at once.`,
		Example: "  pennant drift accept shop --cluster east --dry-run\n  pennant drift accept shop Deployment.apps/shop/web --cluster east",
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the overrides, and apply nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *cluster == "" {
			return errors.New("name the cluster whose values to keep with --cluster")
		}
		hub, episodes, err := app.episodes(cmd.Context(), drift.Request{Cluster: *cluster, Ended: len(args) - 1}, args)
		if err != nil {
			return err
		}
		if len(episodes) == 0 {
			return errors.New("there is no such drift to accept; `pennant drift` lists them")
		}
		if len(args) == 2 {
			episodes = episodes[:1]
		}
		overrides, err := drift.Overrides.Ask(cmd.Context(), hub, choiceOf(episodes))
		for i := 0; i < len(overrides) && err == nil; i++ {
			if err = app.saveOverride(cmd.Context(), &overrides[i], dryRun); err == nil && !dryRun {
				_, err = drift.Accept.Send(cmd.Context(), hub, choiceOf(episodes[i:i+1]))
			}
		}
		return err
	}
	return cmd
}

func (a *App) saveOverride(ctx context.Context, o *drift.Override, dryRun bool) error {
	client, err := a.Dynamic()
	if err != nil {
		return err
	}
	if dryRun {
		if err := edits.ExtendOverride(ctx, client, o); err != nil {
			return err
		}
		a.Printf("---\n")
		return a.Print(YAML, o, nil)
	}
	created, err := edits.SaveOverride(ctx, client, o)
	if err == nil {
		a.Printf("%s %s\n", events.NewKey("", o.Kind, o.Namespace, o.Name), map[bool]string{true: "created", false: "configured"}[created])
	}
	return err
}
