// Package tenancy knows which namespaces belong to which Tenant, and so which
// clusters a namespace may use.
package tenancy

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/match"
)

const (
	// Kind is the kind and group of Tenants.
	Kind = pennant.KindTenant + "." + pennant.Group
	// Level is the feature level that brought tenants.
	Level = 2
)

// Of returns the Tenant of a namespace, or nil. Callers must not change it.
func Of(s *state.State, namespace string) *pennant.Tenant {
	key, found := factsOf(s).Tenants[namespace]
	if !found {
		return nil
	}
	return state.Decode[pennant.Tenant](s.Objects[key])
}

// MayUse reports whether a namespace's Tenant allows a cluster. It is false
// for a namespace without a Tenant, and for a cluster that does not exist.
func MayUse(s *state.State, namespace, cluster string) bool {
	return boundsOf(s, namespace).Allows(s.Clusters[cluster])
}

// Clusters lists, sorted, the clusters that a namespace's Tenant allows.
func Clusters(s *state.State, namespace string) []string {
	return boundsOf(s, namespace).Among(s, s.ClusterNames())
}

// KnownMissing reports whether a cluster does not exist, as far as the users of a namespace may
// learn. A tenant may not, since that would let it find out the names of other tenants' clusters.
func KnownMissing(s *state.State, namespace, cluster string) bool {
	return s.Clusters[cluster] == nil && Of(s, namespace) == nil
}

// Bounds say which clusters a namespace may use. Nil bounds allow all.
type Bounds struct {
	// Tenant is nil if the namespace has none, and may therefore use no cluster.
	Tenant    *pennant.Tenant
	namespace string
	clusters  match.Labels
}

func boundsOf(s *state.State, namespace string) *Bounds {
	b := &Bounds{Tenant: Of(s, namespace), namespace: namespace}
	if b.Tenant != nil {
		b.clusters = match.NewLabels(&b.Tenant.Spec.ClusterSelector)
	}
	return b
}

// BoundsOf returns a placement's bounds, or nil if it may use the whole fleet.
func BoundsOf(s *state.State, p *state.Placement) *Bounds {
	if p.Tenancy == nil || !p.Tenancy.All {
		return nil
	}
	return boundsOf(s, p.ID.Namespace())
}

// Allows reports whether a cluster, which may be nil, can be picked.
func (b *Bounds) Allows(c *state.Cluster) bool {
	return b == nil || b.Tenant != nil && c != nil && b.clusters.Matches(c.Labels)
}

// Expels reports whether a placement must leave a cluster. Where there is no
// Tenant it stays, so that neither an upgrade nor a deleted Tenant stops a workload.
func (b *Bounds) Expels(c *state.Cluster) bool { return !b.Allows(c) && b.Tenant != nil }

// Among returns those of the named clusters that the bounds allow.
func (b *Bounds) Among(s *state.State, names []string) (allowed []string) {
	for _, name := range names {
		if b.Allows(s.Clusters[name]) {
			allowed = append(allowed, name)
		}
	}
	return allowed
}

// Refusal says why a cluster is not allowed. It does not tell whether the cluster exists.
func (b *Bounds) Refusal() string {
	if b.Tenant == nil {
		return "namespace " + b.namespace + " has no Tenant to allow it"
	}
	return "not among the clusters of Tenant " + b.Tenant.Name
}

// String says in a sentence what the bounds allow.
func (b *Bounds) String() string {
	if b.Tenant == nil {
		return "namespace " + b.namespace + " has no Tenant, so the placement gains no cluster"
	}
	return "only the clusters of Tenant " + b.Tenant.Name + " are considered"
}

// StagedOnly reports whether a placement's Tenant holds it to staged runs.
func StagedOnly(s *state.State, p *state.Placement) bool {
	tenant := Of(s, p.ID.Namespace())
	return tenant != nil && tenant.Spec.StagedOnly
}

// Barrier says why a placement's Tenant keeps releases from a cluster, or returns "".
func Barrier(s *state.State, p *state.Placement, cluster string) string {
	switch b := BoundsOf(s, p); {
	case b == nil:
	case b.Tenant == nil:
		if t := p.Targets[cluster]; t == nil || !t.Released() {
			return b.Refusal()
		}
	case b.Expels(s.Clusters[cluster]): // The scheduler has yet to let go of it.
		return "it is " + b.Refusal()
	case b.Tenant.Spec.StagedOnly && !p.External():
		return "Tenant " + b.Tenant.Name + " allows only staged runs; set strategy.type to External"
	}
	return ""
}

// Outside lists, sorted, the clusters that a placement has released to and that a namespace's Tenant does not allow.
func Outside(s *state.State, p *state.Placement, namespace string) (clusters []string) {
	b := boundsOf(s, namespace)
	for name, target := range p.Targets {
		if target.Released() && b.Expels(s.Clusters[name]) {
			clusters = append(clusters, name)
		}
	}
	slices.Sort(clusters)
	return clusters
}

// Affected lists the placements in the namespaces of the Tenants that a change wrote or deleted.
func Affected(s *state.State, changes ...state.ObjectChange) (ids []events.PlacementID) {
	for _, change := range changes {
		ids = append(ids, PlacementsIn(s, slices.Concat(namespacesOf(change.Old), namespacesOf(change.New))...)...)
	}
	return ids
}

// PlacementsIn lists the ResourcePlacements of some namespaces.
func PlacementsIn(s *state.State, namespaces ...string) (ids []events.PlacementID) {
	for _, namespace := range namespaces {
		for _, id := range s.MaySelect(state.NamespaceKey(namespace)) {
			if id.Namespace() == namespace {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// namespacesOf returns none for an object that is nil or no Tenant.
func namespacesOf(o *state.Object) []string {
	if o == nil || o.Key.GroupKind() != Kind {
		return nil
	}
	return state.Decode[pennant.Tenant](o).Spec.Namespaces
}
