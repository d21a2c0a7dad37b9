package scheduler

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"reflect"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/match"
	"github.com/pennant-fleet/pennant/services/internal/kube/workload"
	rolloutfacts "github.com/pennant-fleet/pennant/services/rollout/facts"
	"github.com/pennant-fleet/pennant/services/scheduler/facts"
)

// divider divides the workloads of one placement over its picked clusters. It works
// after the override service, so it knows what each cluster would run.
type divider struct {
	*round
	rollout *rolloutfacts.Rollout
	reader  *workload.Reader
	// clusters holds the picked ones, sorted by name.
	clusters []pickedCluster
	// afresh is set if the present shares do not count, and byUser if a user has asked for that.
	afresh, byUser bool
	ledger         *ledger
}

// pickedCluster is what holds for every workload on one cluster.
type pickedCluster struct {
	*state.Cluster
	target *state.Target
	weight int32
	// closed says why the cluster takes no more replicas, if it does not.
	closed string
	// leaving is set if its replicas are to move to other clusters.
	leaving bool
}

func (r *round) newDivider() *divider {
	d := &divider{round: r, rollout: rolloutfacts.Of(r.s).For(r.p.ID), reader: workload.NewReader(r.s.Manifest)}
	d.ledger = newLedger(d)
	answered := r.p.Dividing.Answered
	d.byUser = r.p.Rebalance.ByUser > answered
	d.afresh = r.p.Rebalance.Seq > answered || r.sumDivision() != r.p.Dividing.Policy

	weights := r.policy.Replicas.Weights
	selectors := make([]match.Labels, len(weights))
	for i := range weights {
		selectors[i] = match.NewLabels(&weights[i].ClusterSelector)
	}
	for _, name := range r.p.Scheduled() {
		c := d.judge(r.s.Clusters[name])
		for i, selector := range selectors {
			if selector.Matches(c.Labels) {
				c.weight = max(c.weight, weights[i].Weight)
			}
		}
		d.clusters = append(d.clusters, c)
	}
	return d
}

func (d *divider) judge(cluster *state.Cluster) pickedCluster {
	c := pickedCluster{Cluster: cluster, target: d.p.Targets[cluster.Name], closed: cmp.Or(d.ineligible(cluster), d.untolerated(cluster))}
	if !d.afresh && d.unreleasable(c) {
		c.closed = cmp.Or(c.closed, notYet)
	}
	switch due := d.failoverTime(cluster); {
	case d.leftOutOfRun(c):
		c.closed, c.leaving = "in no stage of the staged run", true
	case c.closed != "" && d.byUser, !c.Reachable() && slices.Contains(d.p.Dividing.Relieved, c.Name):
		c.leaving = true
	case due.After(d.now):
		d.result.WakeBy(due)
	default:
		c.leaving = !due.IsZero()
	}
	return c
}

func (d *divider) latestRun() *rolloutfacts.Run {
	return rolloutfacts.Of(d.s).Runs[cmp.Or(d.rollout.Active, d.rollout.Last)]
}

// unreleasable reports whether a cluster has nothing of the placement, and gets nothing until a user acts.
func (d *divider) unreleasable(c pickedCluster) bool {
	run := d.latestRun()
	needsRun := d.p.External() && run != nil && run.Result != "" && run.Members[c.Name] == nil && run.Policy != rolloutfacts.PolicyOf(d.p)
	fails := d.p.Newest() != nil && d.p.Newest().Failures[c.Name] != ""
	return !c.target.Released() && (needsRun || fails || d.p.Invalid != "")
}

// leftOutOfRun reports whether a cluster has nothing of the placement, and the latest run will bring it nothing.
func (d *divider) leftOutOfRun(c pickedCluster) bool {
	run := d.latestRun()
	return run != nil && !c.target.Released() && run.Members[c.Name] != nil && run.Members[c.Name].Stage == events.NoStage
}

// sumDivision sums the fields of the policy whose edit has everything divided afresh.
func (r *round) sumDivision() events.Digest {
	replicas := *r.policy.Replicas
	replicas.MoveUnavailable = nil
	wanted, _ := r.policy.Wanted()
	text, _ := json.Marshal([]any{replicas, wanted, r.digest}) // it holds nothing that can fail
	return events.Sum(text)
}

// readyToDivide reports whether the services that come first have answered.
func readyToDivide(p *state.Placement) bool {
	return !p.Selection.Pending() && !p.SchedulePending() && !p.Rendering.Pending()
}

// nextInTurn returns the placement that may take room next, of those that wait to. One that cannot be decided holds up no other.
func nextInTurn(s *state.State) events.PlacementID {
	for _, id := range facts.Of(s).Turns.Waiting {
		if _, setAside := s.SetAside[name][string(id)]; !setAside && readyToDivide(s.Placements[id]) {
			return id
		}
	}
	return ""
}

// divide returns the decision on shares that the log lacks, or nil.
func (r *round) divide() *events.Divided {
	waiting := slices.Contains(facts.Of(r.s).Turns.Waiting, r.p.ID)
	if !waiting && !r.p.Divides() && !r.p.Dividing.Pending() || !readyToDivide(r.p) {
		return nil
	}
	if _, setAside := r.s.SetAside[name][string(r.p.ID)]; waiting && !setAside && nextInTurn(r.s) != r.p.ID {
		return nil
	}
	divided := &events.Divided{PlacementRef: r.p.Ref()}
	if r.policy.Divides() {
		r.newDivider().fill(divided)
	}
	if waiting || r.p.Dividing.Pending() || len(divided.Divisions) > 0 || !slices.Equal(divided.Relieved, r.p.Dividing.Relieved) {
		return divided
	}
	return nil
}

func (d *divider) fill(divided *events.Divided) {
	divided.Policy = d.sumDivision()
	for _, c := range d.clusters {
		if c.leaving && !c.Reachable() {
			divided.Relieved = append(divided.Relieved, c.Name)
		}
	}
	var made []*state.Division
	for _, revision := range d.liveRevisions() {
		listed := events.DividedRevision{Index: revision.Index}
		for _, w := range d.workloadsOf(revision) {
			id := divisionID(w)
			listed.Divisions = append(listed.Divisions, id)
			if slices.ContainsFunc(made, func(other *state.Division) bool { return other.ID == id }) {
				continue
			}
			sp := d.newSplit(revision, w)
			division := sp.division(id, made)
			made = append(made, division)
			d.ledger.note(division)
			divided.Promises = divided.Promises || sp.grows()
			if !sameDivision(division, d.p.Dividing.Divisions[id]) {
				divided.Divisions = append(divided.Divisions, division.Event())
			}
			// No event marks the end of a promise.
			if division.Why != "" && d.ledger.deducted {
				d.result.WakeBy(d.now.Add(promiseLasts))
			}
		}
		divided.Revisions = append(divided.Revisions, listed)
	}
	divided.TakesRoom = divided.Promises && d.policy.CountsRoom()
}

// liveRevisions returns the revisions that clusters have or may get next. Revisions with the same counts share a division,
// which goes by the pods of the first. So the one that the clusters are headed for leads, and then the newest.
func (d *divider) liveRevisions() []*state.Revision {
	live := map[int]*state.Revision{}
	for _, revision := range d.p.ToRender() {
		live[revision.Index] = revision
	}
	for _, t := range d.p.Targets {
		if variant := d.p.Variants[t.Variant]; variant != nil && live[variant.Revision] == nil {
			live[variant.Revision] = d.p.Revision(variant.Revision)
		}
	}
	rank := func(r *state.Revision) int {
		if back, run := d.rollout.Rollback, d.latestRun(); back != nil && back.To == r.Index || back == nil && d.p.External() && run != nil && run.Revision == r.Index {
			return math.MaxInt
		}
		return r.Index
	}
	return slices.SortedFunc(maps.Values(live), func(a, b *state.Revision) int { return cmp.Compare(rank(b), rank(a)) })
}

// variantOf returns what a cluster has or would get of a revision, or nil if that is not known.
func variantOf(p *state.Placement, revision *state.Revision, cluster string) *state.Variant {
	if variant := p.Variants[revision.Rendered[cluster]]; variant != nil {
		return variant
	}
	if variant := p.Variants[p.Targets[cluster].Variant]; variant != nil && variant.Revision == revision.Index {
		return variant
	}
	return nil
}

// workloadsOf returns a revision's workloads, sorted by key. Where a chart gives clusters different counts, the largest is divided.
func (d *divider) workloadsOf(revision *state.Revision) []workload.Workload {
	largest, seen := map[events.Key]workload.Workload{}, map[*state.Variant]bool{nil: true}
	add := func(objects []events.ManifestRef) {
		for _, w := range d.reader.Find(objects) {
			known, found := largest[w.Key]
			if !found || cmp.Or(cmp.Compare(w.Replicas(), known.Replicas()), cmp.Compare(len(w.Counts), len(known.Counts))) > 0 {
				largest[w.Key] = w
			}
		}
	}
	// Overrides cannot change a count, so only charts make the variants worth reading.
	if slices.ContainsFunc(revision.Bundles, func(bundle events.BundleVersion) bool { return bundle.Chart != "" }) {
		for _, c := range d.clusters {
			if variant := variantOf(d.p, revision, c.Name); !seen[variant] {
				seen[variant] = true
				add(variant.Objects())
			}
		}
	}
	if len(seen) == 1 {
		add(revision.Objects)
	}
	return slices.SortedFunc(maps.Values(largest), func(a, b workload.Workload) int { return cmp.Compare(a.Key, b.Key) })
}

func divisionID(w workload.Workload) events.Digest {
	text, _ := json.Marshal(w.Counts) // it holds nothing that can fail
	return events.Sum(append(text, w.Version...))
}

func sameDivision(a, b *state.Division) bool {
	return b != nil && a.Shortfall == b.Shortfall && a.Started == b.Started && slices.Equal(a.Barred, b.Barred) &&
		slices.Equal(a.Finished, b.Finished) && reflect.DeepEqual(a.Counts, b.Counts)
}
