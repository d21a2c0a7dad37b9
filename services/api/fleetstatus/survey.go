package fleetstatus

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
	"github.com/pennant-fleet/pennant/services/internal/kube/statuskind"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// The reasons of the conditions that sum the fleet up.
const (
	reasonReady     = "ClustersReady"
	reasonWaiting   = "ClustersNotReady"
	reasonNotPlaced = "NotPlaced"
)

// sighting is how an object is on one cluster that should have it.
type sighting struct {
	cluster string
	wire.Status
	// current is set if the copy has the hub's present manifest, after overrides.
	current bool
	// outdated is set if that manifest is yet to be sent or applied, or the agent's last word is about another.
	outdated bool
	// inferred is set if the agent has told nothing of the object, but that its whole
	// release is available. So it is with an older agent, and just after a restart.
	inferred bool
	// share is the cluster's part of a divided workload's replicas.
	share int32
	// problem is what the member's report on its release says is wrong with the object.
	problem string
}

func (c *sighting) observed() bool { return c.current && !c.Behind }
func (c *sighting) ready() bool    { return c.observed() && c.Health <= wire.HealthUntracked }

// trouble ranks a sighting, from 0 for the best.
func (c *sighting) trouble() int {
	switch {
	case c.ready() && c.inferred:
		return 0
	case c.ready() && c.Health == wire.HealthAvailable:
		return 1
	case c.ready():
		return 2 // Its health cannot be tracked.
	case !c.current && c.Health != wire.HealthUnapplied:
		return 3 // It waits for its turn to get this version.
	case c.current && c.Health != wire.HealthFailed:
		return 4 // It is at work on this version.
	case c.Health == wire.HealthUnapplied:
		return 5
	}
	return 6 // This version has failed there.
}

// worstFirst orders sightings the same way on every replica.
func worstFirst(a, b sighting) int {
	return cmp.Or(cmp.Compare(b.trouble(), a.trouble()), cmp.Compare(a.cluster, b.cluster))
}

// survey is how an object is across the fleet.
type survey struct {
	object *state.Object
	kind   statuskind.Kind
	// sightings has an entry for each reachable cluster that should have the object, and worst is one of them.
	sightings []sighting
	worst     sighting
	// unreachable holds the other clusters that should have it.
	unreachable map[string]bool
	// selected is set if a placement holds the object, and mirrored if one asks for its copy's status unchanged.
	selected, mirrored bool
	divided            bool
	// ready counts the sightings that are.
	ready int
	// unbalanced is set while the shares of a divided workload do not add up, or that of a Job is out of reach.
	unbalanced bool
	// observed is the status's observedGeneration.
	observed int64
}

// compute works out an object's status.
func (b *Board) compute(s *state.State, o *state.Object) shown {
	// An envelope is not its contents, and a hook runs apart from the placement's other objects.
	if len(o.Placed) != 1 || o.Placed[0].Key != o.Key || hook.Of(s.Manifest(o.Placed[0].Digest)).IsHook() {
		return shown{written: o.Version}
	}
	v := b.survey(s, o)
	rendered := v.mirror(s)
	switch {
	case rendered != nil:
	case v.kind == statuskind.Custom:
		rendered = v.custom(b.host)
	case v.kind != statuskind.None:
		rendered = builtIn[v.kind](v)
	}
	return shown{status: rendered, written: o.Version, observed: v.observed}
}

func (b *Board) survey(s *state.State, o *state.Object) *survey {
	v := &survey{object: o, kind: KindOf(o.Key), unreachable: map[string]bool{}}
	var holders []*state.Placement
	for _, id := range s.MaySelect(o.Key) {
		if p := s.Placements[id]; s.Selects(p, o) {
			mirrors := p.MirrorsTo(placement.OriginalResource)
			if mirrors || p.WantedSettings().Apply.Type != placement.ReportDiff {
				holders, v.selected, v.mirrored = append(holders, p), true, v.mirrored || mirrors
			}
		}
	}
	for _, p := range holders {
		b.sight(s, v, p, holders)
	}
	if len(holders) > 1 {
		// Placements share one copy on a cluster, so the best word on it counts.
		slices.SortFunc(v.sightings, func(a, b sighting) int { return cmp.Or(cmp.Compare(a.cluster, b.cluster), worstFirst(b, a)) })
		v.sightings = slices.CompactFunc(v.sightings, func(a, b sighting) bool { return a.cluster == b.cluster })
	}
	v.tally(b.shown[o.Key].observed)
	return v
}

// tally draws the conclusions from the sightings. observed is the generation to stay at while a cluster is behind.
func (v *survey) tally(observed int64) {
	if len(v.sightings) == 0 {
		return
	}
	v.worst, v.observed = slices.MinFunc(v.sightings, worstFirst), v.object.Generation
	for i := range v.sightings {
		if c := &v.sightings[i]; c.ready() {
			v.ready++
		} else if !c.observed() {
			v.observed = observed
		}
	}
}

// sight adds the clusters of one placement to a survey.
func (b *Board) sight(s *state.State, v *survey, p *state.Placement, holders []*state.Placement) {
	key, handle := v.object.Key, unique.Make(v.object.Key)
	// rendered stays empty while the placement's last rendering has an older version of the object, or of an override.
	var rendered map[string]events.Digest
	// After an edit that was taken back, a copy may still tell of the time before it. So if the
	// object is new in this revision, its copies count only once their members have reported.
	edited := true
	if revision := p.Current(); revision != nil {
		if ref, _ := revision.Find(key); ref == v.object.Placed[0] && !overridesPending(p) {
			rendered = revision.Rendered
		}
		if i := slices.Index(p.Revisions, revision); i > 0 {
			edited = v.object.Seq > p.Revisions[i-1].Seq
		}
	}
	var job *state.Division
	if v.kind == statuskind.Job {
		job = newestDivision(p, key)
	}
	if job != nil && lostPart(p, job) {
		v.unbalanced = true
	}
	v.sightings = slices.Grow(v.sightings, len(p.Targets))
	for name, target := range p.Targets {
		variant := p.Variants[rendered[name]]
		wanted := variant.DigestOf(key)
		if !target.Scheduled() || variant != nil && wanted == "" {
			continue // An override may leave the object out.
		}
		released := wanted != "" && p.Variants[target.Variant].DigestOf(key) == wanted
		sent := p.SentVariant(target).DigestOf(key)
		c := sighting{cluster: name, problem: problemOf(target.Outcome, key)}
		if share, divided := p.Share(name, key); divided {
			c.share, v.divided = share, true
		}
		// No other cluster makes up for a part that is yet to be sent, or unfinished and out of reach.
		if job != nil && hasPart(job, name) &&
			(sent == "" || !s.Clusters[name].Reachable() && (!released || target.Phase() != events.PhaseAvailable)) {
			v.unbalanced = true
		}
		if released && sent == "" {
			continue // A Job is not sent to a cluster that has no share of it.
		}
		if !s.Clusters[name].Reachable() {
			v.unreachable[name] = true
			continue
		}
		told, known := b.copyOn(name, handle)
		c.outdated = !released || known && (told.Digest != sent || told.Health == wire.HealthUnapplied) || !known && target.Outcome == nil
		switch {
		case !known && released && target.Phase() == events.PhaseAvailable:
			c.current, c.inferred = true, true
		case !known:
		// A bundle or an envelope can bring another object of the same name, whose status is not ours to show.
		case told.Digest == sent || slices.ContainsFunc(holders, func(h *state.Placement) bool { return h.ID == told.Placement }):
			c.Status = told.Status
			c.current = released && told.Digest == sent && told.Health != wire.HealthUnapplied && (target.Outcome != nil || !edited)
			if c.problem != "" {
				c.Health = max(c.Health, wire.HealthStarting) // The report is quicker than the copy.
			}
		}
		v.sightings = append(v.sightings, c)
	}
}

// newestDivision returns a workload's division in the newest revision that has one, or nil.
func newestDivision(p *state.Placement, key events.Key) *state.Division {
	for _, revision := range slices.Backward(p.Revisions) {
		if division := p.Dividing.Find(revision.Index, key); division != nil {
			return division
		}
	}
	return nil
}

// hasPart reports whether a cluster should run some of a Job.
func hasPart(job *state.Division, cluster string) bool {
	return slices.ContainsFunc(job.Counts, func(count state.DividedCount) bool { return count.Shares[cluster] > 0 })
}

// lostPart reports whether a cluster has gone before finishing its part of a Job, and no other has taken that on.
func lostPart(p *state.Placement, job *state.Division) bool {
	for _, count := range job.Counts {
		for name := range count.Shares {
			if t := p.Targets[name]; (t == nil || !t.Scheduled()) && !job.HasFinished(name) {
				return true
			}
		}
	}
	return false
}

// overridesPending is true from an edit of one of a placement's overrides until that is rendered.
func overridesPending(p *state.Placement) bool {
	return p.Rendering.Pending() && p.Rendering.Answered < p.OverridesChanged
}

// allReady is never true of an object that is placed nowhere.
func (v *survey) allReady() bool { return v.ready > 0 && v.ready == len(v.sightings) && !v.unbalanced }

// condition sums the fleet up. Its time is that of the object's last write, on which all replicas agree.
func (v *survey) condition(name string, holds bool) metav1.Condition {
	c := metav1.Condition{Type: name, Status: metav1.ConditionFalse, Reason: reasonWaiting, Message: v.message(), LastTransitionTime: metav1.NewTime(v.object.Time)}
	if holds {
		c.Status = metav1.ConditionTrue
	}
	if v.allReady() {
		c.Reason = reasonReady
	} else if len(v.sightings)+len(v.unreachable) == 0 {
		c.Reason = reasonNotPlaced
	}
	return c
}

// conditions returns Ready and, while that is false, Reconciling, for which Helm and Flux wait on any kind.
func (v *survey) conditions() []metav1.Condition {
	if v.allReady() {
		return []metav1.Condition{v.condition("Ready", true)}
	}
	return []metav1.Condition{v.condition("Ready", false), v.condition("Reconciling", true)}
}

func (v *survey) message() string {
	switch {
	case !v.selected:
		return "no placement applies this object"
	case len(v.sightings)+len(v.unreachable) == 0:
		return "its placement has no cluster for it"
	}
	message := fmt.Sprintf("ready on %d of %s", v.ready, prose.Count(len(v.sightings)+len(v.unreachable), "cluster"))
	if v.ready < len(v.sightings) {
		message += "; " + v.worst.cluster + ": " + v.worst.explain()
	} else if v.unbalanced {
		message += "; their shares do not add up to the replicas that are wanted"
	}
	if names := state.SortedKeys(v.unreachable); len(names) > 0 {
		message += "; not reachable: " + names[0] + prose.AndMore(len(names)-1)
	}
	return message
}

func problemOf(outcome *events.Outcome, key events.Key) string {
	if outcome == nil {
		return ""
	}
	for _, problem := range outcome.Problems {
		if problem.Key == key && !problem.Lingers() && problem.Reason != events.ReasonAwaitingSharer {
			return cmp.Or(problem.Message, problem.Reason)
		}
	}
	return ""
}

// explain says why a sighting is not ready.
func (c *sighting) explain() string {
	switch {
	case c.problem != "" && (c.current || c.Health == wire.HealthUnapplied || c.Status == wire.Status{}):
		return c.problem
	case c.Health == wire.HealthUnapplied:
		return "it could not be applied"
	case !c.current:
		return "it does not have this version yet"
	}
	return "it is not ready"
}

func encode[T any](status T) json.RawMessage {
	data, _ := json.Marshal(status) // It is plain data.
	return data
}

// convert gives conditions the type that a kind has for them.
func convert[T any](conditions []metav1.Condition) (typed []T) {
	_ = json.Unmarshal(encode(conditions), &typed) // All such types have these fields.
	return typed
}
