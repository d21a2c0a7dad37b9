package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/services/api/pods"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

func init() { register(podsCommand) }

type podsOptions struct {
	request pods.Request
	format  *Format

	logs, follow, previous, timestamps bool
	container                          string
	tail                               int
}

// logFlags are those that mean nothing without --logs.
var logFlags = []string{"follow", "previous", "timestamps", "container", "tail"}

func podsCommand(app *App) *cobra.Command {
	var o podsOptions
	cmd := &cobra.Command{
		Use: "pods PLACEMENT", GroupID: groupInspect, Args: cobra.ExactArgs(1), ValidArgsFunction: app.CompletePlacements,
		Short: "List a placement's pods across clusters, or print their logs",
		Long: `List a placement's pods across clusters, troubled ones first, with their warning
events. With --logs, print their logs, each line marked with cluster, pod and container.

A cluster that does not answer is named on standard error, and the others are shown.
The exit code is 1 if no cluster answers, or if a log cannot be read.`,
		Example: `  pennant pods shop
  pennant pods shop --cluster east --logs --previous
  pennant pods shop --logs --follow --tail 0`,
		RunE: func(cmd *cobra.Command, args []string) error {
			for _, name := range logFlags {
				if !o.logs && cmd.Flags().Changed(name) {
					return withUsage(cmd, fmt.Errorf("--%s needs --logs", name))
				}
			}
			o.request.Placement = app.Placement(args[0])
			return o.run(cmd.Context(), app)
		},
	}
	o.format = AddFormat(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.request.Cluster, "cluster", "", "only this cluster")
	flags.BoolVar(&o.logs, "logs", false, "print the pods' logs")
	flags.BoolVarP(&o.follow, "follow", "f", false, "go on printing, also for new pods and restarted containers")
	flags.BoolVarP(&o.previous, "previous", "p", false, "print the last run that ended, of each container that has failed or restarted")
	flags.BoolVar(&o.timestamps, "timestamps", false, "print each line's time")
	flags.StringVarP(&o.container, "container", "c", "", "only the containers of this name")
	flags.IntVar(&o.tail, "tail", 100, "how many of each log's last lines to print; -1 for all")
	cmd.MarkFlagsMutuallyExclusive("follow", "previous")
	cmd.MarkFlagsMutuallyExclusive("logs", "output")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("cluster", app.CompleteClusters))
	return cmd
}

func (o podsOptions) run(ctx context.Context, app *App) error {
	hub, err := app.Hub()
	if err != nil {
		return err
	}
	listing, err := pods.List.Ask(ctx, hub, o.request)
	if err != nil {
		return app.suggestNamespace(err)
	}
	noteMissing := app.missingNoter()
	if listing.Answered == 0 && len(listing.Missing) > 0 {
		noteMissing(listing.Missing)
		return errors.New("no cluster's pods could be listed")
	}
	if !o.logs {
		defer noteMissing(listing.Missing)
		return app.Print(*o.format, listing, func() { app.printPods(o.request, listing, *o.format) })
	}
	noteMissing(listing.Missing)
	if err := o.checkContainer(listing); err != nil {
		return err
	}
	failed := false
	logs := &pods.Logs{
		Hub: hub, Container: o.container, Tail: o.tail, Previous: o.previous, Missing: noteMissing,
		Line: func(line pods.Line) { app.printLine(line, o.timestamps) },
		Failed: func(source pods.Source, err error) {
			failed = true
			app.Progress("warning: %s %s", sourceMark(source), Plain(err.Error(), ""))
		},
	}
	if o.follow {
		return interrupted(ctx, logs.Follow(ctx, o.request, listing))
	}
	switch read := logs.Read(ctx, listing); {
	case failed:
		return errors.New("not every log could be read")
	case read == 0 && o.previous:
		app.Progress("no container has failed or restarted, so none has a previous log")
	case read == 0:
		app.Progress("no container has started, so none has a log")
	}
	return ctx.Err()
}

// checkContainer refuses a name that none of the pods has.
func (o podsOptions) checkContainer(listing pods.Listing) error {
	var names []string
	for _, pod := range listing.Pods {
		for _, c := range pod.Containers {
			names = append(names, c.Name)
		}
	}
	if o.container == "" || len(names) == 0 || slices.Contains(names, o.container) {
		return nil
	}
	slices.Sort(names)
	return fmt.Errorf("no pod has a container named %q; there are %s", o.container, firstNames(slices.Compact(names)))
}

// missingNoter returns a function that prints what a listing lacks, unless the one before lacked it too.
func (a *App) missingNoter() func([]pods.Missing) {
	var before []string
	return func(missing []pods.Missing) {
		var notes []string
		for _, m := range missing {
			note := Plain(m.Why, "")
			if len(m.Clusters) > 0 {
				note = firstNames(m.Clusters) + ": " + note
			}
			if !slices.Contains(before, note) {
				a.Progress("warning: %s", note)
			}
			notes = append(notes, note)
		}
		before = notes
	}
}

func sourceMark(s pods.Source) string {
	return Plain(fmt.Sprintf("[%s/%s/%s]", s.Cluster, s.Pod, s.Container), "")
}

func (a *App) printLine(line pods.Line, withTime bool) {
	mark := sourceMark(line.Source)
	if withTime && !line.Time.IsZero() {
		mark += " " + line.Time.UTC().Format("2006-01-02T15:04:05.000Z07:00")
	}
	// Unlike Printf, this keeps the tabs of a stack trace.
	_, _ = fmt.Fprintln(a.Out, mark, Plain(line.Text, "\t")) // a closed pipe ends the process
}

func (a *App) printPods(req pods.Request, listing pods.Listing, format Format) {
	rows := [][]string{{"CLUSTER", "NAMESPACE", "POD", "READY", "STATUS", "RESTARTS", "AGE", "NODE"}}
	remarks := [][]string{{"CLUSTER", "OBJECT", "LAST SEEN", "REASON", "MESSAGE"}}
	for _, pod := range listing.Pods {
		rows = append(rows, []string{
			pod.Cluster, pod.Namespace, pod.Name, fmt.Sprintf("%d/%d", pod.Ready, pod.Total), pod.Status,
			strconv.Itoa(int(pod.Restarts)), elapsed(pod.Created, listing.Time), pod.Node,
		})
		// The scheduler says the same in the pod's status and in an event.
		if pod.Message != "" && !slices.ContainsFunc(pod.Warnings, func(w wire.Warning) bool { return w.Message == pod.Message }) {
			remarks = append(remarks, []string{pod.Cluster, "Pod/" + pod.Name, "-", "-", pod.Message})
		}
		for _, w := range pod.Warnings {
			remarks = append(remarks, warningRow(pod.Cluster, w, listing.Time))
		}
	}
	for _, w := range listing.Warnings {
		remarks = append(remarks, warningRow(w.Cluster, w.Warning, listing.Time))
	}
	a.listTable(format, rows, fmt.Sprintf("no pods of %s were found", req.Placement))
	if len(remarks) > 1 {
		if len(rows) > 1 {
			a.Printf("\n")
		}
		a.Table(remarks)
	}
}

func warningRow(cluster string, w wire.Warning, now time.Time) []string {
	seen := elapsed(w.Last, now)
	if w.Count > 1 {
		seen += fmt.Sprintf(" (x%d)", w.Count)
	}
	return []string{cluster, w.Object.Kind() + "/" + w.Object.Name(), seen, w.Reason, w.Message}
}
