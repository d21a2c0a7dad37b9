package sequence

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/kubeversion"
	"github.com/pennant-fleet/pennant/services/internal/version"
	"github.com/pennant-fleet/pennant/services/upgrade/facts"
)

// Admit refuses a commit that gives a fleet to two sequences, or creates a
// Rollout that CheckTarget refuses. Neither depends on the order of writes, and
// one commit can move a fleet between sequences.
func Admit(s *state.State, commit []*events.Event) error {
	var written []*events.ObjectApplied
	for _, e := range commit {
		if d, ok := e.Data.(*events.ObjectApplied); ok && d.Key.Group() == pennant.Group {
			written = append(written, d)
		}
	}
	if len(written) == 0 {
		return nil
	}
	after, err := specsAfter(s, commit)
	if err != nil {
		return err
	}
	for _, d := range written {
		var fault *field.Error
		switch kind := d.Key.GroupKind(); {
		case kind == facts.SequenceKind:
			fault = claimed(d.Key.Name(), after)
		case kind == facts.UpgradeKind && s.Objects[d.Key] == nil:
			var rollout pennant.Rollout
			if err := json.Unmarshal(d.Object, &rollout); err != nil {
				return err
			}
			if err := CheckTarget(s, after[rollout.Spec.Sequence], &rollout.Spec); err != nil {
				fault = field.Invalid(specPath.Child("version"), rollout.Spec.Version, err.Error())
			}
		}
		if fault != nil {
			return apierrors.NewInvalid(schema.GroupKind{Group: pennant.Group, Kind: d.Key.Kind()}, d.Key.Name(), field.ErrorList{fault})
		}
	}
	return nil
}

func specsAfter(s *state.State, commit []*events.Event) (map[string]*pennant.SequenceSpec, error) {
	after := specs(s)
	for _, e := range commit {
		if d, ok := e.Data.(*events.ObjectDeleted); ok && d.Key.GroupKind() == facts.SequenceKind {
			delete(after, d.Key.Name())
		} else if d, ok := e.Data.(*events.ObjectApplied); ok && d.Key.GroupKind() == facts.SequenceKind {
			var written pennant.RolloutSequence
			if err := json.Unmarshal(d.Object, &written); err != nil {
				return nil, err
			}
			after[d.Key.Name()] = &written.Spec
		}
	}
	return after, nil
}

func claimed(name string, all map[string]*pennant.SequenceSpec) *field.Error {
	others := slices.DeleteFunc(state.SortedKeys(all), func(other string) bool { return other == name })
	for i, stage := range all[name].Stages {
		for _, fleet := range stage.Fleets {
			for _, other := range others {
				if StageWith(all[other], fleet) >= 0 {
					return StageError(i, "fleets", fleet, "the fleet %s is already in the sequence %s, and a fleet belongs to one", fleet, other)
				}
			}
		}
	}
	return nil
}

// CheckTarget says why a user may not create a rollout in a sequence, which is
// nil if it does not exist yet. A version that some cluster is past and none is
// behind is a downgrade.
func CheckTarget(s *state.State, spec *pennant.SequenceSpec, rollout *pennant.RolloutSpec) error {
	target, err := kubeversion.ParseTarget(rollout.Type, rollout.Version)
	if err != nil {
		return err
	}
	if rollout.Type == pennant.Agent && !version.Compatible(version.Release, rollout.Version) {
		return fmt.Errorf("agent %s is more than %d minor releases from this hub, %s", rollout.Version, version.Window, version.Release)
	}
	for _, u := range facts.Of(s).Active(rollout.Sequence) {
		if Same(u.UpgradeTarget, rollout.Type, target) && !facts.UpgradeSpec(s, u).Cancelled {
			return fmt.Errorf("%s is already rolling it out", u.Rollout)
		}
	}
	if spec == nil {
		return nil
	}
	var downgrade error
	for _, c := range Clusters(s, spec) {
		switch current, err := Current(c, rollout.Type); {
		case err != nil:
		case current.Before(target):
			return nil
		case target.Before(current) && downgrade == nil:
			downgrade = fmt.Errorf("stage %d: %s has its %s at %s and no cluster is behind %s, so this is a downgrade",
				StageOf(spec, c.Labels)+1, c.Name, rollout.Type.Word(), current, target)
		}
	}
	return downgrade
}

// Same reports whether a recorded target is the given one, however it was spelled.
func Same(recorded facts.UpgradeTarget, part pennant.UpgradeType, target kubeversion.Version) bool {
	return recorded.Type == part && strings.TrimPrefix(recorded.Version, "v") == strings.TrimPrefix(target.String(), "v")
}

// keptUpgrades is how many ended Rollouts of the hub's making a sequence keeps.
const keptUpgrades = 20

// Create returns the event that makes a Rollout, under a name that is free.
func Create(s *state.State, sequence string, part pennant.UpgradeType, target kubeversion.Version) *events.UpgradeCreated {
	words := strings.FieldsFunc(strings.ToLower(target.Tag()[1:]), func(r rune) bool { return r == '+' || r == '-' || r == '.' })
	version := strings.Join(append([]string{strings.Join(words[:3], ".")}, words[3:]...), "-")
	stem := sequence + "-" + version + "-" + part.Word()
	name := stem
	for n := 2; s.Objects[events.UpgradeKey(name)] != nil; n++ {
		name = stem + "-" + strconv.Itoa(n)
	}
	created := &events.UpgradeCreated{Rollout: name, Sequence: sequence, Type: part, Version: target.String()}
	if s.Features.Level() > 1 {
		created.Forgotten = facts.Of(s).EndedBefore(sequence, keptUpgrades)
	}
	return created
}
