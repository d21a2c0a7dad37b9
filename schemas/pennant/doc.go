// Package pennant holds the kinds of the API group pennant.dev: those that
// KubeFleet lacks.
//
// +groupName=pennant.dev
// +versionName=v1alpha1
package pennant

const (
	// Group is the API group of these kinds.
	Group = "pennant.dev"
	// Version is the version that the Go types describe.
	Version = "v1alpha1"
)
