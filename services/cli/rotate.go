package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/services/hub/rotation"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

func init() { register(rotateCommand) }

// lagNames is how many clusters, users or processes a line names. `rotate status -o json` has all.
const lagNames = 50

func rotateCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "rotate", GroupID: groupOperate,
		Short: "Replace the keys of a running hub",
		Long: `Replace keys in three steps: start, switch and retire. Each waits until the hub has
caught up with the step before, and then rewrites keys.pem in the folder that you
name. Hub processes read that file as they run; external NATS servers need a new
configuration and a restart. A step that has been taken is not taken twice.`,
		Example: `  pennant rotate start --keys ./hub/keys
  pennant rotate switch --keys ./hub/keys
  pennant rotate retire --keys ./hub/keys`,
	}
	start := rotateStep(app, pki.Started, &cobra.Command{
		Use: "start [KEY...] --keys DIR", Args: cobra.OnlyValidArgs, ValidArgs: kindNames(pki.Kinds),
		Short: "Make new keys, which the hub accepts and does not use yet",
		Long: `Make new keys, which the hub accepts and does not use yet. Name any of hub-ca,
member-ca, bus and secret-values; the default is all four.`,
		Example: `  pennant rotate start --keys ./hub/keys
  pennant rotate start secret-values --keys ./hub/keys`,
	})
	cmd.AddCommand(start, rotateStep(app, pki.Switched, &cobra.Command{
		Use: "switch --keys DIR", Args: cobra.NoArgs,
		Short:   "Use the new keys, and go on accepting the old",
		Example: `  pennant rotate switch --keys ./hub/keys`,
	}), rotateStep(app, pki.Settled, &cobra.Command{
		Use: "retire --keys DIR", Args: cobra.NoArgs,
		Short:   "Stop accepting the old keys",
		Example: `  pennant rotate retire --keys ./hub/keys`,
	}), rotateStatusCommand(app))
	return cmd
}

func kindNames(kinds []pki.Kind) (names []string) {
	for _, kind := range kinds {
		names = append(names, string(kind))
	}
	return names
}

// rotator takes one step of a rotation.
type rotator struct {
	*App
	hub     *rpc.Client
	keys    *pki.Keys
	dir     string
	timeout time.Duration
	force   bool
}

func rotateStep(app *App, to pki.Stage, cmd *cobra.Command) *cobra.Command {
	r := &rotator{App: app}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if r.keys, err = pki.Load(r.dir); err != nil {
			return err
		}
		if r.hub, err = app.Hub(); err != nil {
			return err
		}
		kinds := slices.DeleteFunc(slices.Clone(pki.Kinds), func(kind pki.Kind) bool { return len(args) > 0 && !slices.Contains(args, string(kind)) })
		return r.step(cmd.Context(), to, kinds)
	}
	cmd.Flags().StringVar(&r.dir, "keys", "", "the folder of the hub's keys")
	cmd.Flags().DurationVar(&r.timeout, "timeout", 5*time.Minute, "how long to wait for the step before")
	cmd.Flags().BoolVar(&r.force, "force", false, "leave behind the clusters, users and NATS servers that have not caught up")
	cobra.CheckErr(cmd.MarkFlagRequired("keys"))
	return cmd
}

var stageBefore = map[pki.Stage]pki.Stage{pki.Started: pki.Settled, pki.Switched: pki.Started, pki.Settled: pki.Switched}

func (r *rotator) step(ctx context.Context, to pki.Stage, kinds []pki.Kind) error {
	keys := r.keys.Ring()
	repeated := keys.Stage() == to && keys.Step > 0 && (to != pki.Started || slices.Equal(kinds, keys.Rotating()))
	switch {
	case repeated:
		r.Progress("note: this step has been taken")
	case keys.Stage() == stageBefore[to]:
		err := r.checkOwnAccess()
		if err == nil {
			err = r.await(ctx)
		}
		if err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
		if err := r.keys.Advance(kinds...); err != nil {
			return err
		}
		r.Progress("wrote step %d to %s in %s; keep a copy somewhere safe", keys.Step+1, pki.FileName, r.dir)
	case keys.Stage() == pki.Settled:
		return errors.New("no rotation is under way: begin with `pennant rotate start`")
	default:
		return fmt.Errorf("a rotation of %s has %s: go on with `%s`", strings.Join(kindNames(keys.Rotating()), ", "), keys.Stage(), rotation.Status{Stage: keys.Stage()}.Next())
	}
	status, err := r.ask(ctx)
	if err == nil {
		r.printRotation(status)
	}
	return err
}

// checkOwnAccess keeps the operator from shutting themselves out half way.
func (r *rotator) checkOwnAccess() error {
	keys := r.keys.Ring()
	config, err := r.Config()
	if err == nil {
		err = rest.LoadTLSFiles(config)
	}
	if err != nil || !slices.Contains(keys.Rotating(), pki.HubCA) {
		return err
	}
	ca, own := keys.Newest(pki.HubCA).ID, clientCertificate(config)
	if len(config.CAData) > 0 && !slices.Contains(pki.IDsIn(config.CAData), ca) || own != nil && pki.IssuerID(own) != ca {
		return fmt.Errorf("your own kubeconfig is from the old CA: make a new one with `pennant user NAME --group system:masters --keys %s --out FILE`", r.dir)
	}
	return nil
}

// ask returns the hub's status. If the hub lacks the folder's keys, that is its one lag.
func (r *rotator) ask(ctx context.Context) (rotation.Status, error) {
	keys := r.keys.Ring()
	status, err := rotation.Ask.Ask(ctx, r.hub, struct{}{})
	switch {
	case err != nil:
		return status, err
	case status.Origin != keys.Origin:
		return status, fmt.Errorf("%s holds the keys of another hub than %s", r.dir, r.server)
	case status.Step > keys.Step || status.Step == keys.Step && status.Stamp != keys.Stamp(pki.Kinds...):
		return status, fmt.Errorf("the hub has other keys than %s, from step %d: use the folder in which that step was taken", r.dir, status.Step)
	case status.Level < rotation.Level:
		return status, fmt.Errorf("v0.1.0 cannot read rotated keys: first run `pennant version raise-level %d`", rotation.Level)
	case status.Step < keys.Step:
		status.Stage, status.Lags = keys.Stage(), []rotation.Lag{{
			What: fmt.Sprintf("the hub has not read step %d", keys.Step), Weight: rotation.Blocks,
			Remedy: "give it the new " + pki.FileName + "; with the chart, that is `helm upgrade --reuse-values --set-file keys=...`",
		}}
	}
	return status, nil
}

// await returns once nothing holds up the next step.
func (r *rotator) await(ctx context.Context) error {
	deadline, said := time.Now().Add(r.timeout), map[string]bool{}
	for {
		status, err := r.ask(ctx)
		if err != nil && !apierrors.IsServiceUnavailable(err) {
			return err
		}
		holding, forcible := err != nil, err == nil
		for _, lag := range status.Lags {
			forcible = forcible && lag.Weight != rotation.Blocks
			line := "leaving behind: " + lag.Describe(lagNames)
			if lag.Weight == rotation.Blocks || lag.Weight == rotation.LeftBehind && !r.force {
				holding, line = true, "waiting: "+lag.Describe(lagNames)
			}
			if lag.Weight != rotation.Harmless && !said[line] {
				said[line] = true
				r.Progress("%s", line)
			}
		}
		switch late := time.Now().After(deadline); {
		case !holding:
			return nil
		case late && forcible:
			return errors.New("some have not caught up; run the command again, with --force to leave them behind")
		case late:
			return errors.Join(errors.New("the hub has not caught up; run the command again"), err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func rotateStatusCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Args: cobra.NoArgs,
		Short:   "Show the hub's keys, and what a rotation is waiting for",
		Example: `  pennant rotate status`,
	}
	format := AddFormat(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		hub, err := app.Hub()
		if err != nil {
			return err
		}
		status, err := rotation.Ask.Ask(cmd.Context(), hub, struct{}{})
		if err != nil {
			return err
		}
		return app.Print(*format, status, func() { app.printRotation(status) })
	}
	return cmd
}

func (a *App) printRotation(status rotation.Status) {
	rows := [][]string{{"KEY", "ID", "MADE", "STATE"}}
	for _, key := range status.Keys {
		rows = append(rows, []string{string(key.Kind), key.ID, key.Made.Format(time.RFC3339), key.State()})
	}
	a.Table(rows)
	for _, lag := range status.Lags {
		a.Printf("behind: %s\n", lag.Describe(lagNames))
	}
	if next := status.Next(); next != "" {
		a.Printf("the rotation has %s; next: %s\n", status.Stage, next)
	}
}
