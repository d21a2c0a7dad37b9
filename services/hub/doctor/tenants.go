package doctor

import (
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/api/access"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/tenancy"
)

// tenantGaps describes where what tenants write is not within a Tenant's bounds.
func tenantGaps(s *state.State) (lines []string) {
	delegated, lacking := access.Delegated(s), map[string][]string{}
	for _, id := range state.SortedKeys(s.Placements) {
		p, namespace := s.Placements[id], id.Namespace()
		_, isDelegated := slices.BinarySearch(delegated, namespace)
		if tenancy.Of(s, namespace) == nil && (isDelegated || tenancy.BoundsOf(s, p) != nil) {
			lacking[namespace] = append(lacking[namespace], string(id))
		}
		if p.Tenancy != nil {
			lines = append(lines, strays(s, p)...)
		}
	}
	var needs []string
	for _, namespace := range state.SortedKeys(lacking) {
		needs = append(needs, fmt.Sprintf("namespace %s needs a Tenant, for %s", namespace, some(lacking[namespace])))
	}
	return slices.Concat(needs, lines, mistypedTenants(s))
}

// mistypedTenants describes the Tenants that name what does not exist.
func mistypedTenants(s *state.State) (lines []string) {
	for _, key := range s.OfKind(tenancy.Kind) {
		namespaces := state.Decode[pennant.Tenant](s.Objects[key]).Spec.Namespaces
		for _, namespace := range namespaces {
			if s.Objects[state.NamespaceKey(namespace)] == nil {
				lines = append(lines, fmt.Sprintf("Tenant %s names the namespace %s, which does not exist", key.Name(), namespace))
			}
		}
		if len(s.Clusters) > 0 && len(tenancy.Clusters(s, namespaces[0])) == 0 {
			lines = append(lines, fmt.Sprintf("Tenant %s selects no cluster", key.Name()))
		}
	}
	return lines
}

// strays describes the clusters on which a placement has a tenant's objects, and which its Tenant does not allow.
func strays(s *state.State, p *state.Placement) (lines []string) {
	remedy := "select only the platform's own objects of that namespace"
	if p.Tenancy.All {
		remedy = "see `pennant explain` for what holds the removal"
	}
	for _, namespace := range state.SortedKeys(p.Tenancy.Roles) {
		if outside := tenancy.Outside(s, p, namespace); len(outside) > 0 {
			lines = append(lines, fmt.Sprintf("%s has objects of Tenant %s on %s, which it does not allow; %s", p.ID, tenancy.Of(s, namespace).Name, some(outside), remedy))
		}
	}
	return lines
}

// judgeTenants lists every gap, since each needs a decision of its own.
func judgeTenants(f *Findings, gaps []string) {
	for _, line := range gaps {
		f.Add("tenants", Warning, "%s", line)
	}
}
