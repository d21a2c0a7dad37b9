package cli

import (
	"context"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/services/api/edits"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
)

func init() {
	register(
		cordonCommand("cordon", "Keep new placements off a cluster; what is on it stays", true),
		cordonCommand("uncordon", "Let a cordoned or drained cluster be picked again", false),
	)
}

func cordonCommand(name, short string, cordoned bool) func(*App) *cobra.Command {
	return func(app *App) *cobra.Command {
		return &cobra.Command{
			Use: name + " CLUSTER...", GroupID: groupChange, Short: short, Example: "  pennant " + name + " eu-1",
			Args: cobra.MinimumNArgs(1), ValidArgsFunction: app.CompleteClusters,
			RunE: func(cmd *cobra.Command, args []string) error {
				for _, name := range args {
					if err := app.setCordon(cmd.Context(), name, cordoned); err != nil {
						return err
					}
				}
				return nil
			},
		}
	}
}

func (a *App) setCordon(ctx context.Context, name string, cordoned bool) error {
	client, err := a.Dynamic()
	if err != nil {
		return err
	}
	verb := map[bool]string{true: "cordoned", false: "uncordoned"}[cordoned]
	switch changed, err := edits.Cordon(ctx, client, name, cordoned); {
	case apierrors.IsNotFound(err):
		return a.unknownCluster(ctx, name)
	case err != nil:
		return err
	case changed:
		a.Printf("%s %s\n", name, verb)
	default:
		a.Printf("%s already %s\n", name, verb)
	}
	return nil
}

func (a *App) unknownCluster(ctx context.Context, name string) error {
	hub, err := a.Hub()
	if err != nil {
		return err
	}
	// Without the right to list clusters there is merely no suggestion.
	names, _ := queries.Names.Ask(ctx, hub, queries.NamesRequest{Clusters: true})
	return query.NotFound("cluster", name, names)
}
