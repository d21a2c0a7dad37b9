package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/pennant-fleet/pennant/services/api/pods"
)

func init() { register(kubeconfigCommand) }

func kubeconfigCommand(app *App) *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use: "kubeconfig CLUSTER --out FILE", GroupID: groupOperate, Args: cobra.ExactArgs(1), ValidArgsFunction: app.CompleteClusters,
		Short: "Write a kubeconfig that reads a member cluster through the hub",
		Long: `Write a kubeconfig with which kubectl or k9s reads a member cluster through the hub.

The file holds your own credentials for the hub, so do not pass it on. It gives what
the hub's policy lets you read on that cluster, and never Secrets, writes or exec.
With -n, it has that namespace as its default.`,
		Example: `  pennant kubeconfig east -n shop --out read-east.kubeconfig
  kubectl --kubeconfig read-east.kubeconfig logs deploy/web --follow`,
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster := args[0]
			if err := checkOut(out, readsMember); err != nil {
				return err
			}
			hub, err := app.Hub()
			if err != nil {
				return err
			}
			// A misspelt name or a missing right shows now, and not in kubectl's words later.
			if err := pods.CheckMember(cmd.Context(), hub, cluster); err != nil {
				return err
			}
			kubeconfig, err := app.memberKubeconfig(cluster)
			if err == nil {
				err = app.writeSecretFile(out, kubeconfig)
			}
			if err == nil && out != "-" {
				app.Printf("wrote %s, which reads %s through the hub with your credentials\n", out, cluster)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "the kubeconfig to write, or - for standard output")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

// readsMember reports whether a kubeconfig leads to a member through a hub.
func readsMember(config *clientcmdapi.Config) bool {
	for _, cluster := range config.Clusters {
		if strings.Contains(cluster.Server, pods.MembersPath) {
			return true
		}
	}
	return false
}

// memberKubeconfig returns the context in use, with every file that it names copied in and a member as its server.
func (a *App) memberKubeconfig(cluster string) ([]byte, error) {
	raw, err := a.Loader().RawConfig()
	if err != nil {
		return nil, err
	}
	own := raw.DeepCopy()
	own.CurrentContext = cmp.Or(a.context, own.CurrentContext)
	if err := errors.Join(clientcmdapi.MinifyConfig(own), clientcmdapi.FlattenConfig(own)); err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	context := own.Contexts[own.CurrentContext]
	server := own.Clusters[context.Cluster]
	server.Server = strings.TrimSuffix(server.Server, "/") + pods.MembersPath + url.PathEscape(cluster)
	name := "pennant-" + cluster
	context.Cluster, context.Namespace = name, cmp.Or(a.Namespace, context.Namespace)
	return clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: server}, AuthInfos: own.AuthInfos,
		Contexts: map[string]*clientcmdapi.Context{name: context}, CurrentContext: name,
	})
}
