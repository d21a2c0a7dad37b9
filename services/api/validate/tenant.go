package validate

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
	"github.com/pennant-fleet/pennant/services/internal/kube/match"
)

func init() { register(tenant, pennant.Group, pennant.KindTenant) }

func tenant(r *report, _, t *pennant.Tenant) {
	r.labelSelector(specPath.Child("clusterSelector"), &t.Spec.ClusterSelector)
	for i, namespace := range t.Spec.Namespaces {
		r.invalid(specPath.Child("namespaces").Index(i), namespace, validation.IsDNS1123Label(namespace))
	}
	if t.Spec.Sources != nil {
		for i, prefix := range *t.Spec.Sources {
			r.address(specPath.Child("sources").Index(i), prefix, "https", "http", "ssh", "oci")
		}
	}
}

// TenantReach warns of a Tenant that selects no cluster, or that makes placements leave some.
func TenantReach(object *unstructured.Unstructured, s *state.State) []string {
	t, err := decode[pennant.Tenant](object)
	if err != nil {
		return nil // Object reports the error.
	}
	var r report
	path, selector := specPath.Child("clusterSelector"), match.NewLabels(&t.Spec.ClusterSelector)
	if selectsNoCluster(s, selector) {
		r.warn(path, "it selects no cluster, so the tenant can place nothing")
	}
	for _, id := range tenancy.PlacementsIn(s, t.Spec.Namespaces...) {
		var left []string
		for _, name := range s.Placements[id].Scheduled() {
			if !selector.Matches(s.Clusters[name].Labels) {
				left = append(left, name)
			}
		}
		if len(left) > 0 {
			r.warn(path, "placement %s will leave %s", id, prose.First(3, left))
		}
	}
	return r.warnings
}
