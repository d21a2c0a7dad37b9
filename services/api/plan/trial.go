package plan

import (
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// A plan asks at most maxTrials members for a dry run, parallelTrials at a time.
const maxTrials, parallelTrials = 20, 5

// Trial is one member's dry run of what some clusters would get.
type Trial struct {
	Clusters []string `json:"clusters"`
	// Member is the one of them that was asked. NotAsked says why none answered.
	Member   string `json:"member,omitempty"`
	NotAsked string `json:"notAsked,omitempty"`
	wire.Tried
}

// trialJob is a trial that has yet to run.
type trialJob struct {
	trial   *Trial
	request wire.Trial
}

// addTrials gives a placement a trial for each move that writes something, and
// returns those that a member can be asked for.
func (c *comparison) addTrials(change *Placement, moves groups[move], access Access) (jobs []trialJob) {
	old, updated := c.before.Placements[change.ID], c.after.Placements[change.ID]
	if updated == nil || updated.WantedSettings().Apply.Type == placement.ReportDiff {
		return nil
	}
	for _, m := range moves.keys {
		trial := &Trial{Clusters: moves.members[m]}
		if old != nil && old.Settings != nil && old.Settings.Apply.Type == placement.ReportDiff {
			m.from = nil // It was only compared, so all of it would be written.
		}
		edits, _ := m.edits()
		if len(edits) == 0 {
			continue
		}
		change.Trials = append(change.Trials, trial)
		at := slices.IndexFunc(trial.Clusters, func(name string) bool { return c.before.Clusters[name] != nil && c.before.Clusters[name].Reachable() })
		switch {
		case access != SeeContents:
			// A member's refusal can quote the object.
			trial.NotAsked = "that needs the right to read the placement's resource snapshots"
		case at < 0:
			trial.NotAsked = "none of these clusters is reachable"
		default:
			trial.Member = trial.Clusters[at]
			jobs = append(jobs, trialJob{trial, c.trialOf(trial, edits, updated)})
		}
	}
	return jobs
}

// trialOf writes in the member's shares. It leaves out the objects with secret values, which a plan does not store.
func (c *comparison) trialOf(trial *Trial, edits []edit, p *state.Placement) wire.Trial {
	request := wire.Trial{Settings: p.WantedSettings()}
	sizes := p.WantedSizes(trial.Member, headedFor(p, trial.Member).Revision)
	for _, e := range edits {
		own, omitted := state.SizesOf(sizes, e.to.Key)
		if omitted {
			trial.Skipped = append(trial.Skipped, wire.Remark{Key: e.to.Key, Message: "this member has no share of it"})
		} else if manifest := c.after.Manifest(e.to.Digest); len(events.SealedRefs(manifest.Body)) == 0 {
			request.Manifests = append(request.Manifests, state.WithSizes(manifest, own))
		} else {
			trial.Skipped = append(trial.Skipped, wire.Remark{Key: e.to.Key, Message: "it holds secret values"})
		}
	}
	return request
}

func (pl Planner) runTrials(jobs []trialJob) {
	var running errgroup.Group
	running.SetLimit(parallelTrials)
	for i, job := range jobs {
		if i >= maxTrials {
			job.trial.Member, job.trial.NotAsked = "", fmt.Sprintf("a plan asks at most %d members", maxTrials)
			continue
		}
		running.Go(func() error {
			tried, err := pl.Try(job.trial.Member, job.request)
			if err != nil {
				job.trial.NotAsked = err.Error()
			}
			tried.Skipped = append(job.trial.Skipped, tried.Skipped...)
			job.trial.Tried = tried
			return nil
		})
	}
	_ = running.Wait() // each trial keeps its own error
}
