package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/rollout"
)

func init() { register(rolloutCommand) }

func rolloutCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "rollout", GroupID: groupChange, Short: "Follow, approve, pause and undo a placement's rollout",
		Example: `  pennant rollout status shop
  pennant rollout approve shop
  pennant rollout undo shop`,
	}
	for _, sub := range []func(*App) *cobra.Command{
		rolloutStatusCommand, rolloutHistoryCommand, rolloutApproveCommand, rolloutPauseCommand, rolloutResumeCommand,
		rolloutUndoCommand, rolloutConfirmCommand, rolloutHotfixCommand, rolloutSkipCommand,
	} {
		cmd.AddCommand(sub(app))
	}
	return cmd
}

// rolloutCall is one rollout subcommand's way to its placement.
type rolloutCall struct {
	ctx context.Context
	hub query.Source
	req rollout.Ref
}

func (c rolloutCall) report() (rollout.Report, error) {
	return rollout.Status.Ask(c.ctx, c.hub, c.req)
}

// onRollout completes a subcommand whose one argument is a placement.
func (a *App) onRollout(cmd *cobra.Command, run func(rolloutCall) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = cobra.ExactArgs(1), a.CompletePlacements
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		hub, err := a.Hub()
		if err != nil {
			return err
		}
		return run(rolloutCall{ctx: cmd.Context(), hub: hub, req: rollout.Ref{Placement: a.Placement(args[0])}})
	}
	return cmd
}

// sendRollout sends a command, and prints one of two lines as it did something or not.
func sendRollout[Req any](app *App, c rolloutCall, command query.Command[Req], req Req, done, unchanged string) error {
	receipt, err := command.Send(c.ctx, c.hub, req)
	if err != nil {
		return err
	}
	if receipt.Seq == 0 {
		done = unchanged
	}
	app.Printf("%s: %s\n", c.req.Placement, done)
	return nil
}

// optionalInt adds a flag, and returns a function that gives its value or, if it is not set, nil.
func optionalInt(cmd *cobra.Command, name, usage string) func() *int {
	value := cmd.Flags().Int(name, 0, usage)
	return func() *int {
		if cmd.Flags().Changed(name) {
			return value
		}
		return nil
	}
}

func rolloutApproveCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "approve PLACEMENT", Short: "Approve the stage at which a run waits",
		Example: `  pennant rollout approve shop
  pennant rollout approve shop --stage prod --revision 4`,
	}
	stage := cmd.Flags().String("stage", "", "approve only if the request is for this stage")
	run := cmd.Flags().String("run", "", "approve only if the request is of this run")
	revision := optionalInt(cmd, "revision", "approve only if the run carries this revision")
	return app.onRollout(cmd, func(c rolloutCall) error {
		report, err := c.report()
		if err != nil {
			return err
		}
		pending := slices.DeleteFunc(report.Approvals, func(a rollout.PendingApproval) bool {
			return *stage != "" && a.Stage != *stage || *run != "" && a.Run != *run
		})
		if len(pending) == 0 {
			return fmt.Errorf("no such request waits for approval; %s", rolloutLine(report))
		}
		if len(pending) > 1 {
			return fmt.Errorf("both %s and %s wait; choose with --run and --stage", pending[0].Request.Name(), pending[1].Request.Name())
		}
		done := fmt.Sprintf("approved %s stage %s of run %s, with revision %d", pending[0].When, pending[0].Stage, pending[0].Run, pending[0].Revision)
		return sendRollout(app, c, rollout.ApproveStage, rollout.ApproveRequest{Ref: c.req, Request: pending[0].Request, Revision: revision()}, done, done)
	})
}

func rolloutPauseCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "pause PLACEMENT", Short: "Start no more clusters; those under way finish",
		Example: `  pennant rollout pause shop --reason "checking error rates"`,
	}
	reason := cmd.Flags().String("reason", "", "why, for the log and the status")
	return app.onRollout(cmd, func(c rolloutCall) error {
		return sendRollout(app, c, rollout.Pause, rollout.PauseRequest{Ref: c.req, Reason: *reason}, "paused", "already paused")
	})
}

func rolloutResumeCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "resume PLACEMENT", Short: "Go on after a pause",
		Example: `  pennant rollout resume shop
  pennant rollout resume shop --retry`,
	}
	retry := cmd.Flags().Bool("retry", false, "end a rollback, and try the newest revision again")
	return app.onRollout(cmd, func(c rolloutCall) error {
		return sendRollout(app, c, rollout.Resume, rollout.ResumeRequest{Ref: c.req, Retry: *retry}, "resumed", "not paused")
	})
}

func rolloutUndoCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "undo PLACEMENT", Short: "Return the clusters to an earlier revision",
		Long: `Return the clusters to an earlier revision.

An unfinished rollout goes back to the last good revision, with the overrides
that it had. A finished one goes back to the good revision before it; under
staged runs that is a new run, which passes every gate. The hub's objects stay
as they are, and later edits are held while they still have the undone change.`,
		Example: `  pennant rollout undo shop
  pennant rollout undo shop --from-revision 4 --to-revision 3`,
	}
	to := optionalInt(cmd, "to-revision", "a revision from pennant rollout history")
	from := optionalInt(cmd, "from-revision", "undo only if pennant rollout status still shows this revision")
	return app.onRollout(cmd, func(c rolloutCall) error {
		report, err := c.report()
		if err != nil {
			return err
		}
		req, done := rollout.UndoRequest{Ref: c.req, Revision: to(), From: from()}, "undo started"
		if req.Revision == nil && report.UndoTo != nil {
			// The line below names this target, so the hub must not choose another meanwhile.
			req.Revision, req.From, req.Edition = report.UndoTo, cmp.Or(req.From, &report.Revision), report.Edition
		}
		if req.Revision != nil {
			done += fmt.Sprintf(", to revision %d", *req.Revision)
		}
		return sendRollout(app, c, rollout.Undo, req,
			done+"; follow it with: pennant rollout status "+string(c.req.Placement), "that revision is in place, or on its way")
	})
}

func rolloutConfirmCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "confirm PLACEMENT", Short: "Let a mass removal that is held go ahead",
		Long: `Let a mass removal that is held go ahead.

A change is held if it would leave a placement with no cluster or no object,
remove a Namespace, or remove at least five and more than half of its clusters
or of its objects.`,
		Example: "  pennant rollout confirm shop",
	}
	return app.onRollout(cmd, func(c rolloutCall) error {
		report, err := c.report()
		if err != nil {
			return err
		}
		req, done := rollout.ConfirmRequest{Ref: c.req}, "confirmed the removal"
		if held := report.Removal; held != nil {
			req.Clusters, req.Empty, req.Objects = held.Clusters, held.Empty, held.Objects
			done += " " + held.Extent()
		}
		return sendRollout(app, c, rollout.ConfirmRemoval, req, done, "no removal is held")
	})
}

func rolloutHotfixCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "hotfix PLACEMENT --reason TEXT", Short: "Let the change just applied pass freezes and maintenance windows",
		Long: `Let the change just applied pass freezes and maintenance windows.

Apply the fix first: the hotfix ends with the next change to the placement's
objects, overrides or applyStrategy. Budgets and gates still hold. For a placement
that has been deleted, it lets the deletion pass. The log records who allowed it.`,
		Example: `  pennant rollout hotfix shop --reason "checkout is down"`,
	}
	reason := cmd.Flags().String("reason", "", "why, for the log")
	lasts := cmd.Flags().Duration("for", rollout.DefaultHotfix, "how long it lasts at most")
	return app.onRollout(cmd, func(c rolloutCall) error {
		done := fmt.Sprintf("the present change passes freezes and windows for %s", *lasts)
		return sendRollout(app, c, rollout.AllowHotfix, rollout.HotfixRequest{Ref: c.req, Reason: *reason, For: *lasts}, done, done)
	})
}

func rolloutSkipCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "skip PLACEMENT --stage NAME --reason TEXT", Short: "Complete the stage at which a run stands, without its gates",
		Long: `Complete the stage at which a run stands, without its gates.

This is the way past a stage in which no cluster can be verified. Its clusters
catch up when they can. The log records who skipped it.`,
		Example: `  pennant rollout skip shop --stage canary --reason "the canary site is offline"`,
	}
	stage := cmd.Flags().String("stage", "", "the stage at which the run stands")
	reason := cmd.Flags().String("reason", "", "why, for the log")
	return app.onRollout(cmd, func(c rolloutCall) error {
		if *stage == "" {
			return errors.New("name the stage with --stage")
		}
		report, err := c.report()
		if err != nil {
			return err
		}
		done := fmt.Sprintf("stage %s of run %s completed by hand", *stage, report.Run)
		return sendRollout(app, c, rollout.WaiveStage, rollout.WaiveRequest{Ref: c.req, Run: report.Run, Stage: *stage, Reason: *reason}, done, done)
	})
}
