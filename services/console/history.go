package console

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/audit"
)

const (
	eventsPerPage = 50
	// fillPatience is how long a search that has found something goes on to fill its page.
	fillPatience = 2 * time.Second
)

type historyPage struct {
	// Fleet is nil for a user who may only read the log.
	Fleet   *fleet
	Entries []entry
	// Older is the last sequence of the next page, or 0.
	Older uint64
	// Chain leads from a user's change to the chosen event.
	Chain []entry
}

type entry struct {
	// Row is unique on the page, and keeps the entry in place through an update.
	Row                           string
	Seq, Cause                    uint64
	Time                          time.Time
	Type, Author, Source, Summary string
	Clusters                      []string
}

func entryOf(list string, e *events.Event, options events.ReplayOptions) entry {
	return entry{
		Row: fmt.Sprint(list, "-", e.Seq), Seq: e.Seq, Cause: audit.Cause(e, options), Time: e.Time, Clusters: audit.Clusters(e, options),
		Type: audit.TypeName(e.Type), Author: e.Author, Source: e.Source, Summary: audit.Summary(e, options),
	}
}

func loadHistory(ctx context.Context, p *page) (_ *historyPage, err error) {
	d := new(historyPage)
	if d.Fleet, err = loadFleet(ctx, p); err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	options := events.ReplayOptions{
		Namespace: p.Namespace, Placement: p.placementID("placement"),
		Cluster: p.Params.Get("cluster"), Object: strings.TrimSpace(p.Params.Get("object")), Author: p.Params.Get("author"),
	}
	if seq, err := strconv.ParseUint(p.Params.Get("event"), 10, 64); err == nil {
		chain, err := audit.Why(ctx, p.log, seq, options)
		if err != nil {
			return nil, err
		}
		for _, e := range slices.Backward(chain) {
			d.Chain = append(d.Chain, entryOf("cause", e, options))
		}
	}
	last := p.Shown.Seq
	if through, err := strconv.ParseUint(p.Params.Get("through"), 10, 64); err == nil && through > 0 {
		last = min(through, last)
	}
	d.Entries, d.Older, err = latest(ctx, p, last, options, eventsPerPage)
	return d, err
}

// latest returns up to n events that fit, newest first, and the sequence from which to look
// for more, or 0. It searches all of history for the first, but not for the rest.
func latest(ctx context.Context, p *page, last uint64, options events.ReplayOptions, n int) (entries []entry, older uint64, _ error) {
	search, stop := context.WithCancel(ctx)
	defer stop()
	for e, err := range audit.Backward(search, p.log, last, options) {
		switch {
		case err != nil && len(entries) > 0 && search.Err() != nil:
			return entries, entries[len(entries)-1].Seq - 1, nil
		case err != nil:
			return nil, 0, err
		case len(entries) == n:
			return entries, e.Seq, nil
		case len(entries) == 0:
			time.AfterFunc(fillPatience, stop)
		}
		entries = append(entries, entryOf("event", e, options))
	}
	return entries, 0, nil
}

// InHistory returns the address of the history that a page lists, with some parameters changed.
func (p *page) InHistory(pairs ...any) string {
	if p.View == "history" {
		return p.With(pairs...)
	}
	return address("history", url.Values{"at": {p.At}, "cluster": {p.Params.Get("name")}}, pairs)
}
