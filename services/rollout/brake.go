package rollout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// massRemoval is the fewest clusters, or objects, that count as a mass removal.
const massRemoval = 5

// judgeRemoval records that a removal is held, or no longer held, and reports
// whether it did. A removal is held if it leaves fewer than half of the clusters.
func (rd *round) judgeRemoval() bool {
	brake := &rd.r.Brake
	leaving, of := brake.Leaving(rd.p)
	if brake.Of > 0 {
		of = min(of, brake.Of)
	}
	hold := leaving >= massRemoval && leaving*2 > of
	if hold == (brake.Of > 0) {
		return false
	}
	if !hold {
		of = 0
	}
	rd.emit(&events.RemovalHeld{PlacementRef: rd.p.Ref(), Of: of})
	return true
}

// Removal is what the brake holds back until a user confirms it.
type Removal struct {
	// Clusters are those from which the placement would be withdrawn.
	Clusters []string `json:"clusters,omitempty"`
	// Empty is set if a revision would remove every object. Otherwise Objects
	// counts those that it would remove from a cluster.
	Empty   bool   `json:"empty,omitempty"`
	Objects int    `json:"objects,omitempty"`
	Message string `json:"message"`
}

// HeldRemoval returns what the brake holds back, or nil.
func HeldRemoval(s *state.State, p *state.Placement) *Removal {
	r := facts.Of(s).For(p.ID)
	b := newBrake(p, r)
	removal := Removal{Clusters: b.clusters}
	var held []string
	if len(b.clusters) > 0 {
		held = append(held, fmt.Sprintf("withdraw the placement from %d of its %d clusters (%s)",
			len(b.clusters), max(r.Brake.Of, len(b.clusters)), some(b.clusters)))
	}
	if loss := b.worstLoss(s); loss != nil {
		held = append(held, loss.String())
		removal.Empty = loss.empty
		if !loss.empty {
			removal.Objects = len(loss.keys)
		}
	}
	if len(held) == 0 {
		return nil
	}
	removal.Message = heldMessage(p, strings.Join(held, " and "))
	return &removal
}

// brake says which of a placement's removals wait for a confirmation.
type brake struct {
	p *state.Placement
	r *facts.Rollout
	// clusters are those on which it keeps the placement, sorted.
	clusters []string
	// losses remembers each comparison, since most clusters make the same move.
	losses map[move]*loss
}

// move is a step from one list of objects to another. Variants of one revision
// have the same list, unless an override or a chart adds or deletes objects.
type move struct {
	from, to               int
	fromVariant, toVariant events.Digest
}

// loss is a removal of objects that is held.
type loss struct {
	keys []events.Key
	// of counts the objects before. empty is set if none would be left.
	of    int
	empty bool
}

func newBrake(p *state.Placement, r *facts.Rollout) *brake {
	b := &brake{p: p, r: r}
	if r.Brake.Of > 0 || !anyScheduled(p) {
		b.clusters = r.Brake.Unconfirmed(p)
	}
	return b
}

func anyScheduled(p *state.Placement) bool {
	for _, t := range p.Targets {
		if t.Scheduled() {
			return true
		}
	}
	return false
}

func (rd *round) theBrake() *brake {
	if rd.brake == nil {
		rd.brake = newBrake(rd.p, rd.r)
	}
	return rd.brake
}

func (b *brake) holds(cluster string) bool {
	_, held := slices.BinarySearch(b.clusters, cluster)
	return held
}

// worstLoss returns the largest loss that the content being rolled out would bring a cluster.
func (b *brake) worstLoss(s *state.State) (worst *loss) {
	revision, run := WantedRevision(s, b.p), facts.Of(s).Runs[b.r.Active]
	if run != nil {
		revision = b.p.Revision(run.Revision)
	}
	if revision == nil || b.r.Rollback != nil {
		return nil
	}
	worstCluster := ""
	for cluster, t := range b.p.Targets {
		to := b.p.Variants[revision.Rendered[cluster]]
		if run != nil && run.Members[cluster] != nil {
			to = b.p.Variants[run.Members[cluster].Variant]
		}
		if to == nil && len(revision.Objects) > 0 {
			continue
		}
		if to == nil {
			// An empty revision need not be rendered to be judged.
			to = &state.Variant{Revision: revision.Index}
		}
		l := b.objects(t, to)
		if l != nil && t.Scheduled() && (worst == nil || len(l.keys) > len(worst.keys) || len(l.keys) == len(worst.keys) && cluster < worstCluster) {
			worst, worstCluster = l, cluster
		}
	}
	return worst
}

// objects returns what a cluster would lose by a variant, if the brake holds that.
func (b *brake) objects(t *state.Target, to *state.Variant) *loss {
	if !t.Released() || t.Variant == to.ID {
		return nil
	}
	from := b.p.Variants[t.Variant]
	m := move{from: from.Revision, to: to.Revision}
	if b.reshapes(from) || b.reshapes(to) {
		m.fromVariant, m.toVariant = from.ID, to.ID
	}
	l, known := b.losses[m]
	if !known {
		l = b.compare(from, to)
		state.Put(&b.losses, m, l)
	}
	return l
}

// compare judges a move, leaving out the removals that have been accepted already.
func (b *brake) compare(from, to *state.Variant) *loss {
	before, after := b.p.Revision(from.Revision), b.p.Revision(to.Revision)
	changed := after.Seq
	if len(to.Dropped) > 0 {
		changed = max(changed, b.p.OverridesChanged)
	}
	if _, removed := state.Delta(from.Objects(), to.Objects()); len(removed) == 0 || changed <= b.r.Brake.EmptyConfirmed {
		return nil
	}
	accepted := b.accepted(before, after)
	had := slices.DeleteFunc(slices.Clone(from.Objects()), func(ref events.ManifestRef) bool {
		_, listed := before.Find(ref.Key)
		_, kept := accepted.Find(ref.Key)
		return listed && !kept
	})
	return massLoss(had, to.Objects())
}

// reshapes reports whether a variant has other objects than its revision.
func (b *brake) reshapes(v *state.Variant) bool {
	// Both lists are sorted, so one pass finds each replaced object that the revision has.
	replaced := v.Replaced
	for _, ref := range b.p.Revision(v.Revision).Objects {
		if len(replaced) == 0 {
			break
		}
		if replaced[0].Key == ref.Key {
			replaced = replaced[1:]
		}
	}
	return len(v.Dropped)+len(replaced) > 0
}

// massLoss returns the loss if going from one sorted list to another removes every
// object, a Namespace, or at least massRemoval objects and more than half.
func massLoss(had, gets []events.ManifestRef) *loss {
	_, removed := state.Delta(had, gets)
	l := &loss{keys: removed, of: len(had), empty: len(gets) == 0}
	if len(l.keys) > 0 && l.empty || slices.ContainsFunc(l.keys, isNamespace) || len(l.keys) >= massRemoval && len(l.keys)*2 > l.of {
		return l
	}
	return nil
}

// accepted returns the last revision from before up to after that a user has confirmed,
// or that the fleet has reached by small steps. A cluster that lags does not
// bring its removals up again.
func (b *brake) accepted(before, after *state.Revision) *state.Revision {
	accepted := before
	for _, revision := range b.p.Revisions {
		if revision.Index <= before.Index || revision.Index > after.Index {
			continue
		}
		if revision.Seq <= b.r.Brake.EmptyConfirmed || slices.Contains(b.r.Good, revision.Index) && massLoss(accepted.Objects, revision.Objects) == nil {
			accepted = revision
		}
	}
	return accepted
}

// holdsAll reports whether the placement is on clusters only because the brake keeps it there.
func (b *brake) holdsAll() bool { return len(b.clusters) > 0 && !anyScheduled(b.p) }

func isNamespace(key events.Key) bool { return key.GroupKind() == state.NamespaceKind }

func (l *loss) String() string {
	if l.empty {
		return "remove every object of the placement"
	}
	var names []string
	for _, key := range l.keys {
		if isNamespace(key) {
			names = slices.Insert(names, 0, string(key))
		} else {
			names = append(names, string(key))
		}
	}
	return fmt.Sprintf("remove %d of the placement's %d objects (%s)", len(l.keys), l.of, prose.First(3, names))
}

func heldMessage(p *state.Placement, what string) string {
	return "the change would " + what + ", so it is held; " + confirmHint(p)
}

func confirmHint(p *state.Placement) string {
	return "to go ahead, run: pennant rollout confirm " + string(p.ID)
}
