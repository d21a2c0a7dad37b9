package query

import (
	"cmp"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// Permission is a verb on a resource, as RBAC names them.
type Permission struct {
	Verb, Group, Resource, Subresource, Namespace, Name string
}

// OnPlacement is the permission for a verb on a placement. An id without a
// name stands for all in its scope.
func OnPlacement(verb string, id events.PlacementID) Permission {
	p := Permission{Verb: verb, Group: placement.Group, Resource: "clusterresourceplacements", Name: id.Name()}
	p.Namespace = id.Namespace()
	if p.Namespace != "" {
		p.Resource = "resourceplacements"
	}
	return p
}

// FleetWide is the permission that makes a user one of the platform, and no tenant. Whoever has it can place anything anywhere.
var FleetWide = OnPlacement("create", "")

// OnCluster is the permission for a verb on a MemberCluster, or on all.
func OnCluster(verb, name string) Permission {
	return Permission{Verb: verb, Group: cluster.Group, Resource: "memberclusters", Name: name}
}

// OnPlacements is the permission to list the placements of a namespace or, with
// none, those of both kinds everywhere.
func OnPlacements(namespace string) []Permission {
	namespaced := OnPlacement("list", events.NewPlacementID(cmp.Or(namespace, "any"), ""))
	namespaced.Namespace = namespace
	if namespace != "" {
		return []Permission{namespaced}
	}
	return []Permission{OnPlacement("list", ""), namespaced}
}

// OnLog is the permission for a verb on the log, or on a namespace's part of it.
func OnLog(verb, namespace string) Permission {
	return Permission{Verb: verb, Group: "pennant.dev", Resource: "logs", Namespace: namespace}
}
