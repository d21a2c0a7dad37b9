package agent

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// order is the hub's last word on a placement. One of its first two fields is set.
type order struct {
	Assignment *events.Assignment `json:"assignment,omitempty"`
	Withdrawal *events.Withdrawal `json:"withdrawal,omitempty"`
	Received   time.Time          `json:"received"`
}

func (o order) release() uint64 {
	if o.Assignment != nil {
		return o.Assignment.Release
	}
	return o.Withdrawal.Release
}

func (o order) objects() []events.ManifestRef {
	if o.Assignment != nil {
		return o.Assignment.Objects
	}
	return nil
}

// placed is a placement and the progress of its objects. Each object that it
// claims or is removing is either pending in one wave or has a result.
type placed struct {
	id events.PlacementID
	order
	pending [waves]map[events.Key]bool
	results map[events.Key]*result
	// queued is the wave whose objects have been queued.
	queued wave
	// reported is the digest of the outcome that the hub was last told.
	reported events.Digest
}

// open returns the first wave that has pending objects, or waves.
func (p *placed) open() wave {
	for w, keys := range p.pending {
		if len(keys) > 0 {
			return wave(w)
		}
	}
	return waves
}

// holdsBack reports whether an object must wait for an earlier wave.
func (p *placed) holdsBack(key events.Key) bool {
	for w := p.open() + 1; w < waves; w++ {
		if p.pending[w][key] {
			return true
		}
	}
	return false
}

func (p *placed) drop(key events.Key) {
	delete(p.results, key)
	delete(p.pending[applyWave(key)], key)
	delete(p.pending[removeWave(key)], key)
}

func (a *Agent) placement(id events.PlacementID) *placed {
	if a.placements[id] == nil {
		a.placements[id] = &placed{id: id, results: map[events.Key]*result{}, queued: waves}
	}
	return a.placements[id]
}

// track makes an object pending in a placement, or takes it out if it is no longer that placement's concern.
func (a *Agent) track(id events.PlacementID, o *object) {
	p := a.placements[id]
	if p == nil {
		return
	}
	p.drop(o.key)
	if claimed := o.claims.index(id) >= 0; claimed || o.record.Owner == id {
		w := applyWave(o.key)
		if !claimed {
			w = removeWave(o.key)
		}
		if p.pending[w] == nil {
			p.pending[w] = map[events.Key]bool{}
		}
		p.pending[w][o.key] = true
	}
	p.queued = waves
	a.changed[id] = true
}

// settle gives an object its result. A nil result takes the object out.
func (a *Agent) settle(id events.PlacementID, key events.Key, r *result) {
	p := a.placements[id]
	p.drop(key)
	if r != nil {
		p.results[key] = r
	}
	a.changed[id] = true
	a.advance(p)
}

// advance queues a placement's open wave, or wakes the reporter if there is none.
func (a *Agent) advance(p *placed) {
	w := p.open()
	if w == waves {
		a.news.Raise()
	} else if w != p.queued {
		for key := range p.pending[w] {
			a.queue.Add(key)
		}
	}
	p.queued = w
}
