package cli

import (
	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/console"
)

func init() { register(consoleCommand) }

func consoleCommand(app *App) *cobra.Command {
	var options console.Options
	cmd := &cobra.Command{
		Use: "console", GroupID: groupInspect, Args: cobra.NoArgs,
		Short: "See the fleet in a browser",
		Long: `See the fleet in a browser, with the credentials of your kubeconfig.

It prints a link that works once, and serves the browser that opened it until
you press Ctrl-C. It listens on loopback only.`,
		Example: "  pennant console\n  pennant console -n shop --listen 127.0.0.1:8080",
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := app.Config()
			if err != nil {
				return err
			}
			options.Namespace = app.Namespace
			server, err := console.Start(cmd.Context(), config, options)
			if err != nil {
				return err
			}
			app.Progress("Open this link, which works once. Ctrl-C stops the console.")
			app.Printf("%s\n", server.Link)
			return server.Wait()
		},
	}
	cmd.Flags().StringVar(&options.Listen, "listen", "", "a loopback `HOST:PORT` (default 127.0.0.1 and a free port)")
	return cmd
}
