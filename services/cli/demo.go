package cli

import (
	"context"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/cli/demo"
)

func init() { register(newDemoCommand) }

func newDemoCommand(app *App) *cobra.Command {
	options := demo.Options{
		Out:     app.Out,
		Command: func(ctx context.Context, args []string) int { return Main(ctx, args, app.In, app.Out, app.Out) },
	}
	cmd := &cobra.Command{
		Use: "demo", Short: "Run a hub, three local members and a sample rollout", GroupID: groupRun, Args: cobra.NoArgs,
		Long: `Run a hub, three local members and a sample rollout, all in this process.

The demo needs no cluster and no container. Afterwards it stays up, and says how
to open the console and point kubectl at the hub and the members.`,
		Example: `  pennant demo
  pennant demo --exit --data ./demo`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			slog.SetDefault(slog.New(slog.NewTextHandler(app.Err, &slog.HandlerOptions{Level: slog.LevelWarn})))
			return demo.Run(cmd.Context(), options)
		},
	}
	cmd.Flags().BoolVar(&options.Exit, "exit", false, "end after the tour")
	cmd.Flags().StringVar(&options.Dir, "data", "", "an empty folder in which to keep the hub's data (default a temporary one)")
	return cmd
}
