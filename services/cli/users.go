package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/api/access"
	"github.com/pennant-fleet/pennant/services/api/users"
)

func init() { register(usersCommand, revokeCommand, renewCommand) }

func usersCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "users", GroupID: groupOperate, Args: cobra.NoArgs,
		Short: "List who holds a certificate, and who is revoked",
		Long: `List the users' valid certificates, and the users who are revoked.

A certificate from v0.1.0, or one signed with --keys, is listed from its first use.`,
		Example: `  pennant users
  pennant users -o json`,
	}
	format := AddFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		holders, err := askHub(cmd.Context(), app, users.List, struct{}{})
		if err != nil {
			return err
		}
		if !holders.Recorded {
			app.Progress("note: no certificate is on record until `pennant version raise-level 2`")
		}
		return app.Print(*format, holders, func() { app.Table(holderRows(holders.Users)) })
	}
	return cmd
}

func holderRows(holders []users.Holder) [][]string {
	rows := [][]string{{"USER", "GROUPS", "CA", "EXPIRES", "RECORD"}}
	for _, holder := range holders {
		if r := holder.Revoked; r != nil {
			record := fmt.Sprintf("revoked %s by %s: %s", r.Time.Format(time.RFC3339), r.By, r.Reason)
			rows = append(rows, []string{holder.User, "-", "-", "-", strings.TrimSuffix(record, ": ")})
		}
		for _, c := range holder.Certificates {
			record := fmt.Sprintf("issued %s by %s", c.Since.Format(time.RFC3339), cmp.Or(c.By, "the hub"))
			if c.Seen {
				record = "first used " + c.Since.Format(time.RFC3339)
			}
			rows = append(rows, []string{holder.User, cmp.Or(strings.Join(c.Groups, ","), "-"), c.CA, c.Expires.Format(time.DateOnly), record})
		}
	}
	return rows
}

func revokeCommand(app *App) *cobra.Command {
	var (
		reason string
		undo   bool
	)
	cmd := &cobra.Command{
		Use: "revoke USER", GroupID: groupOperate, Args: cobra.ExactArgs(1),
		Short: "End a user's access at once",
		Long: `End a user's access with any certificate or token, on every replica. Their watches
and connections are closed, and their bundles take no new content.

` + "`pennant user`" + ` gives the name access again, with a new certificate. You cannot
revoke yourself, nor the last administrator.`,
		Example: `  pennant revoke alice --reason left
  pennant revoke oidc:bob
  pennant revoke oidc:bob --undo`,
		RunE: func(cmd *cobra.Command, args []string) error {
			hub, err := app.Hub()
			if err != nil {
				return err
			}
			if undo {
				if _, err = users.Readmit.Send(cmd.Context(), hub, events.UserReadmitted{User: args[0]}); err == nil {
					app.Printf("%s may log in again\n", args[0])
				}
				return err
			}
			revoked, err := users.Revoke.Ask(cmd.Context(), hub, events.UserRevoked{User: args[0], Reason: reason})
			if err != nil {
				return err
			}
			app.Printf("revoked %s, with %s on record\n", args[0], prose.Count(revoked.Certificates, "certificate"))
			if revoked.Certificates == 0 && !strings.HasPrefix(args[0], access.OIDCPrefix) {
				app.Progress("note: check the name with `pennant users`; a user of OpenID Connect is oidc:%s", args[0])
			}
			if len(revoked.Issued) > 0 {
				app.Progress("warning: %s issued certificates that still count, to %s", args[0], strings.Join(revoked.Issued, ", "))
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&reason, "reason", "", "why, for the log")
	cmd.Flags().BoolVar(&undo, "undo", false, "let a user of OpenID Connect log in again")
	cmd.MarkFlagsMutuallyExclusive("reason", "undo")
	return cmd
}

func renewCommand(app *App) *cobra.Command {
	return &cobra.Command{
		Use: "renew", GroupID: groupOperate, Args: cobra.NoArgs,
		Short: "Bring your kubeconfig up to date with the hub's CA",
		Long: `Write the hub's present CAs into your kubeconfig, and exchange a certificate from
a CA that is being replaced. The new one has the same key, groups and expiry.

Run it once a rotation of the hub's CA has started, and again after it has ended,
to stop trusting the old CA.`,
		Example: `  pennant renew --kubeconfig alice.kubeconfig`,
		RunE:    func(cmd *cobra.Command, _ []string) error { return app.renew(cmd.Context()) },
	}
}

func (a *App) renew(ctx context.Context) error {
	hub, err := a.Hub()
	if err != nil {
		return err
	}
	renewed, err := users.Renew.Ask(ctx, hub, struct{}{})
	if err != nil {
		return err
	}
	loader := a.Loader()
	kubeconfig, err := loader.RawConfig()
	if err != nil {
		return err
	}
	current := kubeconfig.Contexts[cmp.Or(a.context, kubeconfig.CurrentContext)]
	if current == nil {
		return fmt.Errorf("no kubeconfig has a context for %s", a.server)
	}
	cluster, user := kubeconfig.Clusters[current.Cluster], kubeconfig.AuthInfos[current.AuthInfo]
	if cluster.CertificateAuthority != "" || len(cluster.CertificateAuthorityData) > 0 {
		cluster.CertificateAuthority, cluster.CertificateAuthorityData = "", []byte(renewed.CA)
	}
	what := "the hub's present CAs"
	if renewed.Certificate != "" {
		user.ClientCertificate, user.ClientCertificateData = "", []byte(renewed.Certificate)
		what += " and a new certificate"
	}
	if err := clientcmd.ModifyConfig(loader.ConfigAccess(), kubeconfig, false); err != nil {
		return fmt.Errorf("write the kubeconfig: %w", err)
	}
	a.Printf("%s has %s\n", cluster.LocationOfOrigin, what)
	return nil
}
