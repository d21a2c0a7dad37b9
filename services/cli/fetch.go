package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/api/edits"
)

func init() { register(fetchCommand) }

func fetchCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "fetch BUNDLE", GroupID: groupChange, Args: cobra.ExactArgs(1),
		Short: "Fetch a bundle's source now",
		Long: `Fetch a bundle's source now, and say what it holds. BUNDLE is the name of a
ClusterBundle, or NAMESPACE/NAME for a Bundle.

It exits with 1 if the fetch or a rendering fails, or if --wait does.`,
		Example: "  pennant fetch ingress --wait\n  pennant fetch shop/web",
	}
	format := AddFormat(cmd)
	waits := cmd.Flags().Bool("wait", false, "wait for the members too, and show progress")
	timeout := cmd.Flags().Duration("timeout", 5*time.Minute, "how long to wait")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, deadline := app.Placement(args[0]), time.Now().Add(*timeout)
		key := events.BundleKey(id.Namespace(), id.Name())
		status, err := app.fetchBundle(cmd.Context(), key, *timeout)
		if err != nil {
			return err
		}
		ready := meta.FindStatusCondition(status.Conditions, "Ready")
		if ready.Status != metav1.ConditionTrue {
			return fmt.Errorf("%s: %s", id, Plain(ready.Message, ""))
		}
		if err := app.Print(*format, status, func() { app.Printf("%s: %s\n", id, Plain(ready.Message, "")) }); err != nil || !*waits {
			return err
		}
		return app.awaitObjects(cmd.Context(), []events.Key{key}, key.Namespace(), time.Until(deadline), false)
	}
	return cmd
}

// fetchBundle asks for a fetch, and returns the status once the hub has acted on it.
func (a *App) fetchBundle(ctx context.Context, key events.Key, timeout time.Duration) (*pennant.BundleStatus, error) {
	client, err := a.Dynamic()
	if err != nil {
		return nil, err
	}
	if err := edits.Fetch(ctx, client, key); err != nil {
		return nil, err
	}
	defer a.whileWaiting(func() string { return "fetching" })()
	// The write has made Ready unknown, until the hub has acted on it.
	var bundle pennant.Bundle
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, timeout, true, func(ctx context.Context) (bool, error) {
		object, err := edits.Bundles(client, key).Get(ctx, key.Name(), metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		bundle = pennant.Bundle{}
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &bundle)
		ready := meta.FindStatusCondition(bundle.Status.Conditions, "Ready")
		return ready != nil && ready.Status != metav1.ConditionUnknown, err
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("the hub has not finished after %s; pennant doctor says whether its source service runs", timeout)
	}
	return &bundle.Status, err
}
