package placement

import "slices"

// Dependencies says whether a placement also takes what its workloads need.
type Dependencies struct {
	// Include adds the ConfigMaps, Secrets, service accounts and volume claims that the
	// selected workloads name, and the Services, autoscalers and disruption budgets that
	// point at those workloads. They come only from namespaces that the placement selects,
	// or from a ResourcePlacement's own.
	Include bool `json:"include"`
	// Except lists dependencies that the members provide themselves. They are neither
	// taken from the hub nor reported as missing. A resource selector can still take one.
	// +kubebuilder:validation:MaxItems=100
	Except []DependencyException `json:"except,omitempty"`
}

// DependencyException names one dependency, or all those of a kind.
type DependencyException struct {
	// Kind is the kind of object.
	// +kubebuilder:validation:Enum=ConfigMap;Secret;ServiceAccount;PersistentVolumeClaim;Service;PodDisruptionBudget;HorizontalPodAutoscaler;VerticalPodAutoscaler;ScaledObject
	Kind string `json:"kind"`
	// Name is the object's name. Without one, every object of the kind is meant.
	Name string `json:"name,omitempty"`
}

// Included reports whether dependencies are asked for. The receiver may be nil.
func (d *Dependencies) Included() bool { return d != nil && d.Include }

// Wants reports whether a dependency is asked for, and is no exception. The receiver may be nil.
func (d *Dependencies) Wants(kind, name string) bool {
	return d.Included() && !slices.ContainsFunc(d.Except, func(e DependencyException) bool {
		return e.Kind == kind && (e.Name == "" || e.Name == name)
	})
}
