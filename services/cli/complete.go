package cli

import (
	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/internal/engine/query"
)

// CompletePlacements offers the hub's placement names to the shell.
func (a *App) CompletePlacements(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.complete(cmd, query.NamesRequest{Namespace: a.Namespace})
}

// CompleteClusters offers the hub's cluster names to the shell.
func (a *App) CompleteClusters(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.complete(cmd, query.NamesRequest{Clusters: true})
}

func (a *App) complete(cmd *cobra.Command, req query.NamesRequest) ([]string, cobra.ShellCompDirective) {
	names, err := askHub(cmd.Context(), a, query.Names, req)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
