package pennant

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// KindTenant is the kind that bounds what some namespaces may place.
	KindTenant = "Tenant"
	// AnnotationTenantWritten is put by the hub on what a user without fleet-wide rights
	// writes. Members apply such an object with a tenant's rights.
	AnnotationTenantWritten = Group + "/tenant-written"
	// DefaultMemberRole is the ClusterRole that a tenant has on members, unless its Tenant names another.
	DefaultMemberRole = "edit"
)

// Tenant says where the ResourcePlacements of some namespaces may place, and with which rights.
//
// +kubebuilder:resource:scope=Cluster,categories={fleet}
// +kubebuilder:printcolumn:name="Namespaces",type=string,JSONPath=`.spec.namespaces`
// +kubebuilder:printcolumn:name="Member-Role",type=string,JSONPath=`.spec.memberRole`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Tenant struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec names the namespaces and what they may use.
	Spec TenantSpec `json:"spec"`
}

// TenantSpec names namespaces and what they may use.
type TenantSpec struct {
	// Namespaces are the tenant's. A namespace belongs to at most one Tenant.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=1000
	// +listType=set
	Namespaces []string `json:"namespaces"`
	// ClusterSelector matches by label the clusters that they may use. {} matches all.
	// A placement leaves a cluster that stops matching.
	ClusterSelector metav1.LabelSelector `json:"clusterSelector"`
	// Sources lists the URL prefixes from which their Bundles may fetch, within those that the hub allows.
	// Without the field they may use all of the hub's, and with an empty list none.
	// +kubebuilder:validation:MaxItems=100
	Sources *[]string `json:"sources,omitempty"`
	// MemberRole is the ClusterRole on each member with whose rights, in the object's namespace, the tenant's objects are applied.
	// +kubebuilder:default=edit
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.:]*[a-z0-9])?$`
	// +kubebuilder:validation:MaxLength=200
	MemberRole string `json:"memberRole,omitempty"`
	// StagedOnly holds every placement of theirs whose strategy type is not External, so that no change goes around a strategy's approvals.
	StagedOnly bool `json:"stagedOnly,omitempty"`
}
