package references

import (
	"slices"

	"github.com/pennant-fleet/pennant/events"
)

// Found is what some objects depend on.
type Found struct {
	// Taken holds the dependencies that were on offer, in no order.
	Taken []events.ManifestRef
	// Needs lists the references that lead out of the objects, whether or not they were met.
	Needs []Need
	// Workloads are those among the objects.
	Workloads []events.Workload
}

// Need is one object's reference to another.
type Need struct {
	Key, By events.Key
	// Missing is set if the reference is not optional and the object was not on offer.
	Missing bool
}

// Follow finds the dependencies of some objects among those on offer.
func (manifests Manifests) Follow(objects, offered []events.ManifestRef) (found Found) {
	given, offers := byKey(objects), byKey(offered)
	taken := map[events.Key]bool{}
	queue := slices.Clone(objects)
	take := func(ref events.ManifestRef) {
		if _, has := given[ref.Key]; !has && !taken[ref.Key] {
			taken[ref.Key], found.Taken, queue = true, append(found.Taken, ref), append(queue, ref)
		}
	}
	// The queue grows, since a service account names Secrets in its turn.
	for i := 0; i < len(queue); i++ {
		l := manifests.links(queue[i])
		if l.workload != nil {
			found.Workloads = append(found.Workloads, *l.workload)
		}
		for _, named := range l.named {
			if _, has := given[named.key]; has {
				continue
			}
			offer, exists := offers[named.key]
			if exists {
				take(offer)
			}
			found.Needs = append(found.Needs, Need{Key: named.key, By: l.key, Missing: !exists && !named.optional})
		}
	}
	for _, offer := range offered {
		if manifests.PointsAt(offer, found.Workloads) {
			take(offer)
		}
	}
	return found
}

func byKey(refs []events.ManifestRef) map[events.Key]events.ManifestRef {
	index := make(map[events.Key]events.ManifestRef, len(refs))
	for _, ref := range refs {
		index[ref.Key] = ref
	}
	return index
}
