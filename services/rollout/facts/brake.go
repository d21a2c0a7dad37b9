package facts

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Brake holds back a change that would remove most of a placement, until a user
// confirms it.
type Brake struct {
	// Of is how many clusters had the placement when the removal was held, and 0
	// while none is. It is remembered so that clusters which are picked later do
	// not make the removal look small.
	Of    int       `json:",omitempty"`
	Since time.Time `json:",omitzero"`
	// Confirmed holds dropped clusters whose removal a user has confirmed.
	Confirmed map[string]bool `json:",omitempty"`
	// EmptyConfirmed lets the content up to that event go out, whatever objects it removes.
	EmptyConfirmed uint64 `json:",omitempty"`
}

// Unconfirmed lists, sorted, the clusters that a placement would leave without a user's confirmation.
func (b *Brake) Unconfirmed(p *state.Placement) (clusters []string) {
	for name := range p.Targets {
		if b.counts(p, name) {
			clusters = append(clusters, name)
		}
	}
	slices.Sort(clusters)
	return clusters
}

func (b *Brake) counts(p *state.Placement, cluster string) bool {
	t := p.Targets[cluster]
	return !t.Scheduled() && t.Dropped != events.DropFailover && t.Dropped != events.DropRebalance && !b.Confirmed[cluster]
}

// Leaving counts the clusters that a placement would leave without a user's
// confirmation, and all that it is on.
func (b *Brake) Leaving(p *state.Placement) (leaving, of int) {
	for name, t := range p.Targets {
		if b.counts(p, name) {
			leaving++
			of++
		} else if t.Scheduled() && t.Released() {
			of++
		}
	}
	return leaving, of
}

// set records the verdict. An of of 0 means that no removal is held.
func (b *Brake) set(of int, now time.Time) {
	if of == 0 {
		b.Of, b.Since = 0, time.Time{}
	} else if b.Of == 0 {
		b.Of, b.Since = of, now
	}
}

// scheduled forgets the confirmation for a cluster that is picked again.
func (b *Brake) scheduled(d *events.Scheduled) {
	for _, pick := range d.Picked {
		for _, name := range pick.Clusters {
			delete(b.Confirmed, name)
		}
	}
}

func (b *Brake) confirm(p *state.Placement, d *events.RemovalConfirmed, basis uint64) {
	if d.Empty {
		b.EmptyConfirmed = basis
	}
	for _, name := range d.Clusters {
		if t := p.Targets[name]; t != nil && !t.Scheduled() {
			state.Put(&b.Confirmed, name, true)
		}
	}
	if len(b.Unconfirmed(p)) == 0 {
		b.set(0, time.Time{})
	}
}
