package events

import (
	"strings"

	"github.com/pennant-fleet/pennant/schemas/placement"
)

// Key identifies a Kubernetes object whatever its API version. Its form is
// Kind[.group]/[namespace/]name; no Kubernetes name holds a slash.
type Key string

// NewKey builds a key. Group and namespace may be empty.
func NewKey(group, kind, namespace, name string) Key {
	if group != "" {
		kind += "." + group
	}
	if namespace != "" {
		name = namespace + "/" + name
	}
	return Key(kind + "/" + name)
}

// GroupKind returns the Kind[.group] part.
func (k Key) GroupKind() string {
	groupKind, _, _ := strings.Cut(string(k), "/")
	return groupKind
}

// Kind returns the object's kind.
func (k Key) Kind() string {
	kind, _, _ := strings.Cut(k.GroupKind(), ".")
	return kind
}

// Group returns the API group, empty for the core group.
func (k Key) Group() string {
	_, group, _ := strings.Cut(k.GroupKind(), ".")
	return group
}

// Namespace returns the namespace, empty for a cluster-scoped object.
func (k Key) Namespace() string { return namespaceOf(k.path()) }

// Name returns the object's name.
func (k Key) Name() string { return nameOf(string(k)) }

func (k Key) path() string {
	_, path, _ := strings.Cut(string(k), "/")
	return path
}

// Placement returns the placement that the key names, if it names one.
func (k Key) Placement() (PlacementID, bool) {
	switch k.GroupKind() {
	case "ClusterResourcePlacement." + placement.Group, "ResourcePlacement." + placement.Group:
		return PlacementID(k.path()), true
	}
	return "", false
}

// PlacementID is "name" for a ClusterResourcePlacement and "namespace/name"
// for a ResourcePlacement.
type PlacementID string

// NewPlacementID builds an id. An empty namespace gives a cluster-scoped one.
func NewPlacementID(namespace, name string) PlacementID {
	if namespace == "" {
		return PlacementID(name)
	}
	return PlacementID(namespace + "/" + name)
}

// Namespace is empty for a ClusterResourcePlacement.
func (p PlacementID) Namespace() string { return namespaceOf(string(p)) }

// Name returns the placement's name.
func (p PlacementID) Name() string { return nameOf(string(p)) }

// Key returns the key of the placement's object.
func (p PlacementID) Key() Key {
	if p.Namespace() == "" {
		return NewKey(placement.Group, "ClusterResourcePlacement", "", string(p))
	}
	return NewKey(placement.Group, "ResourcePlacement", p.Namespace(), p.Name())
}

func namespaceOf(path string) string {
	if namespace, _, ok := strings.Cut(path, "/"); ok {
		return namespace
	}
	return ""
}

func nameOf(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }
