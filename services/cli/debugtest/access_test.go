package debugtest

import (
	"fmt"
	"io"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/pennant-fleet/pennant/services/agent/daemon"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
)

// grant gives a user one rule on members, in a namespace or, for "", everywhere.
func (f fleet) grant(name, namespace, rule string) {
	scope := "Cluster"
	if namespace != "" {
		scope = ""
	}
	metadata := fmt.Sprintf(`metadata: {name: %s, namespace: "%s", labels: {pennant.dev/hub-policy: "true"}}`, name, namespace)
	f.apply(fmt.Sprintf(`---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]sRole, %[2]s, rules: [{apiGroups: [members.pennant.dev], %[3]s}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]sRoleBinding, %[2]s, subjects: [{kind: User, name: %[4]s}],
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %[1]sRole, name: %[4]s}}`, scope, metadata, rule, name))
}

func refused(t *testing.T, client *kubernetes.Clientset, method, path, why string) {
	t.Helper()
	err := client.RESTClient().Verb(method).AbsPath(path).Do(t.Context()).Error()
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), why) {
		t.Errorf("%s %s: got %v, want a refusal with %q", method, path, err, why)
	}
}

func TestTheHubsPolicyDecides(t *testing.T) {
	t.Parallel()
	f, ctx := fleetOf(t, hubtest.Start(t)), t.Context()
	east, west := f.join("east", daemon.Options{}), f.join("west", daemon.Options{})
	f.apply(shop + `---
{apiVersion: pennant.dev/v1alpha1, kind: Tenant, metadata: {name: shop}, spec: {namespaces: [shop], clusterSelector: {matchLabels: {name: east}}}}`)
	for _, m := range []*member{east, west} {
		m.awaitShop()
		m.pod("web-1-a", "web-1", 0)
		m.log("web-1-a", true, "listening")
	}

	admin := f.on("east")
	for _, c := range []struct{ method, path, why string }{
		{"GET", "/api/v1/secrets", "secrets are never served"},
		{"GET", "/api/v1/watch/namespaces/shop/secrets", "secrets are never served"},
		{"GET", "/api/v1/namespaces/pennant-system/pods", "the agent's own namespace"},
		{"DELETE", "/api/v1/namespaces/shop/pods/web-1-a", "read-only"},
		{"POST", "/api/v1/namespaces/shop/pods/web-1-a/exec", "pods/exec is never served"},
		{"GET", "/api/v1/namespaces/shop/pods/web-1-a/log/more", "pods/log/more is never served"},
		{"GET", "/api/v1/nodes/east/proxy/pods", "nodes/proxy/pods is never served"},
		{"GET", "/metrics", "never served"},
	} {
		refused(t, admin, c.method, c.path, c.why)
	}

	has(t, f.newUser("nobody").exits(1, "kubeconfig east --out -"), `"nobody" may not read anything on cluster east`)

	// A right in a namespace ends at the Tenant's clusters, which says nothing of the others.
	f.grant("dev", "shop", `resources: [pods, pods/log], verbs: [get, list, watch]`)
	dev := f.newUser("dev")
	has(t, dev.exits(1, "kubeconfig west --out -"), "may not read anything on cluster west")
	has(t, dev.exits(1, "kubeconfig wst --out -"), "may not read anything on cluster wst")
	client := dev.on("east")
	must(client.Discovery().ServerPreferredResources())(t)
	must(client.CoreV1().Pods("shop").Get(ctx, "web-1-a", metav1.GetOptions{}))(t)
	refused(t, client, "GET", "/api/v1/pods", "may not list pods across cluster east")
	refused(t, client, "GET", "/api/v1/namespaces/default/pods", "may not list pods in namespace default")
	refused(t, client, "GET", "/apis/apps/v1/namespaces/shop/deployments", "may not list deployments.apps in namespace shop")
	refused(t, client, "GET", "../west/api/v1/namespaces/shop/pods", "no Tenant gives namespace shop the cluster west")
	for resource, want := range map[string]bool{"pods": true, "services": false, "secrets": false} {
		review := must(client.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "list", Namespace: "shop", Resource: resource}},
		}, metav1.CreateOptions{}))(t)
		if review.Status.Allowed != want {
			t.Errorf("can-i list %s: %+v", resource, review.Status)
		}
	}

	// A rule for all namespaces needs no Tenant, and can name clusters. A listing says what it leaves out.
	f.grant("ops", "", `resources: [pods], resourceNames: [west], verbs: [list]}, {apiGroups: [placement.kubernetes-fleet.io], resources: ["*"], verbs: [get]`)
	ops := f.newUser("ops")
	has(t, ops.run("pods shop"), "west ", `east: user "ops" may not list pods in shop there`, `west: user "ops" may not list events in shop there`)
	has(t, ops.exits(1, "pods shop --logs"), "may not get pods/log in namespace shop on cluster west")
	has(t, dev.exits(1, "pods shop"), "forbidden")

	// An open log ends with the right to it, and does not look complete.
	log := must(client.CoreV1().Pods("shop").GetLogs("web-1-a", &corev1.PodLogOptions{Follow: true}).Stream(ctx))(t)
	f.grant("dev", "shop", `resources: [pods], verbs: [get]`)
	text, err := io.ReadAll(log)
	has(t, string(text), "listening\npennant: the log was cut off: user \"dev\" may not get pods/log")
	if err == nil || log.Close() != nil {
		t.Errorf("the log ended with %v", err)
	}

	// So do a log and a watch when their user is revoked.
	f.grant("leaver", "", `resources: ["*"], verbs: [get, watch]`)
	leaver := f.newUser("leaver").on("east").CoreV1().Pods("shop")
	log = must(leaver.GetLogs("web-1-a", &corev1.PodLogOptions{Follow: true}).Stream(ctx))(t)
	watch := must(leaver.Watch(ctx, metav1.ListOptions{}))(t)
	f.run("revoke leaver")
	if _, err := io.ReadAll(log); err == nil {
		t.Error("a revoked user's log ended as if it were whole")
	}
	for range watch.ResultChan() { // It must close.
	}

	// Fifty reads of the same thing are one entry for a user, and a hub that stops records what is left.
	for range 50 {
		must(client.CoreV1().Pods("shop").Get(ctx, "web-1-a", metav1.GetOptions{}))(t)
	}
	f.hub.Stop()
	f = fleetOf(t, hubtest.StartWith(t, f.hub.Options))
	record := f.run("log --type members.read -o json")
	for entry, want := range map[string]int{
		`{"resource":"pods","namespace":"shop","clusters":["east"]}`: 2, `{"resource":"pods/log","namespace":"shop","clusters":["east"]}`: 2,
		`{"resource":"pods","namespace":"shop","clusters":["west"]}`: 1, `"resource"`: 5,
	} {
		if got := strings.Count(record, entry); got != want {
			t.Errorf("the log has %s %d times, want %d:\n%s", entry, got, want, record)
		}
	}
	has(t, record, `"dev"`, `"ops"`)
}
