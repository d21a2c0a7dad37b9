package cli

import (
	"context"
	"crypto/x509"
	"time"

	"github.com/spf13/cobra"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/pennant-fleet/pennant/services/api/users"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

func init() { register(userCommand) }

type userOptions struct {
	request           users.UserRequest
	out, keys, server string
}

func userCommand(app *App) *cobra.Command {
	var o userOptions
	cmd := &cobra.Command{
		Use: "user NAME --out FILE", GroupID: groupOperate, Args: cobra.ExactArgs(1),
		Short: "Write a kubeconfig with a certificate for a user",
		Long: `Write a kubeconfig with a new key and a certificate for a user.

The user may do what the hub's policy grants to the name and the groups. You
need the right to impersonate both, or else the hub's keys folder.
` + "`pennant users` lists who holds a certificate, and `pennant revoke` ends their access.",
		Example: `  pennant user alice --group shop --out alice.kubeconfig
  pennant user admin --group system:masters --keys ./hub/keys --server https://hub.example.com:6443 --out admin.kubeconfig`,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.request.Name = args[0]
			// pki.Kubeconfig calls the hub "pennant".
			sameUser := func(old *clientcmdapi.Config) bool {
				return old.Clusters["pennant"] != nil && old.AuthInfos[args[0]] != nil
			}
			if err := checkOut(o.out, sameUser); err != nil {
				return err
			}
			kubeconfig, err := o.kubeconfig(cmd.Context(), app)
			if err == nil {
				err = app.writeSecretFile(o.out, kubeconfig)
			}
			if err == nil && o.out != "-" {
				app.Printf("wrote %s for %s, valid until %s\n", o.out, args[0], time.Now().Add(o.request.Lifetime).UTC().Format(time.RFC3339))
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&o.request.Groups, "group", nil, "a group of the user's; may be repeated")
	flags.DurationVar(&o.request.Lifetime, "ttl", 90*24*time.Hour, "how long the certificate lasts")
	flags.StringVar(&o.out, "out", "", "the kubeconfig to write, or - for standard output")
	flags.StringVar(&o.keys, "keys", "", "sign with the keys in this folder, and do not ask the hub")
	flags.StringVar(&o.server, "server", "", "the hub's URL in the new kubeconfig (default: that of your own)")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
	return cmd
}

func (o userOptions) kubeconfig(ctx context.Context, app *App) ([]byte, error) {
	if o.server == "" {
		config, err := app.Config()
		if err != nil {
			return nil, err
		}
		o.server = config.Host
	}
	key, keyPEM, err := pki.NewKey()
	if err != nil {
		return nil, err
	}
	if o.request.PublicKey, err = x509.MarshalPKIXPublicKey(key.Public()); err != nil {
		return nil, err
	}
	issued, err := o.issue(ctx, app)
	if err != nil {
		return nil, err
	}
	return pki.Kubeconfig(o.server, []byte(issued.CA), o.request.Name, pki.Pair{Cert: []byte(issued.Certificate), Key: keyPEM})
}

func (o userOptions) issue(ctx context.Context, app *App) (issued users.UserCertificate, err error) {
	if o.keys != "" {
		keys, err := pki.Load(o.keys)
		if err != nil {
			return issued, err
		}
		return o.request.Sign(keys)
	}
	hub, err := app.Hub()
	if err != nil {
		return issued, err
	}
	return users.IssueCertificate.Ask(ctx, hub, o.request)
}
