package validate

import (
	"cmp"
	"strconv"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/schemas/placement"
)

func init() {
	register(rolloutSettings, placement.Group, placement.KindClusterResourcePlacement, placement.KindResourcePlacement)
	register(stagedStrategy, placement.Group, placement.KindStagedStrategy, placement.ScopedKind(placement.KindStagedStrategy, ""))
	register(stagedRun, placement.Group, placement.KindStagedRun, placement.ScopedKind(placement.KindStagedRun, ""))
}

func rolloutSettings(r *report, _, p *anyPlacement) {
	path, strategy := specPath.Child("strategy"), &p.Spec.Strategy
	r.forbidIf(strategy.AutoRun != nil && strategy.Type != placement.External, path.Child("autoRun"), "it needs the strategy type External")
	r.autoRollback(path.Child("autoRollback"), strategy.AutoRollback)
	if rolling := strategy.RollingUpdate; rolling != nil && rolling.MaxUnavailable != nil {
		if n, err := intstr.GetScaledValueFromIntOrPercent(rolling.MaxUnavailable, 100, true); err == nil && n == 0 {
			r.warn(path.Child("rollingUpdate", "maxUnavailable"), "with 0, no available cluster is ever updated in place")
		}
	}
	namespaced := p.Kind == placement.KindResourcePlacement
	for i, dependency := range strategy.DependsOn {
		at := path.Child("dependsOn").Index(i)
		r.forbidIf(!namespaced && dependency.Scope == placement.DependencyNamespaced, at.Child("scope"),
			"a ClusterResourcePlacement can depend only on others of its kind")
		r.forbidIf(dependency.Name == p.Name && (!namespaced || dependency.Scope != placement.DependencyCluster), at,
			"a placement that depends on itself is a cycle")
	}
}

func (r *report) autoRollback(path *field.Path, rollback *placement.AutoRollback) {
	if rollback != nil {
		r.atLeastOne(path.Child("failureThreshold"), rollback.FailureThreshold)
	}
}

// atLeastOne covers the integer form; the schema's pattern covers the percentage.
func (r *report) atLeastOne(path *field.Path, value *intstr.IntOrString) {
	if value == nil {
		return
	}
	if n, err := intstr.GetScaledValueFromIntOrPercent(value, 100, true); err != nil || n < 1 {
		r.fail(field.Invalid(path, value.String(), "must be an integer of at least 1, or a percentage"))
	}
}

func stagedStrategy(r *report, _, strategy *placement.StagedUpdateStrategy) {
	var names []string
	for i, stage := range strategy.Spec.Stages {
		path := specPath.Child("stages").Index(i)
		names = append(names, stage.Name)
		r.labelSelector(path.Child("labelSelector"), stage.LabelSelector)
		if stage.LabelSelector == nil {
			r.warn(path.Child("labelSelector"), "an absent selector matches no cluster; {} matches all")
		}
		if key := stage.SortingLabelKey; key != "" {
			r.invalid(path.Child("sortingLabelKey"), key, validation.IsQualifiedName(key))
		}
		r.atLeastOne(path.Child("maxConcurrency"), stage.MaxConcurrency)
		r.forbidIf(placement.FindTask(stage.BeforeStageTasks, placement.TimedWait) != nil, path.Child("beforeStageTasks"),
			"only an Approval can come before a stage")
		r.stageTasks(path.Child("beforeStageTasks"), stage.BeforeStageTasks)
		r.stageTasks(path.Child("afterStageTasks"), stage.AfterStageTasks)
	}
	unique(r, specPath.Child("stages"), names)
	r.autoRollback(specPath.Child("autoRollback"), strategy.Spec.AutoRollback)
}

func (r *report) stageTasks(path *field.Path, tasks []placement.StageTask) {
	var types []placement.TaskType
	for i, task := range tasks {
		types = append(types, task.Type)
		wait := path.Index(i).Child("waitTime")
		r.forbidIf(task.Type == placement.Approval && task.WaitTime != nil, wait, "an Approval has no waitTime")
		if task.Type == placement.TimedWait && (task.WaitTime == nil || task.WaitTime.Duration <= 0) {
			r.fail(field.Required(wait, "a TimedWait needs a waitTime above 0"))
		}
	}
	unique(r, path, types)
}

func stagedRun(r *report, old, run *placement.StagedUpdateRun) {
	spec := run.Spec
	state := cmp.Or(spec.State, placement.StateInitialize)
	if old == nil {
		r.nameFitsLabel(run.Name)
		r.invalid(specPath.Child("placementName"), spec.PlacementName, validation.IsDNS1123Subdomain(spec.PlacementName))
		r.invalid(specPath.Child("stagedRolloutStrategyName"), spec.StagedRolloutStrategyName, validation.IsDNS1123Subdomain(spec.StagedRolloutStrategyName))
		if index, err := strconv.Atoi(cmp.Or(spec.ResourceSnapshotIndex, "0")); err != nil || index < 0 {
			r.fail(field.Invalid(specPath.Child("resourceSnapshotIndex"), spec.ResourceSnapshotIndex, "must be the number of a revision"))
		}
		if state == placement.StateInitialize {
			r.warn(specPath.Child("state"), "the run changes no cluster until its state is Run")
		}
		return
	}
	r.fail(apivalidation.ValidateImmutableField(spec.PlacementName, old.Spec.PlacementName, specPath.Child("placementName"))...)
	r.fail(apivalidation.ValidateImmutableField(spec.StagedRolloutStrategyName, old.Spec.StagedRolloutStrategyName, specPath.Child("stagedRolloutStrategyName"))...)
	r.fail(apivalidation.ValidateImmutableField(spec.ResourceSnapshotIndex, old.Spec.ResourceSnapshotIndex, specPath.Child("resourceSnapshotIndex"))...)
	was := cmp.Or(old.Spec.State, placement.StateInitialize)
	r.forbidIf(state != was && state != placement.StateRun && (was != placement.StateRun || state != placement.StateStop), specPath.Child("state"),
		"cannot go from "+string(was)+" to "+string(state)+"; a run goes from Initialize to Run, and then between Run and Stop")
}
