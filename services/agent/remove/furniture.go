package remove

import (
	"context"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// These match, as KIND/NAME, what Kubernetes, the agent, Istio, leader elections and OpenShift leave in a namespace.
var (
	commonFurniture = regexp.MustCompile(`^(Endpoints/.*|Lease(Candidate)?\.coordination\.k8s\.io/.*|ServiceAccount/default|` +
		`RoleBinding\.rbac\.authorization\.k8s\.io/pennant:tenant:.*|Secret/default-token-[a-z0-9]{5}|ConfigMap/(kube-root-ca\.crt|istio-ca-root-cert|istio-ca-crl))$`)
	openShiftFurniture = regexp.MustCompile(`^(ServiceAccount/(builder|deployer)|ConfigMap/openshift-service-ca\.crt|` +
		`Secret/(default|builder|deployer)-(token|dockercfg)-[a-z0-9]{5}|` +
		`RoleBinding\.rbac\.authorization\.k8s\.io/system:(image-pullers|image-builders|deployers))$`)
)

// furniture reports whether an object is known to come with every namespace, or with running anything in one.
func (c *contents) furniture(item kube.Item) bool {
	name := item.Key.GroupKind() + "/" + item.Name
	onOpenShift := kube.Annotation(c.container.Object, "openshift.io/sa.scc.uid-range") != ""
	return commonFurniture.MatchString(name) || onOpenShift && openShiftFurniture.MatchString(name)
}

// inEveryNamespace reports whether the platform has added an object to all namespaces, such as a
// quota or a pull secret. Its twins then stand in two that nobody fills: default and the agent's own.
func (c *contents) inEveryNamespace(ctx context.Context, item kube.Item) (bool, error) {
	r, served := c.served.Find(item.Key.GroupKind(), "")
	if !served || c.container.GetKind() != kube.NamespaceKind || c.data[item.UID] || item.Namespace == metav1.NamespaceDefault {
		return false, nil
	}
	for _, namespace := range []string{wire.AgentNamespace, metav1.NamespaceDefault} {
		if twin, err := c.client.Get(ctx, r, r.Key(namespace, item.Name)); twin == nil {
			return false, err
		}
	}
	return true, nil
}
