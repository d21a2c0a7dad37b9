package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/api/plan"
)

func init() { register(newPlan) }

func newPlan(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "plan -f FILE|DIR|- | -k DIR", GroupID: groupChange, Args: cobra.NoArgs, Annotations: map[string]string{comparing: ""},
		Short: "Show what an apply would do on which clusters, and change nothing",
		Long: `Show what an apply would do: the clusters gained and lost, the rendered diff
for each variant, and every deletion. Secret values are masked.

It exits with 0 for no change, 1 for changes and 2 for a failure.`,
		Example: "  pennant plan -f app/\n  pennant plan -k overlays/prod --bundle shop\n  pennant plan -f app/ --delete -o json",
	}
	files, format := addFileFlags(cmd), AddFormat(cmd)
	files.addPruning(cmd)
	deleting := cmd.Flags().Bool("delete", false, "plan to delete the objects")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		result, err := app.plan(cmd.Context(), files, *deleting)
		if err == nil {
			err = app.Print(*format, result, func() { app.printPlan(result) })
		}
		if err != nil {
			return err
		}
		if !result.Changes() {
			return nil
		}
		app.Progress("\nnothing was changed; to do it: %s", app.commandFor(files, *deleting))
		return &ExitError{Code: 1}
	}
	return cmd
}

func (a *App) plan(ctx context.Context, files *fileFlags, deleting bool) (*plan.Plan, error) {
	in, err := files.read(ctx, a, deleting)
	if err != nil {
		return nil, err
	}
	hub, err := a.Hub()
	if err != nil {
		return nil, err
	}
	stop := a.whileWaiting(func() string { return "planning" })
	result, err := plan.Make.Ask(ctx, hub, plan.Request{Apply: in.apply(), Delete: deleting})
	if stop(); err != nil {
		return nil, err
	}
	return result, in.explain(&result.Answer)
}

func (a *App) printPlan(result *plan.Plan) {
	for _, object := range result.Results {
		if object.Action != events.Unchanged {
			a.Printf("%s %s\n", Plain(string(object.Key), ""), object.Action)
		}
		for _, warning := range object.Warnings {
			a.Progress("warning: %s: %s", object.Key, warning)
		}
	}
	for _, p := range result.Placements {
		a.printPastPlacement(p)
		if slices.ContainsFunc(p.Deletions, func(d plan.Deletion) bool { return !d.Abandoned }) {
			a.Printf("  note: a member only stops managing an object that it adopted, or a Namespace that holds other objects\n")
		}
		for _, failure := range p.Failures {
			a.Printf("  fails on %s: %s\n", firstNames(failure.Clusters), Plain(failure.Message, ""))
		}
		for _, note := range p.Notes {
			a.Printf("  note: %s\n", Plain(note, ""))
		}
	}
	switch {
	case result.Hidden > 0:
		a.Printf("\n%s that you may not read would change too\n", prose.Count(result.Hidden, "placement"))
	case !result.Changes():
		a.Printf("no changes\n")
	case len(result.Placements) == 0:
		a.Printf("\nno cluster would change\n")
	}
}

// commandFor returns the command that carries a plan out.
func (a *App) commandFor(files *fileFlags, deleting bool) string {
	words := []string{"pennant", "apply"}
	if deleting {
		words[1] = "delete"
	}
	for _, flag := range [][2]string{{"--kubeconfig", a.kubeconfig}, {"--context", a.context}, {"-n", a.Namespace}} {
		if flag[1] != "" {
			words = append(words, flag[0], shellWord(flag[1]))
		}
	}
	return strings.Join(append(words, files.words()...), " ")
}
