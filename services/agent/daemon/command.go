package daemon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pennant-fleet/pennant/services/agent"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

type flags struct {
	options Options

	join, kubeconfig, context, healthListen string
}

// Command returns the command line of pennant-agent.
func Command() *cobra.Command {
	var f flags
	cmd := &cobra.Command{
		Use: "pennant-agent --join FILE", Args: cobra.NoArgs, Version: version.Release,
		Short: "Keep one member cluster as its hub says",
		Long: `Keep one member cluster as its hub says.

The agent only dials out, and keeps its key and its state in the cluster. Once it
has joined, it starts without the join file and without the hub.`,
		Example: `  pennant join east --out east.join
  pennant-agent --join east.join --kubeconfig east.kubeconfig`,
		SilenceUsage: true, SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd.Context()) },
	}
	set := cmd.Flags()
	set.StringVar(&f.join, "join", "", "the file that 'pennant join' wrote")
	set.StringVar(&f.kubeconfig, "kubeconfig", "", "the member's kubeconfig (default $KUBECONFIG, ~/.kube/config, then the pod's own account)")
	set.StringVar(&f.context, "context", "", "the kubeconfig context to use")
	set.StringVar(&f.options.Namespace, "namespace", agent.DefaultNamespace, "the member's namespace in which the agent keeps its state")
	set.BoolVar(&f.options.ReportNamespaces, "report-namespaces", false, "tell the hub the member's namespaces, so that a ResourcePlacement skips it if its own is missing")
	set.BoolVar(&f.options.RefuseReads, "refuse-reads", false, "do not let users read this cluster's objects, events and logs through the hub")
	set.StringVar(&f.healthListen, "health-listen", "", "serve /healthz and /readyz at this HOST:PORT (default: open no port)")
	set.StringVar(&f.options.Upgrade.Command, "upgrade-command", "", "the program that upgrades this cluster, run as PROGRAM control-plane|nodes|agent VERSION")
	set.StringVar(&f.options.Upgrade.Dir, "upgrade-dir", "", "the folder for that program's lock and output (default: pennant in the user's cache folder)")
	set.StringSliceVar(&f.options.Upgrade.ClusterAPI, "upgrade-cluster-api", nil, "the namespaces whose Cluster API Clusters this agent may upgrade")
	return cmd
}

func (f flags) run(ctx context.Context) (err error) {
	options := f.options
	var missing error
	if f.join != "" {
		// An agent that has joined needs the file no more.
		options.Join, missing = os.ReadFile(f.join)
		if missing != nil && !errors.Is(missing, fs.ErrNotExist) {
			return fmt.Errorf("read the join file: %w", missing)
		}
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = f.kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: f.context})
	if options.Config, err = loader.ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return errors.New("no kubeconfig found: pass the member's with --kubeconfig, or run the agent in a pod")
	} else if err != nil {
		return fmt.Errorf("read the kubeconfig: %w", err)
	}
	bypassProxyInCluster(options.Config)
	if f.healthListen != "" {
		probes, err := serveProbes(f.healthListen)
		if err != nil {
			return err
		}
		defer probes.stop()
		options.Started = probes.link.Store
	}
	if err = Run(ctx, options); errors.Is(err, link.ErrNotJoined) && missing != nil {
		return fmt.Errorf("read the join file: %w", missing)
	}
	return err
}

// bypassProxyInCluster keeps a pod's HTTPS_PROXY, which is there for the hub,
// from being used for the pod's own API server.
func bypassProxyInCluster(config *rest.Config) {
	own := "https://" + net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	if config.Host == own && config.Proxy == nil {
		config.Proxy = http.ProxyURL(nil)
	}
}
