package cli

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/api/audit"
	"github.com/pennant-fleet/pennant/services/hub/deciders"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
)

func init() { register(replayCommand) }

func replayCommand(app *App) *cobra.Command {
	var verify bool
	cmd := &cobra.Command{
		Use: "replay", GroupID: groupInspect, Args: cobra.NoArgs,
		Short: "Rebuild the fleet from its log, and check the log and its decisions",
		Long: `Rebuild the fleet from its log in this process, which finds an edited or
missing event. It changes nothing.

--verify also makes each recorded decision again on its recorded inputs, and
then lists what this release would do to the fleet as it stands. Run it from a
new release before an upgrade.

It exits with 1 if the log is damaged or cannot be read, or if a decision of
this minor release comes out otherwise.`,
		Example: `  pennant replay
  pennant replay --verify
  pennant replay --verify --log audit.jsonl`,
	}
	format, log := AddFormat(cmd), addHistory(app, cmd)
	cmd.Flags().BoolVar(&verify, "verify", false, "repeat the decisions, and list what would move")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		defer log.close()
		source, err := log.replayer()
		if err != nil {
			return err
		}
		var again []decide.Decider
		if verify {
			again = deciders.All()
		}
		options := events.ReplayOptions{Checkpoint: log.origin(cmd.Context(), events.ReplayOptions{}).Seq != 0}
		var read atomic.Uint64
		stop := app.whileWaiting(func() string { return fmt.Sprintf("%d events read", read.Load()) })
		report, err := audit.Replay(func(yield func(*events.Event, error) bool) {
			for e, err := range source.Replay(cmd.Context(), options) {
				read.Add(1)
				if !yield(e, err) {
					return
				}
			}
		}, again...)
		stop()
		if err != nil {
			return err
		}
		if err := app.Print(*format, report, func() { app.printReplay(report) }); err != nil {
			return err
		}
		if verify && report.Own.Differing > 0 {
			return fmt.Errorf("this release does not repeat %s of its own minor", prose.Count(report.Own.Differing, "decision"))
		}
		return nil
	}
	return cmd
}

func (a *App) printReplay(report *audit.Report) {
	if report.Compacted > 0 {
		a.Printf("history starts with the checkpoint at event %d\n", report.Compacted)
	}
	a.Printf("replayed %d events, to %s: %s, %s, %s\n", report.Cursor.Seq-report.Compacted, report.Time.Format(time.RFC3339),
		prose.Count(report.Objects, "object"), prose.Count(report.Placements, "placement"), prose.Count(report.Clusters, "cluster"))
	a.Printf("the running hash holds through event %d; the cursor is %s\n", report.Vouched, report.Cursor)
	if report.Verification == nil {
		return
	}
	a.printComparison(report.Own, "this minor release")
	if report.Others.Decisions > 0 {
		a.printComparison(report.Others, "other releases")
	}
	if report.Unchecked > 0 {
		a.Printf("not checked: %s made too far behind the log, or before its start\n", prose.Count(report.Unchecked, "decision"))
	}
	if len(report.Moves) == 0 {
		a.Printf("under %s nothing would move\n", report.Release)
		return
	}
	a.Printf("under %s this would move:\n", report.Release)
	for _, move := range report.Moves {
		a.Printf("  %s: %s\n", move.Service, describeOutcome(move.Outcome))
	}
}

func (a *App) printComparison(c audit.Comparison, by string) {
	a.Printf("%d of %s by %s came out the same\n", c.Decisions-c.Differing, prose.Count(c.Decisions, "decision"), by)
	for _, difference := range c.Differences {
		a.Printf("  event %d, by %s %s\n", difference.Seq, difference.Service, difference.Release)
		recorded, replayed := describeOutcomes(difference.Recorded), describeOutcomes(difference.Replayed)
		if recorded == replayed {
			replayed += ", with other details that -o json shows"
		}
		a.Printf("    recorded: %s\n    replayed: %s\n", recorded, replayed)
	}
	if unlisted := c.Differing - len(c.Differences); unlisted > 0 {
		a.Printf("  and %d more\n", unlisted)
	}
}

func describeOutcomes(outcomes []audit.Outcome) string {
	if len(outcomes) == 0 {
		return "nothing"
	}
	texts := make([]string, len(outcomes))
	for i, outcome := range outcomes {
		texts[i] = describeOutcome(outcome)
	}
	return strings.Join(texts, "; ")
}

func describeOutcome(outcome audit.Outcome) string {
	if len(outcome.Clusters) == 0 {
		return Plain(outcome.Summary, "")
	}
	return Plain(outcome.Summary+" ("+firstNames(outcome.Clusters)+")", "")
}
