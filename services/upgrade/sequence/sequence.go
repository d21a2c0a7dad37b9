// Package sequence holds the rules of upgrade sequences: their limits and
// selectors, the files from which they are imported, the clusters and channels
// that they cover, and the versions for which a rollout may be created.
package sequence

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/schemas/pennant"
)

const (
	maxStages    = 15
	maxSoak      = 30 * day
	maxTotalSoak = 90 * day
)

var (
	specPath   = field.NewPath("spec")
	stagesPath = specPath.Child("stages")
)

// Check returns what is wrong with a sequence. Messages number the stages from 1.
func Check(spec *pennant.SequenceSpec) (errs field.ErrorList) {
	if n := len(spec.Stages); n == 0 || n > maxStages {
		return field.ErrorList{field.Invalid(stagesPath, n, fmt.Sprintf("a sequence has 1 to %d stages", maxStages))}
	}
	var total time.Duration
	for i, stage := range spec.Stages {
		errs = append(errs, checkStage(spec, i)...)
		if soak := Length(stage.SoakDuration, 0); soak <= maxSoak && total <= maxTotalSoak {
			total += soak
			if total > maxTotalSoak {
				errs = append(errs, StageError(i, "soakDuration", stage.SoakDuration, "the soaks add up to %s here, and the limit is 90 days", SpanOf(total)))
			}
		}
	}
	for _, setting := range []struct {
		name string
		span pennant.Span
	}{{"forceSoakAfter", spec.ForceSoakAfter}, {"upgradeTimeout", spec.UpgradeTimeout}, {"retryAfter", spec.RetryAfter}} {
		if length, err := ParseSpan(setting.span); setting.span != "" && (err != nil || length < time.Second || length > 365*day) {
			errs = append(errs, field.Invalid(specPath.Child(setting.name), setting.span, "must be a time from 1s to 365d, such as 600s, 36h or 7d"))
		}
	}
	return errs
}

// StageError is a fault in a field of the stage with the given index.
func StageError[V any](index int, name string, value V, format string, args ...any) *field.Error {
	return field.Invalid(stagesPath.Index(index).Child(name), value, fmt.Sprintf("stage %d: ", index+1)+fmt.Sprintf(format, args...))
}

func checkStage(spec *pennant.SequenceSpec, i int) (errs field.ErrorList) {
	stage := spec.Stages[i]
	if len(stage.Fleets) == 0 {
		errs = append(errs, StageError(i, "fleets", "", "it names no fleet"))
	}
	for _, fleet := range stage.Fleets {
		if fleet == "" || len(validation.IsValidLabelValue(fleet)) > 0 {
			errs = append(errs, StageError(i, "fleets", fleet, "the fleet %.80q cannot be the value of the label %s", fleet, pennant.FleetLabel))
		} else if StageWith(spec, fleet) == i && catchAll(spec, fleet) < 0 {
			errs = append(errs, StageError(i, "fleets", fleet, "the fleet %s has no catch-all: add a stage for it without a label selector", fleet))
		}
	}
	if _, err := Compile(stage.LabelSelector); err != nil {
		errs = append(errs, StageError(i, "labelSelector", stage.LabelSelector, "%v", err))
	}
	if soak, err := ParseSpan(stage.SoakDuration); stage.SoakDuration != "" && err != nil {
		errs = append(errs, StageError(i, "soakDuration", stage.SoakDuration, "the soak %v", err))
	} else if soak > maxSoak {
		errs = append(errs, StageError(i, "soakDuration", stage.SoakDuration, "the soak is %s, and the limit is 30 days", SpanOf(soak)))
	}
	if limit := stage.MaxConcurrency; limit != nil && limit.Type == intstr.Int && limit.IntVal < 1 {
		errs = append(errs, StageError(i, "maxConcurrency", limit.IntVal, "at least one cluster must be allowed to upgrade"))
	}
	return errs
}

// Warnings points at stages that can never get a fleet's clusters.
func Warnings(spec *pennant.SequenceSpec) (warnings []string) {
	for i, stage := range spec.Stages {
		for _, fleet := range stage.Fleets {
			if all := catchAll(spec, fleet); all >= 0 && all < i {
				warnings = append(warnings, fmt.Sprintf("stage %d gets no cluster of the fleet %s, since stage %d takes them all", i+1, fleet, all+1))
			}
		}
	}
	return warnings
}

// StageWith returns the index of the first stage that draws from a fleet, or -1.
func StageWith(spec *pennant.SequenceSpec, fleet string) int {
	return slices.IndexFunc(spec.Stages, func(stage pennant.SequenceStage) bool { return slices.Contains(stage.Fleets, fleet) })
}

func catchAll(spec *pennant.SequenceSpec, fleet string) int {
	return slices.IndexFunc(spec.Stages, func(stage pennant.SequenceStage) bool {
		return strings.TrimSpace(stage.LabelSelector) == "" && slices.Contains(stage.Fleets, fleet)
	})
}

// StageOf returns the index of the earliest stage that selects a cluster, or -1.
func StageOf(spec *pennant.SequenceSpec, labels map[string]string) int {
	return slices.IndexFunc(spec.Stages, func(stage pennant.SequenceStage) bool {
		if !slices.Contains(stage.Fleets, labels[pennant.FleetLabel]) {
			return false
		}
		matches, err := Compile(stage.LabelSelector)
		return err == nil && matches(labels)
	})
}

// Layout spells out which clusters the stages select. A rollout cannot outlive a change of it.
func Layout(spec *pennant.SequenceSpec) string {
	var layout strings.Builder
	for _, stage := range spec.Stages {
		fmt.Fprintf(&layout, "%q %q\n", slices.Compact(slices.Sorted(slices.Values(stage.Fleets))), strings.TrimSpace(stage.LabelSelector))
	}
	return layout.String()
}
