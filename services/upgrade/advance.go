package upgrade

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
	"github.com/pennant-fleet/pennant/services/internal/kube/kubeversion"
	"github.com/pennant-fleet/pennant/services/upgrade/facts"
	"github.com/pennant-fleet/pennant/services/upgrade/sequence"
)

// advanceAll moves each active rollout on. Lower versions go first, and so get a cluster first.
func (r *round) advanceAll() {
	if len(r.active) > 0 && r.spec != nil {
		r.stageOf, r.ordered = map[string]int{}, map[string]bool{}
		for _, c := range r.clusters {
			r.stageOf[c.Name] = sequence.StageOf(r.spec, c.Labels)
		}
		r.calendar = window.Load(r.s, pennant.ActivityUpgrades, r.now)
		r.later = window.Load(r.s, pennant.ActivityUpgrades, r.now.Add(startWithin))
	}
	slices.SortStableFunc(r.active, func(a, b *facts.Upgrade) int {
		return kubeversion.Compare(versionOf(a.UpgradeTarget), versionOf(b.UpgradeTarget))
	})
	for i, u := range r.active {
		before := len(r.Events)
		r.advance(u, r.active[:i])
		if len(r.Events) > before {
			r.Cause = cmp.Or(r.Cause, r.s.Objects[events.UpgradeKey(u.Rollout)].Seq)
		}
	}
}

func (r *round) advance(u *facts.Upgrade, earlier []*facts.Upgrade) {
	controls, news := facts.UpgradeSpec(r.s, u), &events.UpgradeProgressed{UpgradeRef: u.UpgradeRef}
	var start []string
	switch at := u.Progress.Current(); {
	case controls.Cancelled || r.s.Objects[events.UpgradeKey(u.Rollout)].Deleting:
		news.End, news.Message = pennant.Cancelled, "cancelled by a user"
	case r.spec == nil && u.Layout == "":
		news.Message = "waits for the sequence " + r.name + " to be created"
	case r.spec == nil:
		news.End, news.Message = pennant.Cancelled, "cancelled, since its sequence was deleted"
	case at < len(u.Soaks) && slices.Contains(controls.CompleteStages, int32(at+1)):
		news.Transitions = []events.StageTransition{{Stage: at, Name: strconv.Itoa(at + 1), Step: events.StageCompleted}}
	default:
		start = r.runStages(u, earlier, news)
	}
	if news.End != "" || news.Message != u.Message || news.Soaks != nil || len(news.Transitions)+len(news.Standings)+len(news.Left) > 0 {
		r.Events = append(r.Events, news)
	}
	r.order(u, start)
}

// runStages fills in what the stage engine makes of a rollout, and returns the clusters to start.
func (r *round) runStages(u *facts.Upgrade, earlier []*facts.Upgrade, news *events.UpgradeProgressed) []string {
	layout := events.Sum([]byte(r.s.Objects[events.SequenceKey(r.name)].UID + "\n" + sequence.Layout(r.spec)))
	in := stage.Input{
		Policy:   stage.Policy{ForceAfter: sequence.Length(r.spec.ForceSoakAfter, defaultForceAfter), EditCancels: true},
		Progress: slices.Clone(u.Progress), Now: r.now, Paused: facts.UpgradeSpec(r.s, u).Paused, Edited: u.Layout != "" && u.Layout != layout,
	}
	for _, other := range earlier {
		if other.Type == u.Type {
			in.Older = append(in.Older, other.Progress)
		}
	}
	standings := r.standings(u)
	for i := range r.spec.Stages {
		in.Stages = append(in.Stages, r.stage(u, i, standings[i]))
	}
	r.forceLateJoiners(&in)
	out := stage.Advance(in)
	if out.End == stage.Cancelled {
		news.End, news.Message = pennant.Cancelled, "cancelled, since the stages of its sequence were edited"
		return nil
	}
	news.Transitions, news.Message = out.Transitions, out.Obstacle.String()
	if out.End == stage.Finished {
		news.End, news.Message = pennant.Completed, "every stage is complete"
	}
	if !out.Wake.IsZero() {
		r.WakeBy(out.Wake)
	}
	if u.Layout == "" {
		news.Layout = layout
	}
	progress := slices.Clone(u.Progress)
	progress.Apply(r.now, out.Transitions...)
	record(u, news, in.Stages, standings, progress)
	return slices.DeleteFunc(out.Start, func(name string) bool { return !progress.At(r.stageOf[name]).Completed.IsZero() })
}

// forceLateJoiners puts the limit on a stage's length also on a cluster that
// joined it during the soak, which the engine would wait for without end.
func (r *round) forceLateJoiners(in *stage.Input) {
	at := in.Progress.Current()
	if record := in.Progress.At(at); !record.Updated.IsZero() {
		if limit := record.Started.Add(in.Policy.ForceAfter); r.now.Before(limit) {
			r.WakeBy(limit)
		} else {
			in.Progress[at].Forced = true
		}
	}
}

// standings returns those of each stage's clusters. A completed stage takes in no cluster.
func (r *round) standings(u *facts.Upgrade) [][]standing {
	byStage, target := make([][]standing, len(r.spec.Stages)), versionOf(u.UpgradeTarget)
	for _, c := range r.clusters {
		at, last := r.stageOf[c.Name], u.Clusters[c.Name]
		if at >= 0 && (u.Progress.At(at).Completed.IsZero() || last != nil && last.Stage == at) {
			byStage[at] = append(byStage[at], r.standing(u, target, c))
		}
	}
	return byStage
}

// stage describes a stage to the stage engine. Ineligible clusters hold it only while
// no other cluster has been verified, so that no version passes a stage untried.
func (r *round) stage(u *facts.Upgrade, index int, standings []standing) stage.Stage {
	spec := &r.spec.Stages[index]
	described := stage.Stage{Name: strconv.Itoa(index + 1), Soak: sequence.Length(spec.SoakDuration, 0), Metrics: spec.MetricGates}
	if spec.MaxConcurrency != nil {
		limit, _ := intstr.GetScaledValueFromIntOrPercent(spec.MaxConcurrency, len(standings), false) // The schema checked its form.
		described.Concurrency = max(limit, 1)
	}
	if slices.Contains(facts.UpgradeSpec(r.s, u).CompleteStages, int32(index+1)) {
		described.Hold = "it is to be skipped"
	} else if r.contested != nil {
		described.Hold = "its sequence shares a fleet with another"
	}
	var retries, others, ineligible []stage.Member
	for _, st := range standings {
		switch st.state {
		case pennant.Failed:
			retries = append(retries, st.Member)
		case pennant.Ineligible:
			ineligible = append(ineligible, st.Member)
		default:
			others = append(others, st.Member)
		}
	}
	if slices.ContainsFunc(standings, func(st standing) bool { return st.state == pennant.Succeeded }) {
		ineligible = nil
	}
	described.Members = slices.Concat(retries, others, ineligible)
	return described
}
