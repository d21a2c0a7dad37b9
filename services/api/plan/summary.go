package plan

import "github.com/pennant-fleet/pennant/events"

// Summary counts what a plan does. An object counts once for each placement, on
// however many clusters it changes.
type Summary struct {
	// Hub counts the request's objects by what happens to them.
	Hub map[events.Action]int
	// Clusters counts those on which anything would change.
	Clusters                             int
	Added, Changed, Overwritten, Deleted int
	// Refused counts the objects that members refused in their dry runs, and
	// Failures the overrides that cannot be rendered.
	Refused, Failures int
}

// Summarize counts what the plan does.
func (p *Plan) Summarize() Summary {
	sum := Summary{Hub: map[events.Action]int{}}
	for _, result := range p.Results {
		sum.Hub[result.Action]++
	}
	clusters := map[string]bool{}
	for _, change := range p.Placements {
		added, changed, overwritten, deleted := objectSet{}, objectSet{}, objectSet{}, objectSet{}
		var on []string
		unlisted := 0
		for _, variant := range change.Variants {
			on, unlisted = append(on, variant.Clusters...), max(unlisted, variant.Changed-len(variant.Objects))
			for _, object := range variant.Objects {
				if object.Added {
					added[object.Key] = true
				} else {
					changed[object.Key] = true
				}
			}
		}
		for _, shares := range change.Shares {
			for _, step := range shares.Steps {
				if step.Before != step.After {
					on = append(on, step.Clusters...)
				}
			}
			// Without the diffs, a workload that changes too may be counted already.
			if !added[shares.Workload] && unlisted == 0 {
				changed[shares.Workload] = true
			}
		}
		for _, o := range change.Overwrites {
			on, overwritten[o.Key] = append(on, o.Clusters...), true
		}
		for _, deletion := range change.Deletions {
			if !deletion.Abandoned {
				on = append(on, deletion.Clusters...)
				for _, key := range deletion.Objects {
					deleted[key] = true
				}
			}
		}
		for _, trial := range change.Trials {
			sum.Refused += len(trial.Refused)
		}
		for _, name := range on {
			clusters[name] = true
		}
		sum.Added, sum.Changed = sum.Added+len(added), sum.Changed+len(changed)+unlisted
		sum.Overwritten, sum.Deleted, sum.Failures = sum.Overwritten+len(overwritten), sum.Deleted+len(deleted), sum.Failures+len(change.Failures)
	}
	sum.Clusters = len(clusters)
	return sum
}

type objectSet map[events.Key]bool
