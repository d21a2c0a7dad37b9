package pennant

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// BundleSource says where the hub fetches a bundle's files.
//
// +kubebuilder:validation:XValidation:rule="[has(self.git), has(self.oci), has(self.helm)].exists_one(x, x)",message="set exactly one of git, oci and helm"
type BundleSource struct {
	// Git is a folder of a Git repository.
	Git *GitSource `json:"git,omitempty"`
	// OCI is an artifact in a registry.
	OCI *OCISource `json:"oci,omitempty"`
	// Helm is a chart in a Helm or OCI repository.
	Helm *HelmSource `json:"helm,omitempty"`
	// SecretRef names a Secret on the hub with the credentials: username and password, bearerToken,
	// .dockerconfigjson, or identity and known_hosts. It may also hold ca.crt.
	SecretRef *SecretRef `json:"secretRef,omitempty"`
	// Interval is how often the hub looks for a change, such as 30s. The default is 1m.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(s|m|h)){1,3}$`
	Interval *metav1.Duration `json:"interval,omitempty"`
}

// GitSource is a folder of a Git repository.
type GitSource struct {
	// URL starts with https://, http:// or ssh://, or has the form git@host:path.
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url"`
	// Ref is a branch, a tag or a whole commit hash. The default is the repository's default branch.
	// +kubebuilder:validation:MaxLength=256
	Ref string `json:"ref,omitempty"`
	// Path is a folder or a file in the repository. The default is its root.
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path,omitempty"`
}

// OCISource is an artifact in a registry.
type OCISource struct {
	// URL is oci://HOST/REPOSITORY.
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url"`
	// Ref is a tag or a digest. The default is latest.
	// +kubebuilder:validation:MaxLength=256
	Ref string `json:"ref,omitempty"`
	// Path is a folder or a file in the artifact. The default is its root.
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path,omitempty"`
}

// HelmSource is a chart in a Helm or OCI repository.
type HelmSource struct {
	// URL is the repository's, without the chart's name. It starts with https://, http:// or oci://.
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url"`
	// Chart is the chart's name.
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][A-Za-z0-9._-]{0,249}$`
	Chart string `json:"chart"`
	// Version is a version, or a range such as 1.x, of which the newest is taken. The default is the newest stable one.
	// +kubebuilder:validation:MaxLength=256
	Version string `json:"version,omitempty"`
}

// SecretRef names a Secret on the hub.
type SecretRef struct {
	// Name is the Secret's name.
	// +kubebuilder:validation:Pattern=`^[a-z0-9][a-z0-9.-]{0,252}$`
	Name string `json:"name"`
	// Namespace is the Secret's. The default is the bundle's namespace.
	// +kubebuilder:validation:Pattern=`^[a-z0-9][a-z0-9-]{0,62}$`
	Namespace string `json:"namespace,omitempty"`
}

// Origin says which state of a source a bundle's files came from.
type Origin struct {
	// Revision is the commit's hash, or the digest of the artifact or the chart.
	Revision string `json:"revision,omitempty"`
	// Ref is the branch, the tag or the chart's version.
	Ref string `json:"ref,omitempty"`
	// Author is who made it, as far as the source says.
	Author string `json:"author,omitempty"`
	// Message is the first line of the commit's message.
	Message string `json:"message,omitempty"`
}

// String describes the origin in a few words, such as "main@1a2b3c4d5e6f by Ada".
func (o Origin) String() string {
	const shown = 12
	text := o.Revision
	if algorithm := len("sha256:"); len(text) > algorithm+shown && text[algorithm-1] == ':' {
		text = text[:algorithm+shown]
	} else if len(text) > shown {
		text = text[:shown]
	}
	if o.Ref != "" {
		text = o.Ref + "@" + text
	}
	if o.Author != "" {
		text += " by " + o.Author
	}
	return text
}
