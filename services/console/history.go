package console

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/audit"
)

const (
	eventsPerPage = 50
	// searchDepth is how many events one page of a filtered log looks through.
	searchDepth = 2000
)

type historyPage struct {
	Fleet   *fleet
	Entries []entry
	// Older is the last sequence of the next page, or 0.
	Older uint64
	// Chain leads from a user's change to the chosen event.
	Chain []entry
}

type entry struct {
	Seq, Cause                    uint64
	Time                          time.Time
	Type, Author, Source, Summary string
}

func entryOf(e *events.Event, options events.ReplayOptions) entry {
	return entry{
		Seq: e.Seq, Cause: audit.Cause(e, options), Time: e.Time,
		Type: audit.TypeName(e.Type), Author: e.Author, Source: e.Source, Summary: audit.Summary(e, options),
	}
}

func loadHistory(ctx context.Context, p *page) (_ *historyPage, err error) {
	d := new(historyPage)
	if d.Fleet, err = loadFleet(ctx, p); err != nil {
		return nil, err
	}
	options := events.ReplayOptions{
		Namespace: p.Namespace, Placement: events.PlacementID(p.Params.Get("placement")),
		Cluster: p.Params.Get("cluster"), Author: p.Params.Get("author"),
	}
	if seq, err := strconv.ParseUint(p.Params.Get("event"), 10, 64); err == nil {
		chain, err := audit.Why(ctx, p.log, seq, options)
		if err != nil {
			return nil, err
		}
		for _, e := range slices.Backward(chain) {
			d.Chain = append(d.Chain, entryOf(e, options))
		}
	}
	return d, d.loadEntries(ctx, p, options)
}

func (d *historyPage) loadEntries(ctx context.Context, p *page, options events.ReplayOptions) error {
	options.To.Seq = p.Shown.Seq
	if p.Shown.Seq == 0 {
		return nil
	}
	if through, err := strconv.ParseUint(p.Params.Get("through"), 10, 64); err == nil && through > 0 {
		options.To.Seq = min(through, p.Shown.Seq)
	}
	options.Tail = eventsPerPage
	if options.Namespace+string(options.Placement)+options.Cluster+options.Author != "" {
		options.Tail = searchDepth
	}
	for e, err := range p.log.Replay(ctx, options) {
		if err != nil {
			return err
		}
		d.Entries = append(d.Entries, entryOf(e, options))
	}
	slices.Reverse(d.Entries)
	d.Older = options.To.Seq - min(options.Tail, options.To.Seq)
	if len(d.Entries) > eventsPerPage {
		d.Entries, d.Older = d.Entries[:eventsPerPage], d.Entries[eventsPerPage].Seq
	}
	return nil
}
