package facts

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// massRemoval is the fewest clusters whose removal the brake holds.
const massRemoval = 5

// Brake holds back a change that would remove most of a placement, until a user
// confirms it.
type Brake struct {
	// Of is how many clusters had the placement when the brake caught, and 0 while
	// it is off. It is kept since clusters that are picked meanwhile must not free it.
	Of    int       `json:",omitempty"`
	Since time.Time `json:",omitzero"`
	// Confirmed holds dropped clusters whose removal a user has confirmed.
	Confirmed map[string]bool `json:",omitempty"`
	// EmptyConfirmed lets the revisions cut up to that event go out empty.
	EmptyConfirmed uint64 `json:",omitempty"`
}

// Holds reports whether the brake keeps a placement on a cluster.
func (b *Brake) Holds(p *state.Placement, cluster string) bool {
	return b.Of > 0 && b.counts(p, cluster)
}

// Held lists the clusters on which the brake keeps a placement, sorted.
func (b *Brake) Held(p *state.Placement) []string {
	if b.Of == 0 {
		return nil
	}
	return slices.DeleteFunc(state.SortedKeys(p.Targets), func(name string) bool { return !b.counts(p, name) })
}

// HoldsEmpty reports whether the brake keeps a revision from a target, because
// it has no objects and the target has some.
func (b *Brake) HoldsEmpty(p *state.Placement, revision *state.Revision, t *state.Target) bool {
	return len(revision.Objects) == 0 && revision.Seq > b.EmptyConfirmed && t.Released() && len(p.Revision(p.Variants[t.Variant].Revision).Objects) > 0
}

func (b *Brake) counts(p *state.Placement, cluster string) bool {
	t := p.Targets[cluster]
	return !t.Scheduled() && t.Dropped != events.DropFailover && !b.Confirmed[cluster]
}

func (b *Brake) scheduled(p *state.Placement, d *events.Scheduled, now time.Time) {
	for _, pick := range d.Picked {
		for _, name := range pick.Clusters {
			delete(b.Confirmed, name)
		}
	}
	if b.Of == 0 && len(d.Removed) == 0 {
		return
	}
	leaving, of := 0, 0
	for name, t := range p.Targets {
		if b.counts(p, name) {
			leaving++
		} else if !t.Scheduled() || !t.Released() {
			continue
		}
		of++
	}
	switch {
	case leaving < massRemoval || leaving*2 <= of && (b.Of == 0 || leaving*2 <= b.Of):
		b.Of, b.Since = 0, time.Time{}
	case b.Of == 0:
		b.Of, b.Since = of, now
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
	if len(b.Held(p)) == 0 {
		b.Of, b.Since = 0, time.Time{}
	}
}
