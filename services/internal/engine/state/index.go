package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pennant-fleet/pennant/events"
)

type set[T comparable] map[T]struct{}

// groups maps a name to the members of its group, and keeps no empty group.
type groups[T cmp.Ordered] map[string]set[T]

func (g groups[T]) add(group string, member T) {
	if g[group] == nil {
		g[group] = set[T]{}
	}
	g[group][member] = struct{}{}
}

func (g groups[T]) remove(group string, member T) {
	delete(g[group], member)
	if len(g[group]) == 0 {
		delete(g, group)
	}
}

func (g groups[T]) sorted(group string) []T { return SortedKeys(g[group]) }

// SortedKeys returns a map's keys in order, for code that must not depend on
// map order.
func SortedKeys[M ~map[K]V, K cmp.Ordered, V any](m M) []K {
	keys := slices.AppendSeq(make([]K, 0, len(m)), maps.Keys(m))
	slices.Sort(keys)
	return keys
}

type index struct {
	byKind      groups[events.Key]
	byNamespace groups[events.Key]
	// selecting maps an object key, or a kind, to placements that may select it.
	selecting groups[events.PlacementID]
	// onCluster maps a cluster to its targets' and leftovers' placements.
	onCluster groups[events.PlacementID]
	overrides map[events.Key]*Override
	// overridesFor maps a placement to the overrides that name it, and the
	// empty id to those that name none.
	overridesFor groups[events.Key]
	// byLabel maps KEY=VALUE to the clusters that have the label.
	byLabel groups[string]
	// clusterNames is sorted, and replaced rather than changed.
	clusterNames []string
	// mayBeHook holds the manifests that mention a hook's annotation anywhere.
	mayBeHook set[events.Digest]
	// lists holds the objects of the revisions by their digest, so that equal revisions share them.
	lists map[events.Digest]sharedList
}

func newIndex() index {
	return index{
		byKind: groups[events.Key]{}, byNamespace: groups[events.Key]{},
		selecting: groups[events.PlacementID]{}, onCluster: groups[events.PlacementID]{},
		overrides: map[events.Key]*Override{}, overridesFor: groups[events.Key]{}, byLabel: groups[string]{},
		mayBeHook: set[events.Digest]{}, lists: map[events.Digest]sharedList{},
	}
}

// OfKind returns the keys of a Kind[.group]'s objects, sorted.
func (s *State) OfKind(groupKind string) []events.Key { return s.byKind.sorted(groupKind) }

// InNamespace returns the keys of a namespace's objects, sorted.
func (s *State) InNamespace(namespace string) []events.Key { return s.byNamespace.sorted(namespace) }

// Namespaced reports the scope of a Kind[.group], if the hub has any object of it.
func (s *State) Namespaced(groupKind string) (namespaced, known bool) {
	for key := range s.byKind[groupKind] {
		return key.Namespace() != "", true
	}
	return false, false
}

// ClusterNames returns every cluster's name, sorted. Do not change the slice.
func (s *State) ClusterNames() []string { return s.clusterNames }

// ClustersLabelled returns the clusters whose label has one of the values, sorted.
func (s *State) ClustersLabelled(key string, values []string) (names []string) {
	for _, value := range values {
		names = slices.AppendSeq(names, maps.Keys(s.byLabel[key+"="+value]))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// relabel moves a cluster in the index of labels.
func (s *State) relabel(cluster string, before, after map[string]string) {
	for key, value := range before {
		s.byLabel.remove(key+"="+value, cluster)
	}
	for key, value := range after {
		s.byLabel.add(key+"="+value, cluster)
	}
}

// PlacementsOn returns the placements with a target or a leftover on a
// cluster, sorted.
func (s *State) PlacementsOn(cluster string) []events.PlacementID { return s.onCluster.sorted(cluster) }
