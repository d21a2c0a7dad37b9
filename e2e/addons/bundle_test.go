package addons

import (
	"fmt"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// bundle is the route on which the rendered manifests become one ClusterBundle, as from a CI job.
type bundle struct {
	*addon
	hub *rig.Hub
}

func (r bundle) install(t *testing.T, _, to *version) {
	// Unlike -n, the context's namespace leaves alone the manifests that name another.
	hub := *r.hub
	hub.API = withNamespace(t, hub.API, r.namespace)
	placement := fmt.Sprintf(`{"apiVersion": "placement.kubernetes-fleet.io/v1", "kind": "ClusterResourcePlacement", "metadata": {"name": %[1]q},
		"spec": {"resourceSelectors": [{"group": "pennant.dev", "version": "v1alpha1", "kind": "ClusterBundle", "name": %[1]q}]}}`, r.name)
	rig.Must(hub.PennantWithInput(t.Context(), encode(t, to.objects)+placement, "apply", "--bundle", r.name, "-f", "-"))(t)
	awaitApplied(t, r.hub, "", r.name)
}

func (r bundle) remove(t *testing.T, _ *version) {
	rig.Must(r.hub.Kubectl(t.Context(), "delete", "--wait=false", "clusterresourceplacement", r.name))(t)
}
