package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/audit"
)

func init() { register(diffCommand) }

func diffCommand(app *App) *cobra.Command {
	var options events.ReplayOptions
	cmd := &cobra.Command{
		Use: "diff [PLACEMENT] --from SEQ|TIME|AGE", GroupID: groupInspect, Args: cobra.MaximumNArgs(1), ValidArgsFunction: app.CompletePlacements,
		Annotations: map[string]string{comparing: ""},
		Short:       "Show what changed in the fleet between two moments",
		Long: `Show what changed in the fleet between two moments: the hub's objects, and
what was released to each cluster. Secret values are masked.

It exits with 0 for no change, 1 for changes and 2 for a failure.`,
		Example: `  pennant diff --from 2h
  pennant diff web --from 1042 --to 1100`,
	}
	format, log := AddFormat(cmd), addHistory(app, cmd)
	cmd.Flags().Var((*moment)(&options.From), "from", "the earlier moment")
	cmd.Flags().Var((*moment)(&options.To), "to", "the later moment (default now)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		defer log.close()
		options.Namespace = app.Namespace
		if len(args) > 0 {
			options.Placement = app.Placement(args[0])
		}
		diff, err := slowly(app, func() (*audit.Diff, error) { return log.diff(cmd.Context(), options) })
		if err == nil {
			err = app.Print(*format, diff, func() { app.printPastChanges(diff) })
		}
		switch {
		case err != nil:
			return app.suggestNamespace(err)
		case len(diff.Objects)+len(diff.Placements) > 0:
			return &ExitError{Code: 1}
		}
		return nil
	}
	return cmd
}

func (h *history) diff(ctx context.Context, options events.ReplayOptions) (*audit.Diff, error) {
	if options.From.IsZero() {
		return nil, errors.New("say with --from which moment to compare with")
	}
	if h.path != "" {
		if err := h.open(); err != nil {
			return nil, err
		}
		return h.past.Diff(ctx, options)
	}
	hub, err := h.app.Hub()
	if err != nil {
		return nil, err
	}
	return audit.AskDiff.Ask(ctx, hub, options)
}

func (a *App) printPastChanges(diff *audit.Diff) {
	if len(diff.Objects)+len(diff.Placements) == 0 {
		a.Printf("nothing changed from event %d to event %d\n", diff.From, diff.To)
		return
	}
	a.Printf("from event %d to event %d:\n", diff.From, diff.To)
	for _, object := range diff.Objects {
		a.Printf("  %s %s\n", Plain(string(object.Key), ""), object.Action)
	}
	for _, p := range diff.Placements {
		printPlacementChange(a.Printf, p)
	}
}
