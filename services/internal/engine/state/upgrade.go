package state

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
)

// The Kind.group of each kind that upgrades read.
const (
	SequenceKind = pennant.KindRolloutSequence + "." + pennant.Group
	ChannelKind  = pennant.KindReleaseChannel + "." + pennant.Group
	UpgradeKind  = pennant.KindRollout + "." + pennant.Group
)

const (
	// keptUpgrades is how many ended Rollouts of the hub's making a sequence keeps.
	keptUpgrades = 20
	// keptTargets is how many targets a sequence remembers having had.
	keptTargets = 100
)

// Upgrades holds the progress of cluster upgrades.
type Upgrades struct {
	// Rollouts has an entry for each Rollout object, by name.
	Rollouts map[string]*Upgrade `json:",omitempty"`
	// Attempts holds the one open attempt that a cluster can have, whatever its rollout.
	Attempts map[string]*UpgradeAttempt `json:",omitempty"`
	// Tried lists, by sequence, the targets that have had a Rollout. A channel
	// does not start them again, even after the Rollout is deleted.
	Tried map[string][]UpgradeTarget `json:",omitempty"`
}

// UpgradeTarget is a version of one part of a cluster.
type UpgradeTarget struct {
	Type    pennant.UpgradeType
	Version string
}

// Upgrade is a Rollout and what has been decided about it.
type Upgrade struct {
	events.UpgradeRef
	UpgradeTarget
	Sequence string
	// Seq is the event that created it. Made is set unless a user wrote the object.
	Seq              uint64
	Made             bool `json:",omitempty"`
	Created, Updated time.Time

	// Layout is empty until the rollout has met its sequence.
	Layout   events.Digest
	Soaks    []pennant.Span
	Progress stage.Progress
	Clusters map[string]*UpgradeCluster
	End      pennant.UpgradeState `json:",omitempty"`
	Ended    time.Time            `json:",omitzero"`
	Message  string
}

// UpgradeCluster is how one cluster stands in a Rollout.
type UpgradeCluster struct {
	Stage   int
	State   pennant.UpgradeState
	Reason  string `json:",omitempty"`
	Updated time.Time
	// Attempts counts those ordered, and Operation is the event that ordered the last.
	Attempts  int    `json:",omitempty"`
	Operation uint64 `json:",omitempty"`
	// Failure and Failed say how and when the last attempt failed, if it did.
	Failure string    `json:",omitempty"`
	Failed  time.Time `json:",omitzero"`
}

// UpgradeSpec returns the spec of a Rollout, with its controls.
func (s *State) UpgradeSpec(u *Upgrade) *pennant.RolloutSpec {
	return &Decode[pennant.Rollout](s.Objects[events.UpgradeKey(u.Rollout)]).Spec
}

// Sequence returns the spec of a RolloutSequence, or nil.
func (s *State) Sequence(name string) *pennant.SequenceSpec {
	if o := s.Objects[events.SequenceKey(name)]; o != nil {
		return &Decode[pennant.RolloutSequence](o).Spec
	}
	return nil
}

// Of returns a sequence's rollouts, oldest first.
func (v *Upgrades) Of(sequence string) (list []*Upgrade) {
	for _, u := range v.Rollouts {
		if u.Sequence == sequence {
			list = append(list, u)
		}
	}
	slices.SortFunc(list, func(a, b *Upgrade) int { return cmp.Compare(a.Seq, b.Seq) })
	return list
}

// Active returns those of a sequence's rollouts that have not ended, oldest first.
func (v *Upgrades) Active(sequence string) []*Upgrade {
	return slices.DeleteFunc(v.Of(sequence), func(u *Upgrade) bool { return u.End != "" })
}

func (v *Upgrades) fold(s *State, e *events.Event) {
	supported := true
	switch d := e.Data.(type) {
	case *events.ObjectApplied:
		v.written(s, d.Key)
	case *events.ObjectDeleted:
		v.written(s, d.Key)
	case *events.UpgradeCreated:
		supported = v.create(s, d)
	case *events.UpgradeControlled:
		supported = v.control(s, d)
	case *events.UpgradeProgressed:
		supported = v.progress(s, d)
	case *events.UpgradesOrdered:
		supported = v.order(s, d)
	case *events.UpgradesReported:
		v.reported(s, d)
	case *events.UpgradesEnded:
		v.ended(s, d)
	case *events.MetricMeasured:
		if u := v.Rollouts[d.Owner.Name()]; d.Owner.GroupKind() == UpgradeKind {
			supported = u != nil && u.UID == d.UID && u.End == "" && u.Progress.Measure(d, e.Time)
		}
	}
	if !supported {
		s.change.Dropped = append(s.change.Dropped, e.Seq)
	}
}

func (v *Upgrades) written(s *State, key events.Key) {
	name, o := key.Name(), s.Objects[key]
	_, isCluster := key.Cluster()
	switch kind := key.GroupKind(); {
	case kind == UpgradeKind && o == nil:
		delete(v.Rollouts, name)
	case kind == UpgradeKind && (v.Rollouts[name] == nil || v.Rollouts[name].UID != o.UID):
		v.admit(s, o)
	case kind == SequenceKind && o == nil:
		delete(v.Tried, name)
	case isCluster && o == nil:
		v.close(s, name)
	case !isCluster && kind != SequenceKind && kind != ChannelKind:
		return
	}
	// Any of these can change what a sequence has and follows.
	for _, sequence := range s.OfKind(SequenceKind) {
		s.touch(sequence)
	}
}

func (v *Upgrades) admit(s *State, o *Object) {
	spec := &Decode[pennant.Rollout](o).Spec
	u := &Upgrade{
		UpgradeRef: events.UpgradeRef{Rollout: o.Key.Name(), UID: o.UID}, UpgradeTarget: UpgradeTarget{spec.Type, spec.Version},
		Sequence: spec.Sequence, Seq: o.Seq, Created: o.Time, Updated: o.Time,
	}
	put(&v.Rollouts, u.Rollout, u)
	if tried := v.Tried[u.Sequence]; !slices.Contains(tried, u.UpgradeTarget) {
		put(&v.Tried, u.Sequence, lastOf(append(tried, u.UpgradeTarget), keptTargets))
	}
}

func (v *Upgrades) create(s *State, d *events.UpgradeCreated) bool {
	key, e := events.UpgradeKey(d.Rollout), s.event
	overtaken := d.Channel != "" && slices.Contains(v.Tried[d.Sequence], UpgradeTarget{d.Type, d.Version})
	if overtaken || s.Objects[key] != nil || s.Sequence(d.Sequence) == nil {
		return false
	}
	rollout := pennant.Rollout{
		TypeMeta: metav1.TypeMeta{APIVersion: pennant.Group + "/" + pennant.Version, Kind: pennant.KindRollout},
		ObjectMeta: metav1.ObjectMeta{
			Name: d.Rollout, UID: types.UID(fmt.Sprintf("%s-%d", s.Cursor.Hash, e.Seq)), Generation: 1, CreationTimestamp: metav1.NewTime(e.Time),
		},
		Spec: pennant.RolloutSpec{Sequence: d.Sequence, Type: d.Type, Version: d.Version},
	}
	if !s.putUpgrade(&rollout) {
		return false
	}
	v.written(s, key)
	v.Rollouts[d.Rollout].Made = true
	ended := slices.DeleteFunc(v.Of(d.Sequence), func(u *Upgrade) bool { return !u.Made || u.End == "" })
	for _, old := range ended[:max(0, len(ended)-keptUpgrades)] {
		s.deleteObject(events.UpgradeKey(old.Rollout))
		delete(v.Rollouts, old.Rollout)
	}
	return true
}

// control edits the spec, so that a command and kubectl leave the same behind.
func (v *Upgrades) control(s *State, d *events.UpgradeControlled) bool {
	o := s.Objects[events.UpgradeKey(d.Rollout)]
	if o == nil {
		return false
	}
	rollout := *Decode[pennant.Rollout](o)
	switch spec := &rollout.Spec; d.Control {
	case events.PauseUpgrade, events.ResumeUpgrade:
		spec.Paused = d.Control == events.PauseUpgrade
	case events.CancelUpgrade:
		spec.Cancelled = true
	case events.CompleteUpgrade:
		spec.CompleteStages = slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(spec.CompleteStages), d.Stage))))
	}
	rollout.Generation++
	return s.putUpgrade(&rollout)
}

func (s *State) putUpgrade(rollout *pennant.Rollout) bool {
	doc, err := json.Marshal(rollout)
	return err == nil && s.putObject(events.UpgradeKey(rollout.Name), doc, nil) == nil
}

// decided returns the rollout that a decision is about, unless it or its
// sequence has been written since the decision's basis.
func (v *Upgrades) decided(s *State, ref events.UpgradeRef) *Upgrade {
	u := v.Rollouts[ref.Rollout]
	if u == nil || u.UID != ref.UID || u.End != "" || s.writtenSinceBasis(events.UpgradeKey(u.Rollout), events.SequenceKey(u.Sequence)) {
		return nil
	}
	return u
}

func (s *State) writtenSinceBasis(keys ...events.Key) bool {
	return slices.ContainsFunc(keys, func(key events.Key) bool { return s.Objects[key] != nil && s.Objects[key].Seq > s.event.Basis.Seq })
}

func (u *Upgrade) moved(s *State) {
	u.Updated = s.event.Time
	s.touch(events.UpgradeKey(u.Rollout))
}

func (v *Upgrades) progress(s *State, d *events.UpgradeProgressed) bool {
	u, now := v.decided(s, d.UpgradeRef), s.event.Time
	if u == nil {
		return false
	}
	if u.Layout = cmp.Or(u.Layout, d.Layout); d.Soaks != nil {
		u.Soaks = d.Soaks
	}
	u.Progress.Apply(now, d.Transitions...)
	for _, standing := range d.Standings {
		for _, name := range standing.Clusters {
			c := cmp.Or(u.Clusters[name], new(UpgradeCluster))
			c.Stage, c.State, c.Reason, c.Updated = standing.Stage, standing.State, standing.Reason, now
			put(&u.Clusters, name, c)
		}
	}
	for _, name := range d.Left {
		delete(u.Clusters, name)
	}
	if u.End, u.Message = d.End, d.Message; u.End != "" {
		u.Ended = now
		s.touch(events.SequenceKey(u.Sequence))
	}
	u.moved(s)
	return true
}
