package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/audit"
	"github.com/pennant-fleet/pennant/services/api/queries"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/log/base"
)

// moment is a flag that names a place in the log.
type moment events.Moment

func (m *moment) String() string { return events.Moment(*m).String() }

// Type implements pflag.Value.
func (*moment) Type() string { return "SEQ|TIME|AGE" }

// Set implements pflag.Value.
func (m *moment) Set(text string) error {
	parsed, err := events.ParseMoment(text)
	*m = moment(parsed)
	return err
}

// history is the log that a command reads: the hub's, or an exported one.
type history struct {
	app  *App
	path string
	file *audit.File
	past *audit.Past
}

// addHistory gives a command the --log flag. The command must close the result.
func addHistory(app *App, cmd *cobra.Command) *history {
	h := &history{app: app}
	cmd.Flags().StringVar(&h.path, "log", "", "read this `FILE` from pennant log -o json, and no hub")
	return h
}

func (h *history) open() (err error) {
	if h.file == nil {
		if h.file, err = audit.OpenFile(h.path); err == nil {
			h.past = audit.NewPast(h.file, h.file.Start)
		}
	}
	return err
}

func (h *history) close() {
	if h.file != nil {
		_ = h.file.Close() // it was only read
	}
}

func (h *history) replayer() (audit.Replayer, error) {
	if h.path == "" {
		return h.app.Events()
	}
	err := h.open()
	return audit.Reader{Source: h.file}, err
}

// origin returns where history starts. It is zero if the source has every event,
// and also if it cannot be asked: the read that follows then says why.
func (h *history) origin(ctx context.Context, options events.ReplayOptions) (origin base.Origin) {
	if h.file != nil {
		origin, _ = h.file.Origin(ctx)
	} else if hub, err := h.app.Hub(); err == nil {
		origin, _ = audit.AskOrigin.Ask(ctx, hub, events.ReplayOptions{Namespace: options.Namespace, Placement: options.Placement})
	}
	return origin
}

// at returns the source of answers about a moment, or with none the present.
func (h *history) at(ctx context.Context, at moment) (query.Source, error) {
	if h.path == "" {
		hub, err := h.app.Hub()
		if err != nil {
			return nil, err
		}
		hub.At = at.String()
		return hub, nil
	}
	if err := h.open(); err != nil {
		return nil, err
	}
	s, err := h.past.At(ctx, at.String())
	return query.Local{State: s}, err
}

// mistyped names a placement or a cluster of the options that does not exist
// now. That is no error, since the log tells of deleted ones too.
func (h *history) mistyped(ctx context.Context, options events.ReplayOptions) string {
	unknown := func(noun, name string, req queries.NamesRequest) string {
		if name == "" {
			return ""
		}
		source, err := h.at(ctx, moment{})
		if err != nil {
			return ""
		}
		names, err := queries.Names.Ask(ctx, source, req)
		if err != nil || slices.Contains(names, name) {
			return ""
		}
		return "; there is " + query.NotFound(noun, name, names).Error()
	}
	return cmp.Or(unknown("placement", options.Placement.Name(), queries.NamesRequest{Namespace: options.Placement.Namespace()}),
		unknown("cluster", options.Cluster, queries.NamesRequest{Clusters: true}))
}
