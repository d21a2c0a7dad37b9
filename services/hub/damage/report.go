package damage

import (
	"fmt"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
)

// Report says what a repair saves, and what is lost.
type Report struct {
	// Needed is false if nothing is damaged.
	Needed bool
	Flaws  []string
	// The events after Begins, through Kept, stay as they were. If Begins is not 0,
	// a checkpoint stands for the events up to it.
	Begins, Kept uint64
	// Shortened is set if history began earlier than that before the damage.
	Shortened bool
	// Lost are the events after Kept that cannot be read.
	Lost []Gap
	// Of those that can, Carried counts the ones that are made again, and Dropped holds the others.
	Carried int
	Dropped []*events.Event
	// Interrupted counts the events of a last write that was never acknowledged.
	Interrupted int
	// LostValues are the objects that have lost secret values.
	LostValues []events.Key
	// OldValues counts the lost values that only earlier revisions need.
	OldValues int
	// Held counts the clusters that the repair holds.
	Held int
}

// Gap is a run of lost events.
type Gap struct {
	First, Last uint64
	// Trace is what the first was about, if that is still legible.
	Trace string
}

func span(first, last uint64) string {
	if first == last {
		return fmt.Sprint("event ", first)
	}
	return fmt.Sprintf("events %d to %d", first, last)
}

// String returns the report as lines, each starting with one word that says of what sort it is.
func (r *Report) String() string {
	var out strings.Builder
	line := func(sort, format string, args ...any) {
		fmt.Fprintf(&out, "%-8s %s\n", sort, fmt.Sprintf(format, args...))
	}
	for _, flaw := range r.Flaws {
		line("damaged", "%s", flaw)
	}
	if r.Begins > 0 {
		line("kept", "the state at event %d, from a checkpoint", r.Begins)
	}
	if r.Kept > r.Begins {
		line("kept", "%s", span(r.Begins+1, r.Kept))
	}
	if r.Carried > 0 {
		line("kept", "%s from beyond the damage, under new sequences", prose.Count(r.Carried, "write"))
	}
	if r.Shortened {
		line("dropped", "the history up to event %d, which has a hole", r.Begins)
	}
	if r.Interrupted > 0 {
		line("dropped", "%s of a write that was never acknowledged", prose.Count(r.Interrupted, "event"))
	}
	var commands []*events.Event
	for _, e := range r.Dropped {
		if e.Source == runner.API {
			commands = append(commands, e)
		}
	}
	if n := len(r.Dropped) - len(commands); n > 0 {
		line("dropped", "%s of the hub's own from beyond the damage; it decides and hears reports again", prose.Count(n, "event"))
	}
	for _, gap := range r.Lost {
		switch {
		case gap.Trace == "":
			line("lost", "%s", span(gap.First, gap.Last))
		case gap.First == gap.Last:
			line("lost", "event %d, about %s", gap.First, gap.Trace)
		default:
			line("lost", "%s, the first about %s", span(gap.First, gap.Last), gap.Trace)
		}
	}
	for _, e := range commands {
		summary := e.Type
		if data, ok := e.Data.(events.Logged); ok {
			summary = data.Summary()
		}
		line("lost", "event %d, which may rest on a lost one; do it again if need be: %s", e.Seq, summary)
	}
	for _, key := range r.LostValues {
		line("lost", "secret values of %s; apply it again", key)
	}
	if r.OldValues > 0 {
		line("lost", "%s of earlier revisions, which cannot be rolled back to", prose.Count(r.OldValues, "secret value"))
	}
	if len(r.Lost)+len(commands)+len(r.LostValues)+r.OldValues == 0 {
		line("lost", "nothing that was acknowledged")
	}
	if r.Held > 0 {
		line("held", "%s, until you have read `pennant status` and run `pennant resume`", prose.Count(r.Held, "cluster"))
	}
	return out.String()
}
