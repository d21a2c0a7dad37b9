package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	membersfacts "github.com/pennant-fleet/pennant/services/members/facts"
	"github.com/pennant-fleet/pennant/services/rollout"
	rolloutfacts "github.com/pennant-fleet/pennant/services/rollout/facts"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

// The health of a deleted placement that members still hold.
const (
	Removing Health = "Removing"
	// Kept means that its removal is done, but for objects that stay until a user decides about them.
	Kept Health = "Kept"
)

// Summary is a placement in one line.
type Summary struct {
	Placement events.PlacementID `json:"placement"`
	// Health is that of the most troubled cluster. A placement that has fewer
	// clusters than it wants is Waiting at best.
	Health Health `json:"health"`
	// Revision is the wanted one, and Newest the last cut; both are -1 at first.
	Revision int `json:"revision"`
	Newest   int `json:"newest"`
	// Selected counts the scheduled clusters, and Counts splits them by health.
	Selected int            `json:"selected"`
	Wanted   int            `json:"wanted"`
	Counts   map[Health]int `json:"counts,omitempty"`
	// Unplaced counts the divided replicas that no cluster can take.
	Unplaced int `json:"unplaced,omitempty"`
	// Leftovers counts the clusters that hold something which should be gone.
	Leftovers int `json:"leftovers,omitempty"`
	// Kept counts the objects that members have kept, such as volume claims.
	Kept int `json:"kept,omitempty"`
	// RolledBack is set if the newest revision failed, or an older one was asked for.
	RolledBack bool `json:"rolledBack,omitempty"`
	// RemovalHeld is set while a mass removal waits for confirmation.
	RemovalHeld bool `json:"removalHeld,omitempty"`
	// Blocked says why the hub cannot work out what to send, if it cannot.
	Blocked string `json:"blocked,omitempty"`
	// Absent describes the selectors that name an object which is not there to place.
	Absent  []string  `json:"absent,omitempty"`
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since,omitzero"`
}

// Available reports whether the placement's Available condition is True or, under
// ReportDiff, whether every cluster has compared.
func (sum *Summary) Available() bool {
	return sum.Selected > 0 && sum.Unplaced == 0 && sum.Counts[Available]+sum.Counts[Differs] == sum.Selected
}

// Serving counts the clusters that are available, on the wanted revision or after a rollback.
func (sum *Summary) Serving() int { return sum.Counts[Available] + sum.Counts[RolledBack] }

// Summarize describes a placement whose standings are given.
func Summarize(s *state.State, p *state.Placement, standings []Standing) Summary {
	leftovers := leftoverClusters(s, p.ID)
	sum := Summary{
		Placement: p.ID, Health: Available, Revision: -1, Newest: -1, Selected: len(standings), Wanted: p.Schedule.Wanted,
		Counts: map[Health]int{}, Leftovers: len(leftovers), Since: p.Written,
	}
	sum.Kept = countKept(s, p.ID, leftovers)
	var shortfalls string
	if wanted := rollout.WantedRevision(s, p); wanted != nil {
		sum.Revision, sum.Newest = wanted.Index, p.Newest().Index
		sum.Unplaced, shortfalls = scheduler.Unplaced(p, wanted.Index), scheduler.DescribeShortfalls(s, p, wanted.Index)
	}
	for _, st := range standings {
		sum.Counts[st.Health]++
		sum.Since = display.Later(sum.Since, st.Since)
	}
	// Until the hub has seen the last change, these are about the one before.
	back, removal := rolloutfacts.Of(s).For(p.ID).Rollback, rollout.HeldRemoval(s, p)
	failed := back != nil && (back.Automatic || back.Renewed) && back.Edition == rolloutfacts.Of(s).For(p.ID).Edition && !p.Pending()
	sum.RolledBack, sum.RemovalHeld = failed || sum.Revision < sum.Newest && !p.Pending(), removal != nil
	sum.Blocked, sum.Absent = blocked(s, p), selector.Absent(p)
	trouble, setAside := s.SetAside.About(p.ID.Key())
	switch schedule := scheduler.Condition(s, p, len(standings)); {
	case setAside && !trouble.Slow:
		sum.Health, sum.Message = Failed, trouble.String()
	case p.Invalid != "" && !p.Selection.Pending():
		sum.Health, sum.Message = Failed, p.Invalid
	case schedule.Status == metav1.ConditionUnknown:
		sum.Health, sum.Message = Progressing, schedule.Message
	case failed && sum.Counts[RolledBack] > 0 && sum.Serving()+sum.Counts[Stale] == sum.Selected:
		sum.Health, sum.Message = RolledBack, back.Describe()
	case failed && back.Automatic:
		sum.Health, sum.Message = Failed, back.Describe()
	case removal != nil:
		sum.Health, sum.Message = Waiting, removal.Message
	case len(standings) > 0 && standings[0].Health == Waiting:
		// What a cluster waits for is about the rollout, and names its own clusters.
		sum.Health, sum.Message = Waiting, standings[0].Message
	case len(standings) > 0 && standings[0].Health != Available:
		first := standings[0]
		sum.Health, sum.Message = first.Health, first.Cluster+prose.AndMore(sum.Counts[first.Health]-1)+": "+first.Message
	case len(standings) == 0 || schedule.Status == metav1.ConditionFalse:
		sum.Health, sum.Message = Waiting, schedule.Message
	case sum.Unplaced > 0:
		sum.Health = Waiting
	default:
		sum.Message = strings.Join(p.Unmatched, "; ")
	}
	if missing := p.MissingDependencies(); len(missing) > 0 {
		sum.Message = strings.TrimPrefix(sum.Message+"; "+prose.First(1, missing), "; ")
	}
	for _, note := range []string{shortfalls, scheduler.DescribeMismatches(s, p)} {
		if note != "" {
			sum.Message = strings.TrimPrefix(sum.Message+"; "+note, "; ")
		}
	}
	return sum
}

// blocked says what keeps the hub from rendering a placement for all its clusters.
func blocked(s *state.State, p *state.Placement) string {
	if trouble, setAside := s.SetAside.About(p.ID.Key()); setAside && !trouble.Slow {
		return trouble.String()
	}
	if p.Pending() {
		return ""
	}
	if wanted := rollout.WantedRevision(s, p); p.Invalid == "" && wanted != nil {
		for _, cluster := range state.SortedKeys(wanted.Failures) {
			if p.Targets[cluster].Scheduled() {
				return "its overrides fail on " + cluster + ": " + wanted.Failures[cluster]
			}
		}
	}
	return p.Invalid
}

// SummarizeID describes a placement, also one that is deleted and not yet gone
// from its clusters. It reports false if nothing is left of it.
func SummarizeID(s *state.State, id events.PlacementID) (Summary, bool) {
	if p := s.Placements[id]; p != nil {
		return Summarize(s, p, Standings(s, p)), true
	}
	clusters := leftoverClusters(s, id)
	if len(clusters) == 0 {
		return Summary{}, false
	}
	// The message is about a cluster that is still at work, if there is one.
	busy := slices.IndexFunc(clusters, func(name string) bool { return LeftoverHealth(s, id, name) == Removing })
	first := leftoverOn(s, id, clusters[max(busy, 0)])
	return Summary{
		Placement: id, Health: LeftoverHealth(s, id, first.Cluster), Revision: -1, Newest: -1, Leftovers: len(clusters), Kept: countKept(s, id, clusters),
		Message: first.Cluster + prose.AndMore(len(clusters)-1) + ": " + first.Message, Since: first.Since,
	}, true
}

// LeftoverHealth says whether a cluster is still removing a placement, or has only kept some of its objects.
func LeftoverHealth(s *state.State, id events.PlacementID, cluster string) Health {
	if leftover := s.Leftovers[id][cluster]; leftover != nil && leftover.Outcome.OnlyKept() {
		return Kept
	}
	return Removing
}

func countKept(s *state.State, id events.PlacementID, clusters []string) (n int) {
	for _, name := range clusters {
		n += len(membersfacts.Kept(s, id, name))
	}
	return n
}

// LeftoversOf lists what should be gone of a placement, by cluster.
func LeftoversOf(s *state.State, id events.PlacementID) (list []Leftover) {
	for _, name := range leftoverClusters(s, id) {
		leftover := leftoverOn(s, id, name)
		if kept := membersfacts.Kept(s, id, name); len(kept) > 1 {
			leftover.Message += "; kept: " + nameKept(kept)
		}
		list = append(list, leftover)
	}
	return list
}

func nameKept(kept []membersfacts.KeptObject) string {
	var keys []string
	for _, o := range kept[:min(len(kept), maxListedLeftovers)] {
		keys = append(keys, string(o.Key))
	}
	return strings.Join(keys, ", ") + prose.AndMore(len(kept)-maxListedLeftovers) + "; see pennant kept"
}

func leftoverClusters(s *state.State, id events.PlacementID) []string {
	names := state.SortedKeys(s.Leftovers[id])
	if p := s.Placements[id]; p != nil {
		for name := range p.Targets {
			names = append(names, name)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !isLeftover(s, id, name) })
	slices.Sort(names)
	return slices.Compact(names)
}

// leftoverOn describes one of leftoverClusters.
func leftoverOn(s *state.State, id events.PlacementID, name string) Leftover {
	if leftover := s.Leftovers[id][name]; leftover != nil {
		message := "withdrawn; waiting for the member's report"
		if leftover.Deferred {
			message = "deleted, and not yet withdrawn: " + cmp.Or(rollout.DeletionObstacle(s, id, name, s.Time).String(), "the hub is about to")
		} else if leftover.Outcome != nil {
			message = cmp.Or(rollout.Explain(leftover.Outcome), "being removed")
		}
		return Leftover{id, name, message, leftover.Time}
	}
	p := s.Placements[id]
	target := p.Targets[name]
	if !target.Scheduled() {
		return Leftover{id, name, "no longer scheduled; the rollout has yet to withdraw it", p.Schedule.Time}
	}
	lingering := slices.DeleteFunc(slices.Clone(target.Outcome.Problems), func(p events.Problem) bool { return !p.Lingers() })
	return Leftover{id, name, rollout.Explain(&events.Outcome{Problems: lingering}), target.Since}
}
