// Package splice holds a manifest as its difference to another, so that what
// many clusters share is stored, held and compressed once.
//
// Splices begin and end only after a comma or at an end of the body. So a text
// without a comma, such as a field's name, is never partly in a splice.
package splice

import (
	"bytes"
	"slices"

	"github.com/pennant-fleet/pennant/events"
)

// overhead is about what a splice takes beside its text.
const overhead = 32

// Manifest is a whole manifest, or one that is derived from it. Neither changes,
// so it is safe to use without the state's lock.
type Manifest struct {
	Digest events.Digest
	Whole  *events.Manifest
	// Splices is nil if Whole is the manifest itself.
	Splices events.Splices
}

// Of returns a manifest as it is.
func Of(m *events.Manifest) Manifest { return Manifest{Digest: m.Digest, Whole: m} }

// From returns a manifest as its difference to base, unless it is better kept whole.
func From(base, m *events.Manifest) Manifest {
	if base == nil || base.Key != m.Key || base.Version != m.Version || base.Digest == m.Digest || Sealed(m.Body) {
		return Of(m)
	}
	if derived := (Manifest{Digest: m.Digest, Whole: base, Splices: Diff(base.Body, m.Body)}); derived.Saves() {
		return derived
	}
	return Of(m)
}

// Sealed reports whether a text names a sealed value. A manifest that does must be stored
// whole, since only those are searched for the values that are still needed.
func Sealed(text []byte) bool { return bytes.Contains(text, []byte(events.SealedMarker)) }

// Saves reports whether the manifest takes much less room as it is than whole.
func (m Manifest) Saves() bool { return m.Weight() < m.Size()/2 }

// Manifest puts the manifest together. It is nil if Whole is.
func (m Manifest) Manifest() *events.Manifest {
	if m.Splices == nil {
		return m.Whole
	}
	return &events.Manifest{Key: m.Whole.Key, Version: m.Whole.Version, Digest: m.Digest, Body: m.Splices.Apply(m.Whole.Body)}
}

// AddTo appends the manifest to one of the two lists that an event has.
func (m Manifest) AddTo(whole *[]events.Manifest, derived *[]events.DerivedManifest) {
	if m.Splices == nil {
		*whole = append(*whole, *m.Whole)
	} else {
		*derived = append(*derived, events.DerivedManifest{Digest: m.Digest, Base: m.Whole.Digest, Splices: m.Splices})
	}
}

// Size returns the length of the manifest's body.
func (m Manifest) Size() int { return m.Splices.Size(m.Whole.Body) }

// Weight returns about how many bytes it takes to store the manifest.
func (m Manifest) Weight() (weight int) {
	if m.Splices == nil {
		return len(m.Whole.Body)
	}
	for _, s := range m.Splices {
		weight += overhead + len(s.Text)
	}
	return weight
}

// Diff returns splices that turn one text into another, in time proportional to their
// lengths. It compares them in pieces that end with a comma.
func Diff(before, after []byte) (splices events.Splices) {
	old, now := bytes.SplitAfter(before, []byte(",")), bytes.SplitAfter(after, []byte(","))
	// offsets holds where each old piece starts. After a difference, the texts meet again at a
	// piece that the old one has only once. Repeated pieces are at -1.
	offsets, places := make([]int, len(old)+1), make(map[string]int, len(old))
	for i, piece := range old {
		offsets[i+1] = offsets[i] + len(piece)
		if _, repeated := places[string(piece)]; repeated {
			i = -1
		}
		places[string(piece)] = i
	}
	for i := 0; i < len(old) || len(now) > 0; {
		if i < len(old) && len(now) > 0 && bytes.Equal(old[i], now[0]) {
			i, now = i+1, now[1:]
			continue
		}
		end, added := len(old), slices.IndexFunc(now, func(piece []byte) bool {
			place, found := places[string(piece)]
			return found && place >= i
		})
		if added < 0 {
			added = len(now)
		} else {
			end = places[string(now[added])]
		}
		cut, text := end, now[:added]
		for cut > i && len(text) > 0 && bytes.Equal(old[cut-1], text[len(text)-1]) {
			cut, text = cut-1, text[:len(text)-1]
		}
		splices = append(splices, events.Splice{From: offsets[i], To: offsets[cut], Text: string(bytes.Join(text, nil))})
		i, now = end, now[added:]
	}
	return splices
}
