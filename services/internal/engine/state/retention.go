package state

import "github.com/pennant-fleet/pennant/events"

// variantGrace is how many renderings an unused variant outlives, so that a
// release in flight can still name it.
const variantGrace = 2

// Pin keeps a revision, and variants of any revision, from being forgotten.
type Pin struct {
	Revision int
	// Render asks the override service to keep the revision rendered.
	Render   bool            `json:",omitempty"`
	Variants []events.Digest `json:",omitempty"`
}

// Pin sets a holder's pin. The revision and the variants must exist.
func (s *Folding) Pin(p *Placement, holder string, pin Pin) {
	s.Own(p)
	revision := p.Revision(pin.Revision)
	revision.Used = true
	if pin.Render && !p.keepsRendered(revision) {
		s.askRender(p)
	}
	p.Pins[holder] = pin
}

// Unpin removes a holder's pin; what it kept goes with the next revision.
func (s *Folding) Unpin(p *Placement, holder string) {
	s.Own(p)
	delete(p.Pins, holder)
}

func (p *Placement) keepsRendered(revision *Revision) bool {
	for _, pin := range p.Pins {
		if pin.Render && pin.Revision == revision.Index {
			return true
		}
	}
	return revision == p.Newest()
}

// ToRender returns the revisions that the override service keeps rendered:
// those that a pin asks for, and the newest.
func (p *Placement) ToRender() (revisions []*Revision) {
	for _, revision := range p.Revisions {
		if p.keepsRendered(revision) {
			revisions = append(revisions, revision)
		}
	}
	return revisions
}

// sweep forgets the renderings, variants and revisions that nothing needs.
func (s *State) sweep(p *Placement) {
	needed := set[int]{}
	use := func(id events.Digest) {
		if variant := p.Variants[id]; variant != nil {
			variant.Seen = p.Renders
			needed[variant.Revision] = struct{}{}
		}
	}
	current := p.Current()
	for _, revision := range p.Revisions {
		if revision != current && !p.keepsRendered(revision) {
			revision.Rendered, revision.Failures = nil, nil
		}
		for _, id := range revision.Rendered {
			use(id)
		}
	}
	for _, target := range p.Targets {
		use(target.Variant)
		use(target.Sized)
	}
	for _, pin := range p.Pins {
		needed[pin.Revision] = struct{}{}
		for _, id := range pin.Variants {
			use(id)
		}
	}
	s.dropVariants(p, func(v *Variant) bool { return p.Renders-v.Seen > variantGrace })
	if excess := len(p.Revisions) - p.Spec.HistoryLimit(); excess > 0 {
		oldestKept := p.Revisions[excess].Index
		s.dropRevisions(p, func(r *Revision) bool {
			_, keep := needed[r.Index]
			return !keep && r != current && r.Index < oldestKept
		})
	}
}

func (s *State) dropRevisions(p *Placement, drop func(*Revision) bool) {
	var kept []*Revision
	for _, revision := range p.Revisions {
		if !drop(revision) {
			kept = append(kept, revision)
			continue
		}
		s.releaseRevision(revision)
		s.dropVariants(p, func(v *Variant) bool { return v.Revision == revision.Index })
	}
	p.Revisions = kept
}

func (s *State) dropVariants(p *Placement, drop func(*Variant) bool) {
	for id, variant := range p.Variants {
		if drop(variant) {
			s.releaseManifests(variant.Replaced)
			delete(p.Variants, id)
		}
	}
}
