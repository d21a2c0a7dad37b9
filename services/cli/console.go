package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/console"
)

func init() { register(consoleCommand) }

func consoleCommand(app *App) *cobra.Command {
	var (
		options console.Options
		all     bool
	)
	cmd := &cobra.Command{
		Use: "console", GroupID: groupInspect, Args: cobra.NoArgs,
		Short: "See the fleet in a browser",
		Long: `See the fleet in a browser, with the credentials of your kubeconfig.

It prints a link, and serves the first browser that opens it until you press
Ctrl-C. It listens on loopback only. It keeps to the namespace that -n or the
kubeconfig's context names, unless you pass -A.`,
		Example: "  pennant console\n  pennant console -n shop --listen 127.0.0.1:8080",
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := app.Config()
			if err != nil {
				return err
			}
			if all && app.Namespace != "" {
				return errors.New("give -n or -A, but not both")
			}
			if !all {
				options.Namespace = cmp.Or(app.Namespace, app.contextNamespace())
			}
			server, err := console.Start(cmd.Context(), config, options)
			if err != nil {
				return err
			}
			app.Progress("Open this link, which admits one browser. Ctrl-C stops the console.")
			app.Printf("%s\n", server.Link)
			return server.Wait()
		},
	}
	cmd.Flags().StringVar(&options.Listen, "listen", "", "a loopback `HOST:PORT` (default 127.0.0.1 and a free port)")
	cmd.Flags().BoolVarP(&all, "all-namespaces", "A", false, "show the whole fleet, whatever namespace the kubeconfig names")
	return cmd
}

// contextNamespace returns the namespace that the kubeconfig's context names, if it names one.
func (a *App) contextNamespace() string {
	config, _ := a.Loader().RawConfig() // The caller has loaded it already.
	if context := config.Contexts[cmp.Or(a.context, config.CurrentContext)]; context != nil {
		return context.Namespace
	}
	return ""
}
