package placement

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The kinds of envelope.
const (
	KindClusterResourceEnvelope = "ClusterResourceEnvelope"
	KindResourceEnvelope        = "ResourceEnvelope"
)

// ClusterResourceEnvelope wraps cluster-scoped manifests. Members receive the
// manifests and never the envelope.
//
// +kubebuilder:resource:scope=Cluster,categories={fleet,fleet-placement}
type ClusterResourceEnvelope struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Data maps any keys to whole manifests, none of which has a namespace.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=50
	Data map[string]runtime.RawExtension `json:"data"`
}

// ResourceEnvelope wraps manifests of its own namespace. Members receive the
// manifests and never the envelope.
//
// +kubebuilder:resource:scope=Namespaced,categories={fleet,fleet-placement}
type ResourceEnvelope struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Data maps any keys to whole manifests, each of which states the envelope's namespace.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=50
	Data map[string]runtime.RawExtension `json:"data"`
}
