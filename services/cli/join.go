package cli

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/members/join"
)

func init() { register(joinCommand) }

func joinCommand(app *App) *cobra.Command {
	var (
		options join.Options
		labels  []string
		out     string
	)
	cmd := &cobra.Command{
		Use: "join NAME --out FILE", GroupID: groupRun, Args: cobra.ExactArgs(1),
		Short: "Register a cluster and write the file that its agent needs",
		Long: `Register a MemberCluster, unless it exists, and write a join file for its agent.

The file holds a token that one agent can use once. An agent that uses it takes
the place of the cluster's earlier agent.`,
		Example: `  pennant join east --label env=prod --label region=eu --out east.join
  pennant-agent --join east.join --kubeconfig east.kubeconfig`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if options.Labels, err = parseLabels(labels); err != nil {
				return err
			}
			options.Name = args[0]
			if options.Lifetime <= 0 {
				return errors.New("--ttl must be more than 0s")
			}
			config, err := app.Config()
			if err != nil {
				return err
			}
			if err := checkOut(out, nil); err != nil {
				return err
			}
			file, err := join.Register(cmd.Context(), config, options)
			if err != nil {
				return err
			}
			if err := app.writeSecretFile(out, file.Encode()); err != nil {
				return err
			}
			app.adviseInstall(file, out)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&labels, "label", "l", nil, "a label for the cluster, as KEY=VALUE; may be repeated")
	flags.StringVar(&out, "out", "", "the join file to write, or - for standard output")
	flags.DurationVar(&options.Lifetime, "ttl", join.DefaultLifetime, "how long the token can be used")
	flags.StringSliceVar(&options.URLs, "bus-url", nil, "where the agent reaches the bus, if not where the hub says: tls://HOST:PORT or wss://HOST:PORT")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

func parseLabels(pairs []string) (map[string]string, error) {
	labels := map[string]string{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return nil, fmt.Errorf("--label %q is not KEY=VALUE", pair)
		}
		labels[key] = value
	}
	return labels, nil
}

func (a *App) adviseInstall(file *wire.JoinFile, path string) {
	say := a.Printf
	if path == "-" {
		say = func(format string, args ...any) { a.Progress(strings.TrimSuffix(format, "\n"), args...) }
		path = "FILE"
	}
	say("%s is registered. Its join token works once, until %s.\n", file.Cluster, file.Expires.Format(time.RFC3339))
	say("Install the agent, with kubectl's context set to that cluster:\n\n")
	// To Helm a comma separates values.
	say("  helm upgrade --install pennant-agent deploy/charts/pennant-agent --namespace %s --create-namespace --set-file %s\n\n", wire.AgentNamespace,
		shellWord("join="+strings.NewReplacer(`\`, `\\`, ",", `\,`).Replace(path)))
	say("Or run it outside the cluster:\n\n  pennant-agent --join %s --kubeconfig MEMBER_KUBECONFIG\n", shellWord(path))
	if u, err := url.Parse(file.URLs[0]); err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()) {
		a.Progress("note: only this machine reaches the bus at %s; for others, start the hub with --bus-listen", file.URLs[0])
	}
}

var plainWord = regexp.MustCompile(`^[\w./=@:+-]+$`)

// shellWord quotes text for a command that is printed to be pasted.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
