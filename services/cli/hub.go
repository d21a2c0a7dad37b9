package cli

import (
	"log/slog"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/hub"
)

// hubGCPercent is below Go's 100, since most of a hub's heap is state that stays.
const hubGCPercent = 70

func init() { register(newHubCommand) }

func newHubCommand(app *App) *cobra.Command {
	o := hub.Options{ShutdownGrace: hub.DefaultShutdownGrace}
	cmd := &cobra.Command{
		Use: "hub --data DIR", Short: "Run a hub", GroupID: groupRun, Args: cobra.NoArgs,
		Long: `Run a hub: the log, the Kubernetes API and every service, or some of them.

The first start makes the hub's keys. Each start writes DIR/admin.kubeconfig,
which is all that kubectl and the other commands need.`,
		Example: `  pennant hub --data ./hub
  pennant hub --data /var/lib/pennant --listen :7443 --bus-listen :7422 --host hub.example.com
  pennant hub --data ./api --keys ./keys --nats tls://nats-1:4222,tls://nats-2:4222 --services api,members`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			slog.SetDefault(slog.New(slog.NewTextHandler(app.Err, nil)))
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(hubGCPercent)
			}
			return hub.Run(cmd.Context(), o, func(h *hub.Hub) {
				slog.Info("the hub is ready", "url", h.URL, "kubeconfig", h.Kubeconfig)
			})
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Data, "data", "", "the folder for the log, the keys and admin.kubeconfig")
	flags.StringVar(&o.Keys, "keys", "", "the folder of the hub's keys (default DATA/"+hub.KeysFolder+")")
	flags.StringVar(&o.Listen, "listen", hub.DefaultListen, "the API's HOST:PORT; port 0 picks one and keeps it")
	flags.StringVar(&o.BusListen, "bus-listen", "", "the embedded bus's HOST:PORT (default "+hub.DefaultBusListen+")")
	flags.StringVar(&o.BusWebSocketListen, "bus-websocket-listen", "", "a HOST:PORT at which the embedded bus also takes WebSocket")
	flags.StringSliceVar(&o.BusURLs, "bus-url", nil, "a tls:// or wss:// URL that agents dial, if not where the bus listens")
	flags.StringSliceVar(&o.Hosts, "host", nil, "a further name or address by which clients reach the hub")
	flags.StringVar(&o.NATS, "nats", "", "the URLs of external NATS servers, separated by commas")
	flags.StringSliceVar(&o.Services, "services", nil, "the services to run (default all: "+strings.Join(hub.Services(), ",")+")")
	flags.Var((*age)(&o.CompactBefore), "compact-before", "drop the history older than this, such as 90d, for good (default: keep all)")
	flags.StringVar(&o.KubernetesVersion, "kubernetes-version", "", "the Kubernetes version that the API reports, and Helm renders for (default: the oldest member's)")
	flags.DurationVar(&o.Keep, "keep", 0, "move events older than this from NATS to the archive (default: never)")
	flags.StringVar(&o.Archive, "archive", "", "the archive's folder, which all processes must share (default without --nats: DATA/archive)")
	flags.StringArrayVar(&o.MetricsServers, "metrics-server", nil, "a Prometheus server that metric gates may name, as NAME=URL; may be repeated")
	flags.StringArrayVar(&o.AllowedSources, "allow-source", nil, "a `URL-PREFIX` from which bundles may be fetched; may be repeated (default: none)")
	flags.DurationVar(&o.ShutdownDelay, "shutdown-delay", 0, "once asked to stop, fail /readyz but go on serving for this long, until load balancers have noticed")
	o.OIDC.AddFlags(flags)
	return cmd
}
