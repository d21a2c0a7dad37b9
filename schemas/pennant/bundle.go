package pennant

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The kinds of bundles.
const (
	KindClusterBundle = "ClusterBundle"
	KindBundle        = "Bundle"
)

// Annotations of a bundle.
const (
	// AnnotationAuthor holds an Author as JSON. The hub writes it.
	AnnotationAuthor = Group + "/author"
	// AnnotationFetch makes the hub fetch at once whenever its value changes.
	AnnotationFetch = Group + "/fetch"
)

// Author is the user who last wrote a bundle's spec. The bundle may hold only what they may create.
type Author struct {
	Name   string   `json:"name"`
	Groups []string `json:"groups,omitempty"`
	// Revocations counts how often the user had been revoked by then. After one more, the author may do nothing.
	Revocations int `json:"revocations,omitempty"`
	// Impersonator is the user who logged in, if they acted under Name. Their revocation counts too.
	Impersonator            string `json:"impersonator,omitempty"`
	ImpersonatorRevocations int    `json:"impersonatorRevocations,omitempty"`
}

// ClusterBundle is a named set of manifests that one selector places whole, whatever their scope and namespace.
//
// +kubebuilder:resource:scope=Cluster,categories={fleet}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ClusterBundle struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the manifests, or says where they come from.
	Spec BundleSpec `json:"spec"`
	// Status says what was last fetched and rendered.
	Status BundleStatus `json:"status,omitempty"`
}

// Bundle is a named set of manifests of its own namespace, which one selector places whole.
//
// +kubebuilder:resource:scope=Namespaced,categories={fleet}
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Bundle struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the manifests, or says where they come from.
	Spec BundleSpec `json:"spec"`
	// Status says what was last fetched and rendered.
	Status BundleStatus `json:"status,omitempty"`
}

// BundleSpec holds a bundle's manifests, or says where they come from.
type BundleSpec struct {
	// Namespace is for objects that name none, and is a chart's release namespace.
	// The default is a Bundle's own, and default for a ClusterBundle.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`
	Namespace string `json:"namespace,omitempty"`
	// Source is followed by the hub. It holds plain manifests, a kustomization or a chart.
	Source *BundleSource `json:"source,omitempty"`
	// Manifests are the objects themselves, in place of a source. `pennant apply --bundle` writes them.
	// +listType=atomic
	Manifests []runtime.RawExtension `json:"manifests,omitempty"`
	// Helm gives a chart its values.
	Helm *HelmSettings `json:"helm,omitempty"`
	// ClusterScopedKinds lists custom kinds, as Kind.group, whose objects have no namespace.
	// It is needed only for kinds whose CRD is neither on the hub nor in a ClusterBundle.
	// +listType=set
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:Pattern=`^[A-Z][A-Za-z0-9]*\.[a-z0-9.-]+$`
	ClusterScopedKinds []string `json:"clusterScopedKinds,omitempty"`
}

// HelmSettings gives a chart its name and its values.
type HelmSettings struct {
	// ReleaseName is what templates see as .Release.Name. The default is the bundle's name.
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([a-z0-9.-]{0,51}[a-z0-9])?$`
	ReleaseName string `json:"releaseName,omitempty"`
	// SkipHooks leaves out the chart's hooks, as Helm's --no-hooks does.
	SkipHooks bool `json:"skipHooks,omitempty"`
	// SkipCRDs leaves out the chart's folder crds, as Helm's --skip-crds does.
	SkipCRDs   bool `json:"skipCRDs,omitempty"`
	HelmValues `json:",inline"`
	// ClusterValues are for some clusters. Every entry that matches applies, in order, after the values for all.
	// +kubebuilder:validation:MaxItems=1000
	ClusterValues []ClusterValues `json:"clusterValues,omitempty"`
}

// All returns the values for all clusters, and then each entry of ClusterValues. The settings may be nil.
func (h *HelmSettings) All() []*HelmValues {
	if h == nil {
		return nil
	}
	all := []*HelmValues{&h.HelmValues}
	for i := range h.ClusterValues {
		all = append(all, &h.ClusterValues[i].HelmValues)
	}
	return all
}

// HelmValues are merged over the chart's own, in the order of these fields.
type HelmValues struct {
	// ValuesFiles are files in the source, by their paths from the chart's folder. A path can hold variables.
	// +kubebuilder:validation:MaxItems=20
	ValuesFiles []string `json:"valuesFiles,omitempty"`
	// ValuesFrom reads values from Secrets on the hub.
	// +kubebuilder:validation:MaxItems=20
	ValuesFrom []SecretValues `json:"valuesFrom,omitempty"`
	// Values can hold variables, such as ${MEMBER-CLUSTER-NAME}.
	// +kubebuilder:pruning:PreserveUnknownFields
	Values *runtime.RawExtension `json:"values,omitempty"`
}

// ClusterValues are values for the clusters that match a selector.
type ClusterValues struct {
	// ClusterSelector matches clusters by label. {} matches all.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`
	HelmValues      `json:",inline"`
}

// SecretValues reads values from one key of a Secret on the hub.
type SecretValues struct {
	// SecretRef names the Secret.
	SecretRef SecretRef `json:"secretRef"`
	// Key is the one in the Secret's data. The default is values.yaml.
	// +kubebuilder:validation:MaxLength=253
	Key string `json:"key,omitempty"`
	// Path, such as auth.password, makes the key's content that one value. Without it, the content is YAML with values.
	// +kubebuilder:validation:Pattern=`^[^.]+(\.[^.]+){0,30}$`
	Path string `json:"path,omitempty"`
}

// BundleStatus says what was last fetched and rendered.
type BundleStatus struct {
	// Conditions holds Ready, which is False with the reason if the last fetch or a rendering failed.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Origin is the state of the source that the bundle's objects come from.
	Origin *Origin `json:"origin,omitempty"`
	// Objects counts the bundle's objects. A chart may give some clusters more or fewer.
	Objects int `json:"objects,omitempty"`
	// Renderings counts a chart's distinct outputs.
	Renderings int `json:"renderings,omitempty"`
	// ObservedFetch is the value of the annotation pennant.dev/fetch that was last acted on.
	ObservedFetch string `json:"observedFetch,omitempty"`
}
