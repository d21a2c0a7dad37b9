package cli

import (
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

func init() { register(keysCommand, natsConfigCommand) }

func keysCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use: "keys DIR", GroupID: groupOperate, Args: cobra.ExactArgs(1),
		Short: "Make the keys for a hub of several processes",
		Long: `Make a hub's keys in DIR, unless it has some. A hub with an embedded bus makes
its own; the Helm chart and a hub on an external NATS are given them.`,
		Example: `  pennant keys ./keys`,
		RunE: func(_ *cobra.Command, args []string) error {
			if _, err := pki.Open(args[0]); err != nil {
				return err
			}
			app.Printf("the keys are in %s; keep a copy somewhere safe\n", filepath.Join(args[0], pki.FileName))
			return nil
		},
	}
}

func natsConfigCommand(app *App) *cobra.Command {
	var (
		node       bus.Node
		keys, out  string
		checkStore bool
	)
	cmd := &cobra.Command{
		Use: "nats-config --keys DIR --out DIR", GroupID: groupOperate, Args: cobra.NoArgs,
		Short: "Write the configuration of an external NATS server",
		Long: `Write nats.conf and the certificates for the NATS servers of a hub. The same
files serve every server of a cluster: give each its own nats-server --name.`,
		Example: `  pennant nats-config --keys ./keys --out /etc/nats --route nats-1:6222 --route nats-2:6222 --route nats-3:6222
  nats-server --config /etc/nats/nats.conf --name nats-1`,
		RunE: func(*cobra.Command, []string) error {
			if checkStore {
				if err := hub.CheckWritable("the store", node.StoreDir); err != nil {
					return err
				}
			}
			if err := writeNATSConfig(node, keys, out); err != nil {
				return err
			}
			app.Printf("wrote %s and its certificates\n", filepath.Join(out, "nats.conf"))
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&keys, "keys", "", "the folder of the hub's keys")
	flags.StringVar(&out, "out", "", "the folder to write to")
	flags.StringVar(&node.ConfigDir, "config-dir", "", "where the server will find that folder (default: where it is now)")
	flags.StringVar(&node.StoreDir, "store", "/data", "where the server keeps the log")
	flags.BoolVar(&checkStore, "check-store", false, "fail unless this user can write to --store")
	flags.StringVar(&node.Listen, "listen", "0.0.0.0:4222", "the HOST:PORT for hub processes, agents and users")
	flags.StringVar(&node.WebSocketListen, "websocket-listen", "", "a HOST:PORT at which the server also takes WebSocket")
	flags.StringVar(&node.ClusterListen, "cluster-listen", "0.0.0.0:6222", "the HOST:PORT for the other servers, if there are routes")
	flags.StringSliceVar(&node.Routes, "route", nil, "the cluster HOST:PORT of a server; name all, three or more")
	flags.StringSliceVar(&node.Hosts, "host", nil, "a further name or address by which clients reach the servers")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("keys"), cmd.MarkFlagRequired("out")))
	return cmd
}

func writeNATSConfig(node bus.Node, keysDir, out string) error {
	keys, err := pki.Load(keysDir)
	if err != nil {
		return err
	}
	switch len(node.Routes) {
	case 0:
		node.ClusterListen = ""
	case 1, 2:
		return errors.New("the log has three copies, so a cluster needs a --route for each of three or more servers")
	}
	if node.ConfigDir == "" {
		if node.ConfigDir, err = filepath.Abs(out); err != nil {
			return err
		}
	}
	files, err := node.Files(keys)
	if err != nil {
		return err
	}
	if err := hub.CheckWritable("the folder", out); err != nil {
		return err
	}
	for name, data := range files {
		if err := pki.WriteFile(filepath.Join(out, name), data); err != nil {
			return err
		}
	}
	return nil
}
