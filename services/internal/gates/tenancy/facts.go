package tenancy

import (
	"cmp"
	"maps"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// facts are what the fold keeps about tenants, beside each placement's Tenancy.
type facts struct {
	// Tenants maps a namespace to the key of its Tenant.
	Tenants map[string]events.Key `json:",omitempty"`
	// Written holds the namespaces in which a tenant has ever written. Only their manifests need a look.
	Written map[string]bool `json:",omitempty"`
}

var factsOf = state.Register("tenancy", 35, (*facts).fold)

func (f *facts) fold(s *state.Folding) {
	if s.Features.Level() < Level || s.Dropped() {
		return
	}
	switch d := s.Event.Data.(type) {
	case *events.RevisionCut:
		if p := s.Placements[d.Placement]; p.Newest() != nil {
			f.notice(s, p, p.Newest().Objects)
		}
	case *events.Rendered:
		for _, revision := range d.Revisions {
			for _, variant := range revision.Variants {
				f.notice(s, s.Placements[d.Placement], variant.Replaced)
			}
		}
	default:
		if change, written := s.ObjectWritten(); written {
			f.objectWritten(s, change)
		}
	}
}

func (f *facts) objectWritten(s *state.Folding, change state.ObjectChange) {
	namespace := change.Key.Namespace()
	if change.Key.GroupKind() == Kind {
		f.tenantWritten(s, change)
	}
	if change.New == nil || namespace == "" {
		return
	}
	if events.TenantWritten(change.New.JSON) {
		state.Put(&f.Written, namespace, true)
	}
	if id, isPlacement := change.Key.Placement(); isPlacement && f.owns(s, s.Placements[id]) {
		f.confine(s, s.Placements[id], namespace)
	}
}

func (f *facts) tenantWritten(s *state.Folding, change state.ObjectChange) {
	for _, namespace := range namespacesOf(change.Old) {
		// An earlier event of the commit may have given the namespace to another Tenant.
		if f.Tenants[namespace] == change.Key {
			delete(f.Tenants, namespace)
		}
	}
	for _, namespace := range namespacesOf(change.New) {
		state.Put(&f.Tenants, namespace, change.Key)
	}
	for _, id := range Affected(s.State, change) {
		f.confine(s, s.Placements[id], id.Namespace())
		s.CloseGate(s.Placements[id])
		s.Changed(s.Placements[id], state.RolloutChanged)
	}
	for _, id := range state.SortedKeys(s.Placements) {
		if p := s.Placements[id]; id.Namespace() == "" && p.Tenancy != nil {
			f.confine(s, p, state.SortedKeys(p.Tenancy.Roles)...)
		}
	}
}

// notice confines a placement in each namespace of which it is about to release something that a tenant wrote.
func (f *facts) notice(s *state.Folding, p *state.Placement, refs []events.ManifestRef) {
	if len(f.Written) == 0 {
		return
	}
	found := map[string]bool{}
	for _, ref := range refs {
		namespace := ref.Key.Namespace()
		known := found[namespace] || p.Tenancy != nil && p.Tenancy.Roles[namespace] != ""
		if f.Written[namespace] && !known && s.HasManifest(ref.Digest) && events.TenantWritten(s.Manifest(ref.Digest).Body) {
			found[namespace] = true
		}
	}
	if len(found) > 0 {
		f.confine(s, p, state.SortedKeys(found)...)
	}
}

// confine gives a placement the present role of each namespace. It is never undone, so
// that deleting a Tenant frees nothing and an older revision can still be released.
func (f *facts) confine(s *state.Folding, p *state.Placement, namespaces ...string) {
	tenancy := &events.Tenancy{Roles: map[string]string{}}
	if p.Tenancy != nil {
		tenancy.All = p.Tenancy.All
		maps.Copy(tenancy.Roles, p.Tenancy.Roles)
	}
	for _, namespace := range namespaces {
		role := tenancy.Roles[namespace]
		if key := f.Tenants[namespace]; key != "" {
			role = state.Decode[pennant.Tenant](s.Objects[key]).Spec.MemberRole
		}
		tenancy.Roles[namespace] = cmp.Or(role, pennant.DefaultMemberRole)
	}
	tenancy.All = tenancy.All || f.owns(s, p)
	if p.Tenancy == nil || p.Tenancy.All != tenancy.All || !maps.Equal(p.Tenancy.Roles, tenancy.Roles) {
		p.Tenancy = tenancy
		s.Changed(p, state.RolloutChanged)
	}
}

// owns reports whether a placement is in a Tenant's namespace, or a tenant has written it.
func (f *facts) owns(s *state.Folding, p *state.Placement) bool {
	namespace := p.ID.Namespace()
	return namespace != "" && (f.Tenants[namespace] != "" || events.TenantWritten(s.Objects[p.ID.Key()].JSON))
}
