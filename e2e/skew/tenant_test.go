package skew

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// oldTenant is the role that the manual of v0.1.0 gave a tenant, and its namespace on every cluster.
const oldTenant = `
{apiVersion: v1, kind: Namespace, metadata: {name: team}}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: team}
spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: team, selectionScope: NamespaceOnly}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: tenant, labels: {pennant.dev/hub-policy: "true"}}
rules: [{apiGroups: ["", apps, batch, networking.k8s.io, placement.kubernetes-fleet.io], resources: ["*"], verbs: [get, list, watch, create, update, patch, delete]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: tenant, namespace: team, labels: {pennant.dev/hub-policy: "true"}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tenant}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: alice}]
`

const teamApp = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: team}, data: {edition: %s}}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ResourcePlacement
metadata: {name: app, namespace: team}
spec: {resourceSelectors: [{group: "", version: v1, kind: ConfigMap}], strategy: {rollingUpdate: {maxUnavailable: 2}}}
`

const teamTenant = `{apiVersion: pennant.dev/v1alpha1, kind: Tenant, metadata: {name: team},
  spec: {namespaces: [team], clusterSelector: {matchLabels: {kubernetes-fleet.io/member-name: east}}, memberRole: cluster-admin}}`

// tenantThroughUpgrade follows a team's placement from before there were Tenants until it has one.
func tenantThroughUpgrade(t *testing.T, old, current build) {
	ctx, f := t.Context(), startFleet(t, whole, old, "east", "west")
	east, west := f.members[0], f.members[1]
	rig.Must(f.hub.PennantWithInput(ctx, oldTenant, "apply", "-f", "-", "--wait"))(t)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	f.pennant("user", "alice", "--out", kubeconfig)
	alice := rig.Must(rig.Connect(kubeconfig))(t)
	write := func(edition string) { rig.Must(alice.Apply(ctx, fmt.Sprintf(teamApp, edition)))(t) }
	// await waits for an edition on a member, and returns the object's UID.
	await := func(m *member, edition string) (uid string) {
		t.Helper()
		rig.Eventually(t, func() error {
			out, err := m.Kubectl(ctx, "get", "-n", "team", "configmap", "app", "--ignore-not-found", "-o", "jsonpath={.data.edition}/{.metadata.uid}")
			var has string
			if has, uid, _ = strings.Cut(out, "/"); has != edition {
				return fmt.Errorf("%s has %q and not %q: %w", m.Name, has, edition, err)
			}
			return err
		})
		return uid
	}
	refused := func(reason string) func(string, error) {
		return func(_ string, err error) {
			t.Helper()
			if err == nil || !strings.Contains(err.Error(), reason) {
				t.Errorf("got %v; want a refusal with %q", err, reason)
			}
		}
	}
	write("one")
	uid := await(east, "one")
	await(west, "one")

	// At level 1 the team works as before, on every cluster, and the hub's own checks hold.
	f.upgradeHub(current)
	t.Setenv("PENNANT_BIN", current.dir)
	write("two")
	await(west, "two")
	refused("Forbidden")(alice.Kubectl(ctx, "label", "namespace", "team", "a=b"))
	refused("raise-level 2")(f.hub.Apply(ctx, teamTenant))
	f.expect("namespace team needs a Tenant, for team/app", "doctor")
	f.upgradeHub(old)
	write("three")
	await(east, "three")
	await(west, "three")

	// From level 2 an old agent refuses the team's next change, and keeps what it has.
	f.upgradeHub(current)
	f.pennant("version", "raise-level", "2")
	f.expect("team/app: Available", "status", "team/app")
	f.expect("a placement that is a tenant's or holds what one wrote is refused", "doctor")
	write("four")
	f.expect("tenant-rights", "status", "team/app")
	await(east, "three")
	await(west, "three")

	f.upgradeAgents(current)
	rig.Must(f.hub.Apply(ctx, teamTenant))(t)
	await(west, "")
	if await(east, "four") != uid {
		t.Error("the object was recreated")
	}
	if out := f.pennant("doctor"); strings.Contains(out, "needs a Tenant") {
		t.Errorf("doctor still asks for a Tenant:\n%s", out)
	}

	// The old agent would repair the team's objects with its own rights, so it must not start.
	f.upgradeAgents(old)
	rig.Eventually(t, func() error {
		if out := east.agent.Tail(); !strings.Contains(out, "stored by a newer agent") {
			return fmt.Errorf("the old agent says:\n%s", out)
		}
		return nil
	})
}
