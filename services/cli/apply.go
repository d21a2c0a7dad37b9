package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/cli/manifests"
)

func init() { register(applyCommand, deleteCommand) }

func applyCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply -f FILE|DIR|- | -k DIR",
		Short: "Create or update objects on the hub, all or none",
		Long: `Create or update objects on the hub, all or none, in any order.

With --bundle the files become one bundle, and what has left them is pruned from
the members. Pennant's own kinds among them go to the hub in the same commit.

With --wait it returns when every placement that the objects concern is
Available with them. It exits with 1 if the hub refuses or the wait fails. The
wait fails at once if no placement carries any of the objects, a selector names
an object that is absent, or an override or a chart cannot be rendered.`,
		Example: `  pennant apply -f app/ --wait
  pennant apply -k overlays/prod --bundle shop
  pennant apply -f fleet/ --prune --applyset fleet
  helm template shop ./chart | pennant apply -n shop -f -`,
	}
	p := newPublication(app, cmd)
	p.files.addPruning(cmd)
	p.request = func(in input) events.Data {
		request := in.apply()
		request.DryRun = p.dryRun
		return &request
	}
	return cmd
}

func deleteCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete -f FILE|DIR|- | -k DIR",
		Short: "Delete objects from the hub, all or none",
		Long: `Delete objects from the hub, all or none. What was placed is pruned.

With --wait it returns when the members have followed.`,
		Example: `  pennant delete -f app/ --wait`,
	}
	p := newPublication(app, cmd)
	ignore := cmd.Flags().Bool("ignore-not-found", false, "accept objects that do not exist")
	p.deleting = true
	p.request = func(in input) events.Data {
		return &events.Delete{Objects: in.set.JSON(), Namespace: in.namespace, DryRun: p.dryRun, IgnoreNotFound: *ignore}
	}
	return cmd
}

// publication is what apply and delete share.
type publication struct {
	app      *App
	files    *fileFlags
	format   *Format
	request  func(input) events.Data
	deleting bool

	id           string
	dryRun, wait bool
	timeout      time.Duration
}

func newPublication(app *App, cmd *cobra.Command) *publication {
	p := &publication{app: app, files: addFileFlags(cmd), format: AddFormat(cmd)}
	flags := cmd.Flags()
	flags.BoolVar(&p.dryRun, "dry-run", false, "check everything and change nothing")
	flags.BoolVar(&p.wait, "wait", false, "wait for the members, and show progress")
	flags.DurationVar(&p.timeout, "timeout", 5*time.Minute, "how long --wait waits")
	flags.StringVar(&p.id, "id", "", "the event's id; for 24 hours, the same one does nothing again, and is refused with other content (default random)")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "wait")
	cmd.GroupID, cmd.Args = groupChange, cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if flags.Changed("timeout") && (!p.wait || p.timeout <= 0) {
			return errors.New("--timeout needs --wait and a time above zero")
		}
		return p.run(cmd.Context())
	}
	return p
}

func (p *publication) run(ctx context.Context) error {
	in, err := p.files.read(ctx, p.app, p.deleting)
	if err != nil {
		return err
	}
	hub, err := p.app.Events()
	if err != nil {
		return err
	}
	defer hub.Close()
	if p.id == "" {
		p.id = rand.Text()
	}
	stop := p.app.whileWaiting(func() string { return "publishing " + prose.Count(len(in.set), "object") })
	answer, err := hub.PublishOnce(ctx, p.id, p.request(in))
	stop()
	if answer == nil {
		return err
	}
	if answer.DefinitionsSeq != 0 {
		p.app.Progress("the CustomResourceDefinitions were committed first, at event %d", answer.DefinitionsSeq)
	}
	if err := p.app.Print(*p.format, answer, func() { p.printResults(answer) }); err != nil {
		return err
	}
	if err := in.explain(answer); err != nil && answer.DefinitionsSeq != 0 {
		return fmt.Errorf("%w\nnothing else was changed", err)
	} else if err != nil {
		return fmt.Errorf("%w\nnothing was changed", err)
	}
	if !p.wait {
		return nil
	}
	return p.app.awaitObjects(ctx, keysOf(answer, in.set, in.namespace), in.namespace, p.timeout, p.deleting)
}

func (p *publication) printResults(answer *events.Answer) {
	suffix := ""
	if p.dryRun {
		suffix = " (dry run)"
	}
	for _, result := range answer.Results {
		p.app.Printf("%s %s%s\n", Plain(string(result.Key), ""), result.Action, suffix)
	}
	p.app.printWarnings(answer.Results)
	if answer.Duplicate {
		p.app.Printf("done before, at event %d\n", answer.Seq)
	}
}

func (a *App) printWarnings(results []events.Result) {
	for _, result := range results {
		for _, warning := range result.Warnings {
			a.Progress("warning: %s: %s", result.Key, warning)
		}
	}
}

// keysOf lists the objects of a request. The answer to a duplicate does not say
// which have a namespace, so then each is listed with and without.
func keysOf(answer *events.Answer, set manifests.Set, namespace string) (keys []events.Key) {
	for _, result := range answer.Results {
		keys = append(keys, result.Key)
	}
	if answer.Duplicate {
		for _, o := range set {
			keys = append(keys, o.Key(""), o.Key(cmp.Or(o.Namespace, namespace)))
		}
	}
	return keys
}
