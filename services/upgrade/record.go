package upgrade

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/upgrade/facts"
	"github.com/pennant-fleet/pennant/services/upgrade/sequence"
)

// record adds to news the soaks and the clusters that differ from what the log has.
func record(u *facts.Upgrade, news *events.UpgradeProgressed, stages []stage.Stage, standings [][]standing, progress stage.Progress) {
	var soaks []pennant.Span
	present := map[string]bool{}
	for i := range stages {
		soaks = append(soaks, sequence.SpanOf(stages[i].Soak))
		if i < u.Progress.Current() {
			soaks[i] = u.Soaks[i]
		}
		for _, st := range standings[i] {
			present[st.Name] = true
			last := u.Clusters[st.Name]
			now := events.UpgradeStanding{Stage: i, State: st.state, Reason: reason(st, last, progress.At(i))}
			if last == nil || last.Stage != i || last.State != now.State || last.Reason != now.Reason {
				add(news, now, st.Name)
			}
		}
	}
	if !slices.Equal(soaks, u.Soaks) {
		news.Soaks = soaks
	}
	news.Left = slices.DeleteFunc(state.SortedKeys(u.Clusters), func(name string) bool { return present[name] })
}

// reason gives what hinders a cluster only while its stage runs, so that
// windows add nothing to the log for the stages before and after.
func reason(st standing, last *facts.UpgradeCluster, at stage.Record) string {
	switch passed := !at.Completed.IsZero(); {
	case st.state == pennant.Pending && passed:
		return "its stage completed without it"
	case st.state == pennant.Pending && at.Started.IsZero():
		return ""
	case st.state == pennant.Failed && (passed || st.Why == ""):
		return last.Failure
	}
	return stage.Obstacle{Why: st.Why, Until: st.Until}.String()
}

func add(news *events.UpgradeProgressed, standing events.UpgradeStanding, cluster string) {
	i := slices.IndexFunc(news.Standings, func(other events.UpgradeStanding) bool {
		return other.Stage == standing.Stage && other.State == standing.State && other.Reason == standing.Reason
	})
	if i < 0 {
		i, news.Standings = len(news.Standings), append(news.Standings, standing)
	}
	news.Standings[i].Clusters = append(news.Standings[i].Clusters, cluster)
}
