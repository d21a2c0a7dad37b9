package validate

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/kube/kubeversion"
	"github.com/pennant-fleet/pennant/services/upgrade/sequence"
)

func init() {
	register(rolloutSequence, pennant.Group, pennant.KindRolloutSequence)
	register(releaseChannel, pennant.Group, pennant.KindReleaseChannel)
	register(upgradeRollout, pennant.Group, pennant.KindRollout)
}

func rolloutSequence(r *report, _, updated *pennant.RolloutSequence) {
	r.invalid(field.NewPath("metadata", "name"), updated.Name, validation.IsDNS1035Label(updated.Name))
	r.fail(sequence.Check(&updated.Spec)...)
	r.warnings = append(r.warnings, sequence.Warnings(&updated.Spec)...)
}

func releaseChannel(r *report, old, updated *pennant.ReleaseChannel) {
	r.nameFitsLabel(updated.Name)
	if updated.Spec == (pennant.ChannelSpec{}) {
		r.fail(field.Required(specPath, "set version, agentVersion or both"))
	}
	var before pennant.ChannelSpec
	if old != nil {
		before = old.Spec
	}
	r.channelVersion(specPath.Child("version"), pennant.ControlPlane, before.Version, updated.Spec.Version)
	r.channelVersion(specPath.Child("agentVersion"), pennant.Agent, before.AgentVersion, updated.Spec.AgentVersion)
}

func (r *report) channelVersion(path *field.Path, part pennant.UpgradeType, before, after string) {
	if after == "" {
		return
	}
	target, err := kubeversion.ParseTarget(part, after)
	if err != nil {
		r.fail(field.Invalid(path, after, err.Error()))
	} else if previous, err := kubeversion.Parse(before); err == nil && target.Before(previous) {
		r.fail(field.Invalid(path, after, fmt.Sprintf("this is a downgrade from %s; if that was a mistake, cancel its rollouts, delete the channel and create it again", before)))
	}
}

func upgradeRollout(r *report, _, updated *pennant.Rollout) {
	if _, err := kubeversion.ParseTarget(updated.Spec.Type, updated.Spec.Version); err != nil {
		r.fail(field.Invalid(specPath.Child("version"), updated.Spec.Version, err.Error()))
	}
}
