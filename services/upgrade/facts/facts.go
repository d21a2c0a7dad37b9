// Package facts is the upgrade service's part of the fold: how far each upgrade
// has come, and the attempts that agents are carrying out. Users know an upgrade
// as an object of the kind Rollout.
package facts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
)

// The Kind.group of each kind that upgrades read.
const (
	SequenceKind = pennant.KindRolloutSequence + "." + pennant.Group
	ChannelKind  = pennant.KindReleaseChannel + "." + pennant.Group
	UpgradeKind  = pennant.KindRollout + "." + pennant.Group
)

// keptTargets is how many targets a sequence remembers having had.
const keptTargets = 100

// Upgrades holds the progress of cluster upgrades.
type Upgrades struct {
	// ByName has an entry for each Rollout object.
	ByName map[string]*Upgrade `json:",omitempty"`
	// Attempts holds the one open attempt that a cluster can have, whatever its rollout.
	Attempts map[string]*UpgradeAttempt `json:",omitempty"`
	// Tried lists, by sequence, the targets that have had a Rollout. A channel
	// does not start them again, even after the Rollout is deleted.
	Tried map[string][]UpgradeTarget `json:",omitempty"`
}

// Of returns the upgrade service's facts in a state.
var Of = state.Register("upgrade", 50, (*Upgrades).fold)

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

	// PausedBy and CancelledBy name the user who set that control, while it is set.
	PausedBy    string `json:",omitempty"`
	CancelledBy string `json:",omitempty"`
	// SkippedBy holds, by number, who asked to skip each stage before it had completed.
	SkippedBy map[int32]string `json:",omitempty"`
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
func UpgradeSpec(s *state.State, u *Upgrade) *pennant.RolloutSpec {
	return &state.Decode[pennant.Rollout](s.Objects[events.UpgradeKey(u.Rollout)]).Spec
}

// Sequence returns the spec of a RolloutSequence, or nil.
func Sequence(s *state.State, name string) *pennant.SequenceSpec {
	if o := s.Objects[events.SequenceKey(name)]; o != nil {
		return &state.Decode[pennant.RolloutSequence](o).Spec
	}
	return nil
}

// OfSequence returns a sequence's rollouts, oldest first.
func (v *Upgrades) OfSequence(sequence string) (list []*Upgrade) {
	for _, u := range v.ByName {
		if u.Sequence == sequence {
			list = append(list, u)
		}
	}
	slices.SortFunc(list, func(a, b *Upgrade) int { return cmp.Compare(a.Seq, b.Seq) })
	return list
}

// Active returns those of a sequence's rollouts that have not ended, oldest first.
func (v *Upgrades) Active(sequence string) []*Upgrade {
	return slices.DeleteFunc(v.OfSequence(sequence), func(u *Upgrade) bool { return u.End != "" })
}

// EndedBefore names a sequence's ended Rollouts of the hub's making, all but the newest n.
func (v *Upgrades) EndedBefore(sequence string, n int) (names []string) {
	for _, u := range v.OfSequence(sequence) {
		if u.Made && u.End != "" {
			names = append(names, u.Rollout)
		}
	}
	return names[:max(0, len(names)-n)]
}

func (v *Upgrades) fold(s *state.Folding) {
	e := s.Event
	supported := true
	switch d := e.Data.(type) {
	case *events.ObjectApplied:
		v.written(s, d.Key)
		if d.Key.GroupKind() == UpgradeKind {
			v.noteControls(s, d.Key.Name())
		}
	case *events.ObjectDeleted:
		v.written(s, d.Key)
	case *events.UpgradeCreated:
		supported = v.create(s, d)
	case *events.UpgradeControlled:
		supported = v.control(s, d)
		v.noteControls(s, d.Rollout)
	case *events.UpgradeProgressed:
		supported = v.progress(s, d)
	case *events.UpgradesOrdered:
		supported = v.order(s, d)
	case *events.UpgradesReported:
		v.reported(s, d)
	case *events.UpgradesEnded:
		v.ended(s, d)
	case *events.MetricMeasured:
		if u := v.ByName[d.Owner.Name()]; d.Owner.GroupKind() == UpgradeKind {
			supported = u != nil && u.UID == d.UID && u.End == "" && u.Progress.Measure(d, e.Time)
		}
	}
	if !supported {
		s.Drop()
	}
}

func (v *Upgrades) written(s *state.Folding, key events.Key) {
	name, o := key.Name(), s.Objects[key]
	_, isCluster := key.Cluster()
	switch kind := key.GroupKind(); {
	case kind == UpgradeKind && o == nil:
		delete(v.ByName, name)
	case kind == UpgradeKind && (v.ByName[name] == nil || v.ByName[name].UID != o.UID):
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
		s.Touch(sequence)
	}
}

func (v *Upgrades) admit(s *state.Folding, o *state.Object) {
	spec := &state.Decode[pennant.Rollout](o).Spec
	u := &Upgrade{
		UpgradeRef: events.UpgradeRef{Rollout: o.Key.Name(), UID: o.UID}, UpgradeTarget: UpgradeTarget{spec.Type, spec.Version},
		Sequence: spec.Sequence, Seq: o.Seq, Created: o.Time, Updated: o.Time,
	}
	state.Put(&v.ByName, u.Rollout, u)
	if tried := v.Tried[u.Sequence]; !slices.Contains(tried, u.UpgradeTarget) {
		state.Put(&v.Tried, u.Sequence, state.LastOf(append(tried, u.UpgradeTarget), keptTargets))
	}
}

func (v *Upgrades) create(s *state.Folding, d *events.UpgradeCreated) bool {
	key, e := events.UpgradeKey(d.Rollout), s.Event
	overtaken := d.Channel != "" && slices.Contains(v.Tried[d.Sequence], UpgradeTarget{d.Type, d.Version})
	if overtaken || s.Objects[key] != nil || Sequence(s.State, d.Sequence) == nil {
		return false
	}
	rollout := pennant.Rollout{
		TypeMeta: metav1.TypeMeta{APIVersion: pennant.Group + "/" + pennant.Version, Kind: pennant.KindRollout},
		ObjectMeta: metav1.ObjectMeta{
			Name: d.Rollout, UID: types.UID(fmt.Sprintf("%s-%d", s.Cursor.Hash, e.Seq)), Generation: 1, CreationTimestamp: metav1.NewTime(e.Time),
		},
		Spec: pennant.RolloutSpec{Sequence: d.Sequence, Type: d.Type, Version: d.Version},
	}
	if !putUpgrade(s, &rollout) {
		return false
	}
	v.written(s, key)
	v.ByName[d.Rollout].Made = true
	forgotten := d.Forgotten
	if s.Features.Level() == 1 {
		// At that level the event cannot name them, and the number is part of the format.
		forgotten = v.EndedBefore(d.Sequence, 20)
	}
	for _, name := range forgotten {
		if old := v.ByName[name]; old != nil && old.Made && old.End != "" {
			s.DeleteObject(events.UpgradeKey(name))
			delete(v.ByName, name)
		}
	}
	return true
}

// control edits the spec, so that a command and kubectl leave the same behind.
func (v *Upgrades) control(s *state.Folding, d *events.UpgradeControlled) bool {
	o := s.Objects[events.UpgradeKey(d.Rollout)]
	if o == nil {
		return false
	}
	rollout := *state.Decode[pennant.Rollout](o)
	switch spec := &rollout.Spec; d.Control {
	case events.PauseUpgrade, events.ResumeUpgrade:
		spec.Paused = d.Control == events.PauseUpgrade
	case events.CancelUpgrade:
		spec.Cancelled = true
	case events.CompleteUpgrade:
		spec.CompleteStages = slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(spec.CompleteStages), d.Stage))))
	}
	rollout.Generation++
	return putUpgrade(s, &rollout)
}

// noteControls names the event's author for each control that the event has set.
func (v *Upgrades) noteControls(s *state.Folding, name string) {
	u := v.ByName[name]
	if u == nil {
		return
	}
	spec := UpgradeSpec(s.State, u)
	setBy := func(set bool, before string) string {
		if !set {
			return ""
		}
		return cmp.Or(before, s.Event.Author)
	}
	u.PausedBy = setBy(spec.Paused, u.PausedBy)
	u.CancelledBy = setBy(spec.Cancelled || s.Objects[events.UpgradeKey(name)].Deleting, u.CancelledBy)
	open := func(number int32) bool { return u.Progress.At(int(number - 1)).Completed.IsZero() }
	maps.DeleteFunc(u.SkippedBy, func(number int32, _ string) bool {
		return open(number) && !slices.Contains(spec.CompleteStages, number)
	})
	for _, number := range spec.CompleteStages {
		if open(number) {
			state.Put(&u.SkippedBy, number, setBy(true, u.SkippedBy[number]))
		}
	}
}

func putUpgrade(s *state.Folding, rollout *pennant.Rollout) bool {
	doc, err := json.Marshal(rollout)
	return err == nil && s.PutObject(events.UpgradeKey(rollout.Name), doc, nil) == nil
}

// decided returns the rollout that a decision is about, unless it or its
// sequence has been written since the decision's basis.
func (v *Upgrades) decided(s *state.Folding, ref events.UpgradeRef) *Upgrade {
	u := v.ByName[ref.Rollout]
	if u == nil || u.UID != ref.UID || u.End != "" || s.WrittenSinceBasis(events.UpgradeKey(u.Rollout), events.SequenceKey(u.Sequence)) {
		return nil
	}
	return u
}

func (u *Upgrade) moved(s *state.Folding) {
	u.Updated = s.Event.Time
	s.Touch(events.UpgradeKey(u.Rollout))
}

func (v *Upgrades) progress(s *state.Folding, d *events.UpgradeProgressed) bool {
	u, now := v.decided(s, d.UpgradeRef), s.Event.Time
	if u == nil {
		return false
	}
	u.Layout = cmp.Or(u.Layout, d.Layout)
	if d.Soaks != nil {
		u.Soaks = d.Soaks
	}
	u.Progress.Apply(now, d.Transitions...)
	for _, standing := range d.Standings {
		for _, name := range standing.Clusters {
			c := cmp.Or(u.Clusters[name], new(UpgradeCluster))
			c.Stage, c.State, c.Reason, c.Updated = standing.Stage, standing.State, standing.Reason, now
			state.Put(&u.Clusters, name, c)
		}
	}
	for _, name := range d.Left {
		delete(u.Clusters, name)
	}
	u.End, u.Message = d.End, d.Message
	if u.End != "" {
		u.Ended = now
		s.Touch(events.SequenceKey(u.Sequence))
	}
	u.moved(s)
	return true
}
