package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/api/plan"
)

func init() { register(newPlan) }

func newPlan(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "plan -f FILE|DIR|- | -k DIR", GroupID: groupChange, Args: cobra.NoArgs, Annotations: map[string]string{comparing: ""},
		Short: "Show what an apply would do on which clusters, and change nothing",
		Long: `Show what an apply would do: the clusters gained and lost, every deletion, and
how the objects differ from what each cluster has. One member of each variant
tries the result in a dry run. Secret values are masked.

It exits with 0 for no change and 1 for changes. It exits with 2 for a failure,
also one that the change would meet on a member.`,
		Example: "  pennant plan -f app/\n  pennant plan -k overlays/prod --bundle shop\n  pennant plan -f app/ --delete -o json\n  pennant plan -f app/ -o markdown > comment.md",
	}
	files, format := addFileFlags(cmd), AddFormat(cmd, Markdown)
	files.addPruning(cmd)
	var request plan.Request
	cmd.Flags().BoolVar(&request.Delete, "delete", false, "plan to delete the objects")
	cmd.Flags().BoolVar(&request.HubOnly, "hub-only", false, "ask no member for a dry run")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		result, err := app.plan(cmd.Context(), files, request)
		if err != nil {
			return err
		}
		app.printWarnings(result.Results)
		if *format == Markdown {
			app.Printf("%s", planMarkdown(result))
		} else if err := app.Print(*format, result, func() { app.printPlan(result) }); err != nil {
			return err
		}
		if err := planFailure(result.Summarize()); err != nil || !result.Changes() {
			return err
		}
		if result.Writes() {
			app.Progress("\nto do it: %s", app.commandFor(files, request.Delete))
		}
		return &ExitError{Code: 1}
	}
	return cmd
}

func (a *App) plan(ctx context.Context, files *fileFlags, request plan.Request) (*plan.Plan, error) {
	in, err := files.read(ctx, a, request.Delete)
	if err != nil {
		return nil, err
	}
	hub, err := a.Hub()
	if err != nil {
		return nil, err
	}
	request.Apply = in.apply()
	stop := a.whileWaiting(func() string { return "planning" })
	result, err := plan.Make.Ask(ctx, hub, request)
	stop()
	if err != nil {
		return nil, err
	}
	return result, in.explain(&result.Answer)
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
