package cli

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/hub/compact"
)

func init() { register(compactCommand) }

func compactCommand(app *App) *cobra.Command {
	var before moment
	var yes bool
	cmd := &cobra.Command{
		Use: "compact --before SEQ|TIME|AGE [--yes]", GroupID: groupOperate, Args: cobra.NoArgs,
		Short: "Drop the history before a moment, for good",
		Long: `Make a checkpoint the start of the hub's history, and drop the events before it
from NATS, the archive and all new backups. It asks first.

Objects, placements, their retained revisions and the clusters stay as they are.
Only the past is lost: log, replay and status --at then start at the checkpoint.`,
		Example: `  pennant compact --before 90d
  pennant compact --before 2030-01-01T00:00:00Z
  pennant compact --before 1042 --yes`,
	}
	cmd.Flags().Var(&before, "before", "the first moment to keep")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cobra.CheckErr(cmd.MarkFlagRequired("before"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		hub, err := app.Hub()
		if err != nil {
			return err
		}
		plan, err := compact.Ask.Ask(cmd.Context(), hub, compact.Request{Before: before.String(), DryRun: true})
		if err != nil {
			return err
		}
		if plan.Dropped == 0 {
			app.Printf("nothing to drop: history has no whole commit before %s\n", before.String())
			return nil
		}
		if !yes && !app.confirm(fmt.Sprintf("This drops %s for good, through event %d of %s, and keeps %d. Go on?",
			prose.Count(int(plan.Dropped), "event"), plan.Through, plan.Time.Format(time.RFC3339), plan.Kept)) {
			return errors.New("nothing was dropped; answer yes, or pass --yes")
		}
		stop := app.whileWaiting(func() string { return "compacting" })
		// Asking by sequence drops just what the question named, however long the answer took.
		result, err := compact.Ask.Ask(cmd.Context(), hub, compact.Request{Before: events.Moment{Seq: plan.Through + 1}.String()})
		stop()
		if err != nil {
			return err
		}
		app.Printf("dropped %s; history starts with the checkpoint at event %d, of %s\n",
			prose.Count(int(result.Dropped), "event"), result.Through, result.Time.Format(time.RFC3339))
		app.Progress("note: retained revisions keep their manifests, and older backups and exports keep all that they hold")
		return nil
	}
	return cmd
}

// confirm asks a question, and reports whether the answer is yes.
func (a *App) confirm(question string) bool {
	a.Progress("%s [y/N]", question)
	answer, _ := bufio.NewReader(a.In).ReadString('\n') // No answer is a no.
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

// age is a flag for a duration that may be given in days.
type age time.Duration

func (a *age) String() string {
	if *a == 0 {
		return ""
	}
	return time.Duration(*a).String()
}

// Type implements pflag.Value.
func (*age) Type() string { return "AGE" }

// Set implements pflag.Value.
func (a *age) Set(text string) error {
	parsed, err := events.ParseAge(text)
	if err != nil {
		return fmt.Errorf("%q is not an age such as 90d or 36h", text)
	}
	*a = age(parsed)
	return nil
}
