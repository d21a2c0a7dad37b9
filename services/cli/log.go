package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/api/audit"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
)

func init() { register(logCommand) }

func logCommand(app *App) *cobra.Command {
	var (
		options   events.ReplayOptions
		placement string
		why       uint64
	)
	cmd := &cobra.Command{
		Use: "log", GroupID: groupInspect, Args: cobra.NoArgs,
		Short: "Print the audit log",
		Long: `Print the audit log: each change, decision and report, oldest first.

With -o json each line is a structured CloudEvent. Saved to a file without
filters, that is an exported log, which --log reads with no hub running.`,
		Example: `  pennant log --tail 20 --follow
  pennant log --placement web --from 2h
  pennant log --object deployment/shop/web
  pennant log --type object --author alice
  pennant log --why 1042
  pennant log -o json > audit.jsonl`,
	}
	format, log, flags := AddFormat(cmd), addHistory(app, cmd), cmd.Flags()
	flags.StringVar(&placement, "placement", "", "only events about this placement, with the edits to its objects")
	flags.StringVar(&options.Cluster, "cluster", "", "only events about this cluster")
	flags.StringVar(&options.Object, "object", "", "only events about the object `[KIND/][NAMESPACE/]NAME`")
	flags.StringSliceVar(&options.Types, "type", nil, "only these types, such as released or object.applied")
	flags.StringVar(&options.Author, "author", "", "only this user's changes")
	flags.Var((*moment)(&options.From), "from", "start here")
	flags.Var((*moment)(&options.To), "to", "end here")
	flags.Uint64Var(&options.Tail, "tail", 0, "look only at the last `N` events of the log")
	flags.BoolVarP(&options.Follow, "follow", "f", false, "go on with new events")
	flags.Uint64Var(&why, "why", 0, "walk from the event `SEQ` back to the change that caused it")
	cmd.MarkFlagsMutuallyExclusive("follow", "log")
	for _, other := range []string{"object", "type", "author", "from", "to", "tail", "follow"} {
		cmd.MarkFlagsMutuallyExclusive("why", other)
	}
	cobra.CheckErr(errors.Join(
		cmd.RegisterFlagCompletionFunc("placement", app.CompletePlacements),
		cmd.RegisterFlagCompletionFunc("cluster", app.CompleteClusters),
		cmd.RegisterFlagCompletionFunc("type", cobra.FixedCompletions(audit.TypeNames(), cobra.ShellCompDirectiveNoFileComp))))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		defer log.close()
		options.Namespace = app.Namespace
		if placement != "" {
			options.Placement = app.Placement(placement)
		}
		source, err := log.replayer()
		if err != nil {
			return err
		}
		p := &eventPrinter{app: app, format: *format, options: options, out: bufio.NewWriterSize(app.Out, 64<<10)}
		if flags.Changed("why") {
			return app.suggestNamespace(p.printCauses(cmd.Context(), source, why))
		}
		if options.Tail == 0 && options.From.Seq == 0 {
			if origin := log.origin(cmd.Context(), options); origin.Seq != 0 && !options.From.Time.After(origin.Time) {
				app.Progress("note: %v", &eventlog.CompactedError{Origin: origin})
				options.Checkpoint = *format == JSON && options.Whole()
			}
		}
		if err = p.printAll(source.Replay(cmd.Context(), options)); options.Follow {
			err = interrupted(cmd.Context(), err)
		} else if err == nil && p.printed == 0 {
			app.Progress("no event matches%s", log.mistyped(cmd.Context(), options))
		}
		return app.suggestNamespace(err)
	}
	return cmd
}

// eventPrinter prints events as they come, so its columns have fixed widths.
type eventPrinter struct {
	app     *App
	format  Format
	options events.ReplayOptions

	mu      sync.Mutex
	out     *bufio.Writer
	printed int
}

func (p *eventPrinter) printAll(log iter.Seq2[*events.Event, error]) (err error) {
	stop := p.flushOften()
	for e, failure := range log {
		if err = failure; err == nil {
			err = p.print(e)
		}
		if err != nil {
			break
		}
	}
	stop()
	return cmp.Or(err, p.out.Flush())
}

// flushOften keeps output from waiting in the buffer while no event comes. It
// shows progress while the user sees nothing else: during a search, or an export.
func (p *eventPrinter) flushOften() (stop func()) {
	ticker, stopping := time.NewTicker(50*time.Millisecond), make(chan struct{})
	exporting := isRegularFile(p.app.Out)
	var running sync.WaitGroup
	running.Go(func() {
		defer ticker.Stop()
		for due, seen := time.Now().Add(time.Second), 0; ; {
			select {
			case <-stopping:
				return
			case <-ticker.C:
			}
			p.mu.Lock()
			_ = p.out.Flush() // the next write fails the same way
			if p.printed != seen && !exporting {
				due, seen = time.Now().Add(time.Second), p.printed
			} else if !p.options.Follow && time.Now().After(due) {
				p.app.Progress("reading the log: %s so far", prose.Count(p.printed, "event"))
				due = time.Now().Add(5 * time.Second)
			}
			p.mu.Unlock()
		}
	})
	return func() {
		close(stopping)
		running.Wait()
	}
}

func isRegularFile(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode().IsRegular()
}

func (p *eventPrinter) print(e *events.Event) (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	line := p.out.AvailableBuffer()
	p.printed++
	switch p.format {
	case JSON:
		line = append(e.AppendJSON(line), '\n')
	case YAML:
		line, err = yaml.JSONToYAML(e.AppendJSON(nil))
		line = append([]byte("---\n"), line...)
	default:
		if p.printed == 1 {
			line = p.appendRow(line, "SEQ", "TIME", "BY", "TYPE", "CAUSE", "RELEASE", "SUMMARY")
		}
		line = p.appendRow(line, events.Moment{Seq: e.Seq}.String(), e.Time.Format(time.RFC3339), cmp.Or(e.Author, e.Source), audit.TypeName(e.Type),
			cmp.Or(events.Moment{Seq: audit.Cause(e, p.options)}.String(), "-"), e.Release, audit.Summary(e, p.options))
	}
	if err == nil {
		_, err = p.out.Write(line)
	}
	return err
}

func (p *eventPrinter) appendRow(line []byte, seq, at, by, kind, cause, release, summary string) []byte {
	row := fmt.Sprintf("%-7s %-20s  %-10s %-20s ", seq, at, by, kind)
	if p.format == Wide {
		row += fmt.Sprintf("%-7s %-8s ", cause, release)
	}
	return append(append(line, Plain(strings.TrimRight(row+summary, " "), "")...), '\n')
}

func (p *eventPrinter) printCauses(ctx context.Context, source audit.Replayer, seq uint64) error {
	if seq == 0 {
		return errors.New("--why takes a sequence, and those start at 1")
	}
	chain, err := audit.Why(ctx, source, seq, p.options)
	if err != nil {
		return err
	}
	for _, e := range chain {
		err = cmp.Or(err, p.print(e))
	}
	err = cmp.Or(err, p.out.Flush())
	if cause := audit.Cause(chain[len(chain)-1], p.options); cause != 0 {
		p.app.Progress("the next cause, event %d, is outside this part of the log", cause)
	}
	return err
}
