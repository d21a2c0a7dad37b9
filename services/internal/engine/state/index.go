package state

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/pennant-fleet/pennant/events"
)

type set[T comparable] map[T]struct{}

// groups maps a name to the members of its group, and keeps no empty group.
type groups[T cmp.Ordered] struct {
	all   map[string]group[T]
	epoch *atomic.Uint64
}

type group[T cmp.Ordered] struct {
	members set[T]
	epoch   uint64
}

func newGroups[T cmp.Ordered](epoch *atomic.Uint64) groups[T] {
	return groups[T]{map[string]group[T]{}, epoch}
}

func (g groups[T]) clone(epoch *atomic.Uint64) groups[T] { return groups[T]{maps.Clone(g.all), epoch} }

// own returns a group's members to change them.
func (g groups[T]) own(name string) set[T] {
	found, exists := g.all[name]
	if epoch := g.epoch.Load(); !exists {
		found = group[T]{set[T]{}, epoch}
	} else if found.epoch != epoch {
		found = group[T]{maps.Clone(found.members), epoch}
	} else {
		return found.members
	}
	g.all[name] = found
	return found.members
}

func (g groups[T]) add(name string, member T) { g.own(name)[member] = struct{}{} }

func (g groups[T]) remove(name string, member T) {
	members := g.own(name)
	delete(members, member)
	if len(members) == 0 {
		delete(g.all, name)
	}
}

func (g groups[T]) of(name string) set[T]  { return g.all[name].members }
func (g groups[T]) sorted(name string) []T { return SortedKeys(g.of(name)) }

// SortedKeys returns a map's keys in order, for code that must not depend on
// map order.
func SortedKeys[M ~map[K]V, K cmp.Ordered, V any](m M) []K {
	keys := slices.AppendSeq(make([]K, 0, len(m)), maps.Keys(m))
	slices.Sort(keys)
	return keys
}

type index struct {
	// epoch rises with each Clone. What was last copied or made in an earlier epoch may be shared.
	epoch *atomic.Uint64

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
	// countingRoom holds the placements that divide replicas by the room on nodes.
	countingRoom set[events.PlacementID]
	// mayBeHook holds the manifests that mention a hook's annotation anywhere.
	mayBeHook set[events.Digest]
	// lists holds the objects of the revisions by their digest, so that equal revisions share them.
	lists map[events.Digest]sharedList
}

func newIndex() index {
	epoch := new(atomic.Uint64)
	return index{
		epoch: epoch, byKind: newGroups[events.Key](epoch), byNamespace: newGroups[events.Key](epoch),
		selecting: newGroups[events.PlacementID](epoch), onCluster: newGroups[events.PlacementID](epoch),
		overrides: map[events.Key]*Override{}, overridesFor: newGroups[events.Key](epoch), byLabel: newGroups[string](epoch),
		countingRoom: set[events.PlacementID]{}, mayBeHook: set[events.Digest]{}, lists: map[events.Digest]sharedList{},
	}
}

func (x *index) cloneIndex() index {
	epoch := new(atomic.Uint64)
	epoch.Store(x.epoch.Add(1))
	return index{
		epoch: epoch, byKind: x.byKind.clone(epoch), byNamespace: x.byNamespace.clone(epoch),
		selecting: x.selecting.clone(epoch), onCluster: x.onCluster.clone(epoch),
		overrides: maps.Clone(x.overrides), overridesFor: x.overridesFor.clone(epoch), byLabel: x.byLabel.clone(epoch),
		clusterNames: x.clusterNames, countingRoom: maps.Clone(x.countingRoom), mayBeHook: maps.Clone(x.mayBeHook), lists: maps.Clone(x.lists),
	}
}

// OfKind returns the keys of a Kind[.group]'s objects, sorted.
func (s *State) OfKind(groupKind string) []events.Key { return s.byKind.sorted(groupKind) }

// InNamespace returns the keys of a namespace's objects, sorted.
func (s *State) InNamespace(namespace string) []events.Key { return s.byNamespace.sorted(namespace) }

// Namespaced reports the scope of a Kind[.group], if the hub has any object of it.
func (s *State) Namespaced(groupKind string) (namespaced, known bool) {
	for key := range s.byKind.of(groupKind) {
		return key.Namespace() != "", true
	}
	return false, false
}

// ClusterNames returns every cluster's name, sorted. Do not change the slice.
func (s *State) ClusterNames() []string { return s.clusterNames }

// ClustersLabelled returns the clusters whose label has one of the values, sorted.
func (s *State) ClustersLabelled(key string, values []string) (names []string) {
	for _, value := range values {
		names = slices.AppendSeq(names, maps.Keys(s.byLabel.of(key+"="+value)))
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

// AnyPlacementOn reports whether something is true of any of PlacementsOn.
func (s *State) AnyPlacementOn(cluster string, is func(events.PlacementID) bool) bool {
	for id := range s.onCluster.of(cluster) {
		if is(id) {
			return true
		}
	}
	return false
}

// CountsRoom reports whether any placement divides replicas by the room on nodes.
func (s *State) CountsRoom() bool { return len(s.countingRoom) > 0 }
