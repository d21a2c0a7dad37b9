package access_test

import (
	"fmt"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
)

func (u *user) listConfigMaps(t *testing.T, namespace string) error {
	_, err := u.CoreV1().ConfigMaps(namespace).List(t.Context(), metav1.ListOptions{})
	return err
}

func TestOnlyLabelledRolesAndBindingsGrant(t *testing.T) {
	h := hubtest.Start(t)
	admin, alice := connect(t, h.Kubeconfig), newUser(t, h, "alice", "--group", "readers")
	reader, bound := role("", "reader", readConfigMaps), binding("shop", "readers", "ClusterRole/reader", "Group/readers")

	must(alice.Discovery().ServerGroups())(t)
	review := must(alice.AuthorizationV1().SelfSubjectAccessReviews().Create(t.Context(), &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Resource: "secrets"}},
	}, metav1.CreateOptions{}))(t)
	if review.Status.Allowed {
		t.Error("a user without bindings may read Secrets")
	}
	refused(t, alice.RESTClient().Get().AbsPath("/metrics").Do(t.Context()).Error(), "forbidden")

	admin.mustApply(t, namespace("shop"), reader, cargo(bound))
	refused(t, alice.listConfigMaps(t, "shop"), "forbidden")
	admin.mustApply(t, cargo(reader), bound)
	refused(t, alice.listConfigMaps(t, "shop"), "forbidden")
	admin.mustApply(t, reader)
	check(t, alice.listConfigMaps(t, "shop"))
	refused(t, alice.listConfigMaps(t, "default"), "forbidden")
	refused(t, alice.listConfigMaps(t, ""), "forbidden")
	refused(t, alice.apply(t, configMap("shop", "a")), "forbidden")
	refused(t, newUser(t, h, "readers").listConfigMaps(t, "shop"), "forbidden")

	h.Stop()
	hubtest.StartWith(t, h.Options)
	check(t, alice.listConfigMaps(t, "shop"))

	held := strings.Replace(bound, "labels:", "finalizers: [example.com/hold], labels:", 1)
	admin = connect(t, h.Kubeconfig)
	admin.mustApply(t, held)
	check(t, admin.delete(t, held))
	refused(t, alice.listConfigMaps(t, "shop"), "forbidden")
}

// Approving a stage is a write to a status, so this keeps apart those who ask and those who approve.
func TestARightOnAResourceIsNoneOnItsStatus(t *testing.T) {
	h := hubtest.StartWith(t, hub.Options{Services: []string{"api"}})
	admin, alice := connect(t, h.Kubeconfig), newUser(t, h, "alice")
	grant := func(resource string) {
		rule := `{apiGroups: [placement.kubernetes-fleet.io], resources: [` + resource + `], verbs: ["*"]}`
		admin.mustApply(t, role("", "alice", rule), binding("", "alice", "ClusterRole/alice", "User/alice"))
	}
	patch := func(subresource ...string) error {
		return alice.RESTClient().Patch(types.MergePatchType).AbsPath("/apis/placement.kubernetes-fleet.io/v1beta1/clusterapprovalrequests/absent").
			Suffix(subresource...).Body([]byte("{}")).Do(t.Context()).Error()
	}
	grant("clusterapprovalrequests")
	refused(t, patch("status"), "forbidden")
	refused(t, patch(), "not found")
	grant("clusterapprovalrequests/status")
	refused(t, patch("status"), "not found")
	refused(t, patch(), "forbidden")
}

func TestNobodyGrantsMoreThanTheyHold(t *testing.T) {
	h := hubtest.StartWith(t, hub.Options{Services: []string{"api"}})
	admin, bob := connect(t, h.Kubeconfig), newUser(t, h, "bob")
	all, owners := role("", "all", everything), binding("shop", "owners", "ClusterRole/all", "User/carol")
	own := role("", "bob", writeRBAC)
	admin.mustApply(t, namespace("shop"), all, owners, own, binding("", "bob", "ClusterRole/bob", "User/bob"),
		role("shop", "bob", readConfigMaps), binding("shop", "bob", "Role/bob", "User/bob"))

	const lacks = "what they do not hold"
	bob.mustApply(t, role("shop", "reader", readConfigMaps), binding("shop", "dave", "Role/reader", "User/dave"))
	refused(t, bob.apply(t, role("shop", "reader", readSecrets)), lacks+": get secrets")
	refused(t, bob.apply(t, role("default", "reader", readConfigMaps)), lacks)
	refused(t, bob.apply(t, role("", "reader", readConfigMaps)), lacks)
	refused(t, bob.apply(t, role("", "bob", everything)), lacks)
	refused(t, bob.apply(t, binding("shop", "mine", "ClusterRole/all", "User/bob")), lacks)
	refused(t, bob.apply(t, binding("", "mine", "ClusterRole/all", "User/bob")), lacks)
	refused(t, bob.apply(t, binding("shop", "owners", "ClusterRole/all", "User/bob")), lacks)
	refused(t, bob.apply(t, binding("", "early", "ClusterRole/future", "User/bob")), "apply it before its binding")

	t.Run("cargo is free, and its label is not", func(t *testing.T) {
		for _, policy := range []string{role("shop", "big", everything), binding("", "big", "ClusterRole/all", "User/bob")} {
			bob.mustApply(t, cargo(policy))
			refused(t, bob.apply(t, policy), lacks)
		}
		refused(t, bob.listConfigMaps(t, "default"), "forbidden")
	})
	t.Run("nor can more be taken away", func(t *testing.T) {
		refused(t, bob.apply(t, cargo(owners)), lacks)
		refused(t, bob.delete(t, owners), lacks)
		refused(t, bob.delete(t, all), lacks)
	})
	t.Run("no certificate or header makes another user", func(t *testing.T) {
		_, err := bob.run(t, "", "user", "bob", "--group", "system:masters", "--out", "-")
		refused(t, err, "impersonate")
		refused(t, bob.RESTClient().Get().AbsPath("/api/v1/secrets").SetHeader("Impersonate-User", "bob").
			SetHeader("Impersonate-Group", "system:masters").Do(t.Context()).Error(), "impersonate")
	})
	t.Run("limits", func(t *testing.T) {
		refused(t, admin.apply(t, rbac("Role", "", "sum", `aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}`)), "does not aggregate")
		many := strings.Repeat("x, ", 100) + "x"
		refused(t, bob.apply(t, role("shop", "wide", fmt.Sprintf(`{apiGroups: [%s], resources: [%[1]s], verbs: [%[1]s]}`, many))), "the limit is")
	})
	t.Run("bind and escalate are the exemptions", func(t *testing.T) {
		admin.mustApply(t, role("shop", "bob", `{apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles, roles], verbs: [bind, escalate], resourceNames: [all, big]}`))
		bob.mustApply(t, binding("shop", "erin", "ClusterRole/all", "User/erin"), role("shop", "big", everything))
		refused(t, bob.apply(t, binding("default", "erin", "ClusterRole/all", "User/erin")), lacks)
	})
}
