package cli

import (
	"context"
	"crypto/x509"
	"encoding/pem"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/doctor"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

func init() { register(doctorCommand) }

// doctorTimeout bounds each of doctor's questions.
const doctorTimeout = 20 * time.Second

func doctorCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor", GroupID: groupOperate, Args: cobra.NoArgs,
		Short: "Check a hub and its members",
		Long: `Check that the hub and its bus can be reached, and look for certificates near
their expiry, a log without quorum or room, lagging services, clusters in
trouble and version skew.

The exit code is 1 if a check failed, and 0 if there are only warnings.`,
		Example: `  pennant doctor
  pennant doctor -o json`,
	}
	format := AddFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		config, err := app.Config()
		if err != nil {
			return err
		}
		findings := app.examine(cmd.Context(), config)
		err = app.Print(*format, findings, func() {
			rows := [][]string{{"CHECK", "RESULT", "DETAIL"}}
			for _, f := range findings {
				rows = append(rows, []string{f.Check, string(f.Level), f.Message})
			}
			app.Table(rows)
		})
		if err == nil && slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Level == doctor.Failure }) {
			return &ExitError{Code: 1}
		}
		return err
	}
	return cmd
}

func (a *App) examine(ctx context.Context, config *rest.Config) (findings doctor.Findings) {
	ofHub, err := askHealth(ctx, config)
	if err != nil {
		findings.Add("api", doctor.Failure, "%v", a.advise(err))
	} else {
		findings.Add("api", doctor.OK, "%s answers", config.Host)
		dialling, cancel := context.WithTimeout(ctx, doctorTimeout)
		defer cancel()
		if conn, err := events.Dial(dialling, config); err != nil {
			findings.Add("bus", doctor.Failure, "%v; check the hub's --bus-listen, --bus-url and --host", err)
		} else {
			findings.Add("bus", doctor.OK, "%s answers", conn.ConnectedUrlRedacted())
			conn.Close()
		}
	}
	if certificate := clientCertificate(config); certificate != nil {
		findings.AddExpiry("your certificate", certificate.NotAfter, time.Now(), "make a new one with `pennant user`")
	}
	return append(findings, ofHub...)
}

func askHealth(ctx context.Context, config *rest.Config) (doctor.Findings, error) {
	hub, err := rpc.NewClient(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, doctorTimeout)
	defer cancel()
	return doctor.Examine.Ask(ctx, hub, struct{}{})
}

// clientCertificate returns nil for a kubeconfig that has other credentials.
func clientCertificate(config *rest.Config) *x509.Certificate {
	config = rest.CopyConfig(config)
	if rest.LoadTLSFiles(config) != nil {
		return nil
	}
	block, _ := pem.Decode(config.CertData)
	if block == nil {
		return nil
	}
	certificate, _ := x509.ParseCertificate(block.Bytes) // the api check reports one that is unreadable
	return certificate
}
