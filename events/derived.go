package events

import "iter"

// DerivedManifest is a manifest that is stored as its difference to another of
// the same object and API version.
type DerivedManifest struct {
	// Digest is the sum of the body once the splices are made.
	Digest Digest `json:"digest"`
	// Base is a manifest that the log holds whole.
	Base    Digest  `json:"base"`
	Splices Splices `json:"splices"`
}

// Splice puts a text in the place of the bytes of a body from From up to To.
type Splice struct {
	From int    `json:"from"`
	To   int    `json:"to"`
	Text string `json:"text,omitempty"`
}

// Splices are in the order of the body, and do not overlap.
type Splices []Splice

// Fit reports whether the splices are in order and within a body of some size.
func (all Splices) Fit(size int) bool {
	done := 0
	for _, s := range all {
		if s.From < done || s.To < s.From {
			return false
		}
		done = s.To
	}
	return done <= size
}

// Pieces yields each part of a body that is kept, with the text that follows it.
func (all Splices) Pieces(body []byte) iter.Seq2[[]byte, string] {
	return func(yield func([]byte, string) bool) {
		done := 0
		for _, s := range all {
			if !yield(body[done:s.From], s.Text) {
				return
			}
			done = s.To
		}
		yield(body[done:], "")
	}
}

// Size returns the length of what Apply returns.
func (all Splices) Size(body []byte) (size int) {
	for kept, text := range all.Pieces(body) {
		size += len(kept) + len(text)
	}
	return size
}

// Apply returns a copy of a body with the splices made. They must fit it.
func (all Splices) Apply(body []byte) []byte {
	spliced := make([]byte, 0, all.Size(body))
	for kept, text := range all.Pieces(body) {
		spliced = append(append(spliced, kept...), text...)
	}
	return spliced
}
