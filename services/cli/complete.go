package cli

import (
	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/api/queries"
)

// CompletePlacements offers the hub's placement names to the shell.
func (a *App) CompletePlacements(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.complete(cmd, queries.NamesRequest{Namespace: a.Namespace})
}

// CompleteClusters offers the hub's cluster names to the shell.
func (a *App) CompleteClusters(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
	return a.complete(cmd, queries.NamesRequest{Clusters: true})
}

func (a *App) complete(cmd *cobra.Command, req queries.NamesRequest) ([]string, cobra.ShellCompDirective) {
	names, err := askHub(cmd.Context(), a, queries.Names, req)
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
