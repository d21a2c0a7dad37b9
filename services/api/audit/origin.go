package audit

import (
	"context"
	"slices"

	"github.com/pennant-fleet/pennant/events"
)

// origin is the search for the event that made what a decision carries out. The
// decision's recorded cause is only the last thing that it waited for, such as a
// resume or an approval.
type origin struct {
	// options narrow the search, and is picks the event among those that fit, newest first.
	options events.ReplayOptions
	is      func(events.Data) bool
}

// originOf returns nil for an event that needs no search.
func originOf(e *events.Event, cluster string) *origin {
	if e.Author != "" {
		return nil
	}
	switch d := e.Data.(type) {
	case *events.Released:
		return originOfRelease(d, cluster)
	case *events.Withdrawn:
		return originOfWithdrawal(d, cluster)
	case *events.RunInitialized:
		return seek(events.ReplayOptions{Placement: d.Placement}, func(cut *events.RevisionCut) bool {
			return cut.Digest == d.Digest && len(cut.Set)+len(cut.Removed) > 0
		})
	case *events.RunBegun:
		return originOfRun(d.RunRef)
	case *events.RunAdvanced:
		return originOfRun(d.RunRef)
	case *events.RunEnded:
		return originOfRun(d.RunRef)
	case *events.UpgradesOrdered:
		return originOfUpgrade(d.UpgradeRef)
	case *events.UpgradeProgressed:
		if d.Layout == "" {
			return originOfUpgrade(d.UpgradeRef)
		}
	}
	return nil
}

// seek makes a search for an event of one type.
func seek[D events.Data](options events.ReplayOptions, is func(D) bool) *origin {
	var none D
	options.Types = []string{none.EventType()}
	return &origin{options, func(data events.Data) bool { return is(data.(D)) }}
}

// originOfRelease finds the rendering of a release's variants, or the rollback that
// returned to them. If they were rendered in several steps, it takes the earliest,
// since the later ones are for clusters that came after the edit.
func originOfRelease(d *events.Released, cluster string) *origin {
	owed, revisions := map[string]events.Digest{}, map[int]bool{}
	one := slices.Contains(d.Clusters(), cluster)
	for _, variant := range d.Variants {
		for _, name := range variant.Clusters {
			if !one || name == cluster {
				owed[name], revisions[variant.Revision] = variant.ID, true
			}
		}
	}
	if len(owed) == 0 {
		return nil
	}
	options := events.ReplayOptions{Placement: d.Placement, Types: []string{renderedType, new(events.RolledBack).EventType()}}
	return &origin{options, func(data events.Data) bool {
		if back, ok := data.(*events.RolledBack); ok {
			return revisions[back.To]
		}
		for _, revision := range data.(*events.Rendered).Revisions {
			for _, variant := range revision.Variants {
				for _, name := range variant.Clusters {
					if owed[name] == variant.ID {
						delete(owed, name)
					}
				}
			}
		}
		return len(owed) == 0
	}}
}

func originOfWithdrawal(d *events.Withdrawn, cluster string) *origin {
	if !slices.Contains(d.Clusters, cluster) {
		cluster = d.Clusters[0]
	}
	return seek(events.ReplayOptions{Placement: d.Placement, Cluster: cluster}, func(*events.Scheduled) bool { return true })
}

func originOfRun(run events.RunRef) *origin {
	return seek(events.ReplayOptions{Placement: run.Placement}, func(d *events.RunInitialized) bool { return d.RunRef == run })
}

func originOfUpgrade(upgrade events.UpgradeRef) *origin {
	return seek(events.ReplayOptions{Object: string(events.UpgradeKey(upgrade.Rollout))}, func(d *events.UpgradeProgressed) bool {
		return d.UpgradeRef == upgrade && d.Layout != ""
	})
}

// findOrigin returns the sequence of the origin of the first event in a chain that
// has one, or 0.
func findOrigin(ctx context.Context, log Replayer, chain []*events.Event, options events.ReplayOptions) (uint64, error) {
	for _, decision := range chain {
		wanted := originOf(decision, options.Cluster)
		if wanted == nil {
			continue
		}
		wanted.options.Namespace = options.Namespace
		for e, err := range Backward(ctx, log, decision.Seq-1, wanted.options) {
			if err != nil {
				return 0, err
			}
			if wanted.is(e.Data) {
				return e.Seq, nil
			}
		}
		break
	}
	return 0, nil
}
