package schemas

import (
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

// Version describes a served version by how it differs from the stored one.
// A path has its field names joined by dots; "[]" ends the name of a list.
type Version struct {
	Name string
	// Lacks holds the paths of the fields that this version does not have.
	Lacks []string
	// Requires holds the paths of optional fields that this version requires.
	Requires []string
}

var (
	v1       = Version{Name: "v1"}
	v1alpha1 = Version{Name: "v1alpha1"}

	clusterV1   = Version{Name: "v1", Lacks: []string{"spec.deleteOptions", "status.namespaces"}}
	placementV1 = Version{Name: "v1", Lacks: []string{"spec.strategy.deleteStrategy", "spec.strategy.reportBackStrategy"}}

	strategyV1alpha1 = Version{Name: "v1alpha1", Lacks: []string{"spec.stages[].beforeStageTasks", "spec.stages[].maxConcurrency"}}
	runV1alpha1      = Version{Name: "v1alpha1", Lacks: []string{"spec.state"}, Requires: []string{"spec.resourceSnapshotIndex"}}
)

var otherVersions = map[string][]Version{
	"MemberCluster": {clusterV1},

	"ClusterResourcePlacement": {placementV1},
	"ResourcePlacement":        {placementV1},
	"ClusterResourceOverride":  {v1, v1alpha1},
	"ResourceOverride":         {v1, v1alpha1},

	"ClusterStagedUpdateStrategy": {v1, strategyV1alpha1},
	"StagedUpdateStrategy":        {v1},
	"ClusterStagedUpdateRun":      {v1, runV1alpha1},
	"StagedUpdateRun":             {v1},
	"ClusterApprovalRequest":      {v1, v1alpha1},
	"ApprovalRequest":             {v1},

	"ClusterResourcePlacementEviction":         {v1alpha1},
	"ClusterResourcePlacementDisruptionBudget": {v1alpha1},

	"ClusterResourceBinding":          {v1},
	"ResourceBinding":                 {v1},
	"ClusterResourceSnapshot":         {v1},
	"ResourceSnapshot":                {v1},
	"ClusterSchedulingPolicySnapshot": {v1},
	"SchedulingPolicySnapshot":        {v1},
	"ClusterResourceOverrideSnapshot": {v1, v1alpha1},
	"ResourceOverrideSnapshot":        {v1, v1alpha1},
	"ClusterResourcePlacementStatus":  {v1},
}

// OtherVersions returns the versions at which one of Pennant's kinds is served
// besides the stored one.
func OtherVersions(kind string) []Version { return otherVersions[kind] }

func (v Version) derive(stored apiextensionsv1.CustomResourceDefinitionVersion) apiextensionsv1.CustomResourceDefinitionVersion {
	derived := *stored.DeepCopy()
	derived.Name, derived.Storage = v.Name, false
	for _, path := range v.Lacks {
		edit(derived.Schema.OpenAPIV3Schema, strings.Split(path, "."), removeField)
	}
	for _, path := range v.Requires {
		edit(derived.Schema.OpenAPIV3Schema, strings.Split(path, "."), func(parent *apiextensionsv1.JSONSchemaProps, name string) {
			parent.Required = append(parent.Required, name)
		})
	}
	return derived
}

// edit calls change on the schema that holds the last field of the path.
func edit(schema *apiextensionsv1.JSONSchemaProps, path []string, change func(parent *apiextensionsv1.JSONSchemaProps, name string)) {
	name, isList := strings.CutSuffix(path[0], "[]")
	child := schema.Properties[name]
	switch {
	case len(path) == 1:
		change(schema, name)
	case isList:
		edit(child.Items.Schema, path[1:], change)
	default:
		edit(&child, path[1:], change)
		schema.Properties[name] = child
	}
}

// removeField also removes the parent's rules about the field, which would no longer compile.
func removeField(parent *apiextensionsv1.JSONSchemaProps, name string) {
	delete(parent.Properties, name)
	parent.XValidations = slices.DeleteFunc(parent.XValidations, func(rule apiextensionsv1.ValidationRule) bool {
		return strings.Contains(rule.Rule, "elf."+name) // self or oldSelf
	})
}
