// Package tenants plays a tenant who tries every path that writes to a member, on real API servers.
package tenants

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// foreign is the name of the other team's cluster, and classified is in values that the tenant must not learn.
const foreign, classified = "bank-vault", "classified"

// owners may do all that a RoleBinding can grant. That is more than any built-in
// role, and more than the role that the manual of v0.1.0 gave a tenant.
const owners = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: owner, namespace: shop, labels: {pennant.dev/hub-policy: "true"}}
rules: [{apiGroups: ["*"], resources: ["*"], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: owner, namespace: shop, labels: {pennant.dev/hub-policy: "true"}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: owner}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: olga}]
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {pod-security.kubernetes.io/enforce: baseline}}}
`

// fleet has the manual's example of a tenant, a cluster of that tenant's and one of another team's.
type fleet struct {
	rig         *rig.Rig
	hub         *rig.Hub
	own, theirs *rig.Cluster
}

func startFleet(t *testing.T) *fleet {
	ctx, f := t.Context(), &fleet{rig: rig.ForTest(t)}
	f.hub = rig.Must(f.rig.Hub(ctx))(t)
	var starting errgroup.Group
	start := func(into **rig.Cluster, name, label, controllers string) {
		starting.Go(func() (err error) {
			if *into, err = f.rig.Cluster(ctx, name, rig.ClusterOptions{Controllers: controllers}); err == nil {
				_, err = f.hub.Join(ctx, *into, label)
			}
			return err
		})
	}
	start(&f.own, "east", "team=shop", "clusterrole-aggregation,serviceaccount,namespace")
	start(&f.theirs, foreign, "team=bank", "")
	rig.Check(t, starting.Wait())
	admin := f.admin(t)
	admin.kubectl("annotate membercluster " + foreign + " note=" + classified)
	admin.pennant("", "apply --wait -f "+filepath.Join(rig.Must(rig.Root())(t), "docs", "examples", "access", "tenant.yaml"))
	admin.apply(owners)
	f.east(t).shows("deployments", "get clusterrole edit -o yaml")
	return f
}

// user runs kubectl and pennant with one kubeconfig.
type user struct {
	t *testing.T
	rig.API
}

func (f *fleet) admin(t *testing.T) user { return user{t, f.hub.API} }

// east is the administrator of the tenant's cluster.
func (f *fleet) east(t *testing.T) user { return user{t, f.own.API} }

func (f *fleet) user(t *testing.T, name string, groups ...string) user {
	path, command := filepath.Join(t.TempDir(), "kubeconfig"), "user "+name
	for _, group := range groups {
		command += " --group " + group
	}
	f.admin(t).pennant("", command+" --out "+path)
	return user{t, rig.Must(rig.Connect(path))(t)}
}

// try runs pennant, and returns all that it printed.
func (u user) try(stdin, command string) (string, error) {
	out, err := rig.Run(u.t.Context(), stdin, rig.Must(rig.Binary("pennant"))(u.t), append([]string{"--kubeconfig", u.Kubeconfig}, strings.Fields(command)...)...)
	if err != nil {
		out += err.Error()[strings.Index(err.Error(), "\n"):]
	}
	return out, err
}

func (u user) pennant(stdin, command string) string {
	u.t.Helper()
	return rig.Must(u.try(stdin, command))(u.t)
}

func (u user) apply(manifests ...string) {
	u.t.Helper()
	u.pennant(strings.Join(manifests, "\n---\n"), "apply -f -")
}

// place applies and waits until the members have it.
func (u user) place(manifests ...string) {
	u.t.Helper()
	u.pennant(strings.Join(manifests, "\n---\n"), "apply -n shop --wait -f - --timeout "+rig.Patience.String())
}

func (u user) kubectl(command string) string {
	u.t.Helper()
	return rig.Must(u.Kubectl(u.t.Context(), strings.Fields(command)...))(u.t)
}

// refused checks that a pennant command fails for the given reason.
func (u user) refused(reason, stdin, command string) {
	u.t.Helper()
	if out, err := u.try(stdin, command); err == nil || !regexp.MustCompile(reason).MatchString(out) {
		u.t.Errorf("pennant %s of %s\ngave %q; want a refusal with %q", command, stdin, out, reason)
	}
}

func (u user) cannotApply(reason, manifest string) {
	u.t.Helper()
	u.refused(reason, manifest, "apply -f -")
}

func (u user) kubectlRefused(reason, command string) {
	u.t.Helper()
	if out, err := u.Kubectl(u.t.Context(), strings.Fields(command)...); err == nil || !regexp.MustCompile(reason).MatchString(err.Error()) {
		u.t.Errorf("kubectl %s gave %q, %v; want a refusal with %q", command, out, err, reason)
	}
}

// reports waits until a pennant command prints something.
func (u user) reports(pattern, command string) {
	u.t.Helper()
	rig.Eventually(u.t, func() error {
		out, _ := u.try("", command)
		return matching(pattern, out)
	})
}

// shows waits until a kubectl command prints something, which may be its error.
func (u user) shows(pattern, command string) {
	u.t.Helper()
	rig.Eventually(u.t, func() error {
		out, err := u.Kubectl(u.t.Context(), strings.Fields(command)...)
		if err != nil {
			out = err.Error()
		}
		return matching(pattern, out)
	})
}

// lacks checks that an object of the tenant's namespace does not exist.
func (u user) lacks(object string) {
	u.t.Helper()
	u.kubectlRefused("NotFound", "get -n shop "+object)
}

// leave deletes some of the tenant's placements, and waits until the members have let go.
func (u user) leave(placements ...string) {
	u.t.Helper()
	for _, name := range placements {
		u.kubectl("delete -n shop resourceplacement " + name)
		u.reports("no placement named", "status shop/"+name)
	}
}

func matching(pattern, text string) error {
	if !regexp.MustCompile(pattern).MatchString(text) {
		return fmt.Errorf("no %q in:\n%s", pattern, text)
	}
	return nil
}

func object(apiVersion, kind, name, body string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {namespace: shop, name: %s}, %s}", apiVersion, kind, name, body)
}

func fleetObject(kind, name, body string) string {
	return object("placement.kubernetes-fleet.io/v1beta1", kind, name, body)
}

func configMap(name, value string) string {
	return object("v1", "ConfigMap", name, "data: {k: "+value+"}")
}

func quota(name, pods string) string {
	return object("v1", "ResourceQuota", name, `spec: {hard: {pods: "`+pods+`"}}`)
}

// roleBinding makes the namespace's default account a cluster-admin there.
func roleBinding(name string) string {
	return object("rbac.authorization.k8s.io/v1", "RoleBinding", name,
		`roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: default, namespace: shop}]`)
}

// asHook makes a manifest of this file a Helm hook.
func asHook(event, manifest string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {annotations: {helm.sh/hook: "+event+"}, ", 1)
}

func envelope(name string, contents ...string) string {
	var data []string
	for i, content := range contents {
		data = append(data, fmt.Sprintf("m%d: %s", i, content))
	}
	return fleetObject("ResourceEnvelope", name, "data: {"+strings.Join(data, ", ")+"}")
}

func bundle(name string, manifests ...string) string {
	return object("pennant.dev/v1alpha1", "Bundle", name, "spec: {manifests: ["+strings.Join(manifests, ", ")+"]}")
}

var groups = map[string]string{
	"RoleBinding": "rbac.authorization.k8s.io, version: v1", "NetworkPolicy": "networking.k8s.io, version: v1", "Deployment": "apps, version: v1",
	"ResourceEnvelope": "placement.kubernetes-fleet.io, version: v1beta1", "Bundle": "pennant.dev, version: v1alpha1",
	"ClusterBundle": "pennant.dev, version: v1alpha1",
}

// selector takes KIND/NAME.
func selector(object string) string {
	kind, name, _ := strings.Cut(object, "/")
	if groups[kind] == "" {
		return fmt.Sprintf(`{group: "", version: v1, kind: %s, name: %s}`, kind, name)
	}
	return fmt.Sprintf("{group: %s, kind: %s, name: %s}", groups[kind], kind, name)
}

// placement places one KIND/NAME, with further fields of its spec.
func placement(name, object string, fields ...string) string {
	return fleetObject("ResourcePlacement", name, "spec: {resourceSelectors: ["+selector(object)+"], "+strings.Join(fields, ", ")+"}")
}

// platformPlacement is a ClusterResourcePlacement on the tenant's cluster.
func platformPlacement(name string, selectors ...string) string {
	return fmt.Sprintf(`{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ClusterResourcePlacement, metadata: {name: %s}, spec: {
		resourceSelectors: [%s], policy: {placementType: PickFixed, clusterNames: [east]}}}`, name, strings.Join(selectors, ", "))
}

const inShop = `{group: "", version: v1, kind: Namespace, name: shop, selectionScope: NamespaceWithResourceSelectors}`

func override(name, object, rule string) string {
	return fleetObject("ResourceOverride", name,
		"spec: {resourceSelectors: ["+selector(object)+"], policy: {overrideRules: [{clusterSelector: {clusterSelectorTerms: []}, "+rule+"}]}}")
}

const deleting = "overrideType: Delete"

func patching(path, value string) string {
	return fmt.Sprintf("jsonPatchOverrides: [{op: add, path: %s, value: %s}]", path, value)
}
