package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/pennant-fleet/pennant/services/rollout"
)

const (
	rolloutPoll = 250 * time.Millisecond
	barWidth    = 20
)

func rolloutStatusCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "status PLACEMENT", Short: "Show a rollout stage by stage, and what it waits for",
		Long: `Show a rollout stage by stage, and what it waits for.

On a terminal, or with --watch, it follows the rollout to its end. It then exits
with 0 if the rollout completed or an undo did, and with 1 after an automatic
rollback or the timeout.`,
		Example: `  pennant rollout status shop
  pennant rollout status shop --watch --timeout 30m
  pennant rollout status shop -o json`,
	}
	format := AddFormat(cmd)
	watch := cmd.Flags().BoolP("watch", "w", false, "follow the rollout to its end (the default on a terminal)")
	timeout := cmd.Flags().Duration("timeout", 0, "stop following after this long; it implies --watch")
	return app.onRollout(cmd, func(c rolloutCall) error {
		view := &rolloutView{app: app, format: *format}
		if file, isFile := app.Out.(*os.File); isFile && *format != JSON && *format != YAML {
			view.width, _, _ = term.GetSize(int(file.Fd())) // it stays 0 for anything but a terminal
		}
		if !cmd.Flags().Changed("watch") {
			*watch = view.width > 0 || *timeout > 0
		}
		if *watch {
			return view.follow(c, *timeout)
		}
		report, err := c.report()
		if err != nil {
			return err
		}
		return view.show(report)
	})
}

// rolloutView prints reports. On a terminal each takes the place of the last.
type rolloutView struct {
	app    *App
	format Format
	// width is the terminal's, or 0.
	width int
	last  string
}

func (v *rolloutView) follow(c rolloutCall, timeout time.Duration) error {
	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout)
	}
	for {
		report, err := c.report()
		if err == nil {
			err = v.show(report)
		}
		switch {
		case err != nil:
			return err
		case report.Phase == rollout.RolledBack && report.Rollback.Automatic:
			return errors.New("the rollout failed and was rolled back")
		case report.Phase == rollout.Complete || report.Phase == rollout.RolledBack:
			return nil
		}
		select {
		case <-c.ctx.Done():
			return context.Cause(c.ctx)
		case <-expired:
			return fmt.Errorf("gave up after %s; %s", timeout, rolloutLine(report))
		case <-time.After(rolloutPoll):
		}
	}
}

func (v *rolloutView) show(report rollout.Report) error {
	var text strings.Builder
	(&App{Out: &text}).printRollout(report, v.width > 0)
	if text.String() == v.last {
		return nil
	}
	before := v.last
	v.last = text.String()
	return v.app.Print(v.format, report, func() {
		if before != "" && v.width > 0 {
			_, _ = fmt.Fprintf(v.app.Out, "\x1b[%dA\x1b[J", rowsTaken(before, v.width)) // a closed pipe ends the process
		} else if before != "" {
			v.app.Printf("\n")
		}
		v.app.Printf("%s", v.last)
	})
}

func rowsTaken(text string, width int) (rows int) {
	for line := range strings.Lines(text) {
		rows += 1 + max(0, len([]rune(line))-2)/width
	}
	return rows
}

// rolloutLine puts a report in one line.
func rolloutLine(report rollout.Report) string {
	return fmt.Sprintf("the rollout is %s", strings.TrimSuffix(string(report.Phase)+": "+report.Obstacle.String(), ": "))
}

func (a *App) printRollout(report rollout.Report, bars bool) {
	a.Printf("%s: %s", report.Placement, report.Phase)
	if report.Revision >= 0 {
		a.Printf(", revision %d", report.Revision)
	}
	if report.Run != "" {
		a.Printf(", run %s", report.Run)
	}
	if report.LastGood != nil && *report.LastGood != report.Revision {
		a.Printf(" (last good revision %d)", *report.LastGood)
	}
	a.Printf("\n")
	rows := [][]string{{"STAGE", "STATE", "DONE", "NOTES"}}
	for _, st := range report.Stages {
		done := fmt.Sprintf("%d/%d", st.Done, st.Total)
		if bars {
			done = stageBar(st) + " " + done
		}
		rows = append(rows, []string{cmp.Or(st.Name, "all"), st.State, done, stageNotes(st)})
	}
	if len(report.Stages) > 0 {
		a.Table(rows)
	}
	if hotfix := report.Hotfix; hotfix != nil {
		a.Printf("Hotfix allowed by %s until %s: %s\n", hotfix.By, hotfix.Until.Format(time.RFC3339), Plain(hotfix.Reason, ""))
	}
	if len(report.LeftOut) > 0 {
		a.Printf("In no stage: %s\n", strings.Join(report.LeftOut, ", "))
	}
	if report.Obstacle.Why != "" {
		a.Printf("Now: %s\n", Plain(report.Obstacle.String(), ""))
	}
	for _, pending := range report.Approvals {
		a.Printf("To approve: pennant rollout approve %s --run %s --stage %s --revision %d\n", report.Placement, pending.Run, pending.Stage, pending.Revision)
	}
}

func stageBar(st rollout.StageReport) string {
	cells := func(n int) int { return n * barWidth / max(1, st.Total) }
	done, failed := cells(st.Done), cells(st.Done+st.Failed)
	busy := cells(st.Done + st.Failed + st.Updating)
	return strings.Repeat("█", done) + strings.Repeat("x", failed-done) + strings.Repeat("▒", busy-failed) + strings.Repeat("·", barWidth-busy)
}

func stageNotes(st rollout.StageReport) string {
	var notes []string
	for i, n := range []int{st.Updating, st.Failed, st.Offline} {
		if n > 0 {
			notes = append(notes, strconv.Itoa(n)+[]string{" updating", " failed", " offline"}[i])
		}
	}
	if !st.SoakEnd.IsZero() {
		notes = append(notes, "until "+st.SoakEnd.Format(time.RFC3339))
	}
	for _, approval := range st.Approvals {
		notes = append(notes, "approved by "+approval.By)
	}
	if st.Waived != nil {
		notes = append(notes, "skipped by "+st.Waived.By)
	}
	return strings.Join(notes, ", ")
}

func rolloutHistoryCommand(app *App) *cobra.Command {
	cmd := &cobra.Command{
		Use: "history PLACEMENT", Short: "List the revisions to which a placement can return",
		Example: "  pennant rollout history shop",
	}
	format := AddFormat(cmd)
	return app.onRollout(cmd, func(c rolloutCall) error {
		records, err := rollout.History.Ask(c.ctx, c.hub, c.req)
		if err != nil {
			return err
		}
		return app.Print(*format, records, func() {
			rows := [][]string{{"REVISION", "TIME", "OBJECTS", "CLUSTERS", "CHANGED", "NOTES"}}
			for _, r := range records {
				var changed string
				if len(r.Changed) > 0 {
					changed = string(r.Changed[0])
				}
				if len(r.Changed) > 1 {
					changed += fmt.Sprintf(" and %d more", len(r.Changed)-1)
				}
				rows = append(rows, []string{
					strconv.Itoa(r.Revision), r.Time.Format(time.RFC3339), strconv.Itoa(r.Objects), strconv.Itoa(r.Clusters), changed, revisionNotes(r),
				})
			}
			app.Table(rows)
		})
	})
}

func revisionNotes(r rollout.RevisionRecord) string {
	var notes []string
	switch {
	case r.RolledBack:
		notes = append(notes, "rolled back")
	case r.LastGood:
		notes = append(notes, "last good")
	case r.Good:
		notes = append(notes, "good")
	}
	for _, bundle := range r.Bundles {
		if bundle.Origin.Revision != "" {
			notes = append(notes, bundle.Origin.String())
		}
	}
	for _, run := range r.Runs {
		notes = append(notes, fmt.Sprintf("run %s %s", run.Name, cmp.Or(string(run.Result), "open")))
	}
	return strings.Join(notes, ", ")
}
