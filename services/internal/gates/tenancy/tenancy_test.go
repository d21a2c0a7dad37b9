package tenancy_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/deciders"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
)

const marked = `annotations: {pennant.dev/tenant-written: "true"}`

func fleetObject(kind, metadata, spec string) string {
	return fmt.Sprintf("{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: %s, metadata: {%s}, spec: {%s}}", kind, metadata, spec)
}

// Whatever is written, in whatever order, and whichever service lags, no release takes a tenant's
// placement outside its clusters, and none holds what a tenant wrote without asking for its rights.
func TestNoReleaseEscapes(t *testing.T) {
	releases := 0
	for seed := range uint64(40) {
		random, f := rand.New(rand.NewPCG(seed, 20)), simtest.New(t, deciders.All()...)
		pick := func(from ...string) string { return from[random.IntN(len(from))] }
		f.OnCommit = func(change *state.Change) {
			for _, e := range change.Events {
				if d, released := e.Data.(*events.Released); released && !slices.Contains(change.Dropped, e.Seq) {
					releases++
					checkRelease(t, seed, f.State, d)
				}
			}
		}
		tenant := func() {
			f.Apply(`{apiVersion: pennant.dev/v1alpha1, kind: Tenant, metadata: {name: shop}, spec: {namespaces: [shop],
				memberRole: ` + pick("edit", "admin") + `, clusterSelector: {matchLabels: {team: ` + pick("x", "z") + `}}}}`)
		}
		tenant()
		f.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n" +
			fleetObject("ClusterResourcePlacement", "name: platform", "resourceSelectors: [{version: v1, kind: Namespace, name: shop}]"))
		steps := []func(){
			tenant, f.Converge, f.RestartFromCheckpoint,
			func() { f.Join(pick("a", "b", "c", "d"), map[string]string{"team": pick("x", "z")}) },
			func() {
				f.Apply(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop, %s}, data: {k: v%d}}", pick("", "", marked), random.Int()))
			},
			func() {
				policy := pick("", "placementType: PickN, numberOfClusters: 2", "placementType: PickFixed, clusterNames: [a, b]")
				f.Apply(fleetObject("ResourcePlacement", "name: own, namespace: shop", "resourceSelectors: [{version: v1, kind: ConfigMap}], policy: {"+policy+"}"))
			},
			func() {
				f.Apply(fleetObject("ResourceOverride", "name: o, namespace: shop, "+marked, `resourceSelectors: [{version: v1, kind: ConfigMap, name: a}],
					policy: {overrideRules: [{clusterSelector: {clusterSelectorTerms: []}, jsonPatchOverrides: [{op: add, path: /metadata/annotations, value: {by: tenant}}]}]}`))
			},
			func() {
				lagging := pick("scheduler", "rollout", "override", "")
				f.Delay = func(service string) bool { return service == lagging }
				f.Must(f.Settle())
			},
		}
		for range 60 {
			steps[random.IntN(len(steps))]()
		}
	}
	if releases < 200 {
		t.Errorf("only %d releases were checked", releases)
	}
}

func checkRelease(t *testing.T, seed uint64, s *state.State, d *events.Released) {
	for _, cluster := range d.Clusters() {
		if target := s.ReleasedTo(d.Placement, cluster); target == nil || !target.Scheduled() {
			continue
		}
		own := d.Placement.Namespace() != ""
		if own && !tenancy.MayUse(s, "shop", cluster) {
			t.Errorf("seed %d: %s was released to %s", seed, d.Placement, cluster)
		}
		assignment := s.Delivery(d.Placement, cluster)
		for _, ref := range assignment.Objects {
			m := s.Manifest(ref.Digest)
			if !own && !bytes.Contains(m.Body, []byte("tenant")) {
				continue
			}
			if role := assignment.Settings.Tenancy.RoleFor(m); role != tenancy.Of(s, "shop").Spec.MemberRole || !slices.Contains(assignment.Features, "tenant-rights") {
				t.Errorf("seed %d: %s has %s on %s with the role %q and the features %v", seed, d.Placement, m.Body, cluster, role, assignment.Features)
			}
		}
	}
}
