package kubeapi

import "k8s.io/apimachinery/pkg/runtime/schema"

// unserved lists the cluster-scoped kinds that come with Kubernetes and are not
// among the stable ones of client-go's clientset.
var unserved = map[schema.GroupKind]string{
	CRDKind: "customresourcedefinitions",
	{Group: "apiregistration.k8s.io", Kind: "APIService"}:                           "apiservices",
	{Group: "admissionregistration.k8s.io", Kind: "MutatingAdmissionPolicy"}:        "mutatingadmissionpolicies",
	{Group: "admissionregistration.k8s.io", Kind: "MutatingAdmissionPolicyBinding"}: "mutatingadmissionpolicybindings",
	{Group: "certificates.k8s.io", Kind: "ClusterTrustBundle"}:                      "clustertrustbundles",
	{Group: "policy", Kind: "PodSecurityPolicy"}:                                    "podsecuritypolicies",
}

// Builtin gives the resource and the scope of one of Kubernetes' own kinds. It needs no server.
func Builtin(kind schema.GroupKind) (resource string, namespaced, known bool) {
	for _, k := range builtins().kinds {
		if k.gvk.GroupKind() == kind {
			return k.plural, k.namespaced, true
		}
	}
	resource, known = unserved[kind]
	return resource, false, known
}
