package events

import "slices"

// ReasonAwaitingSharer is the reason of an object whose edit is not applied, because
// another placement that shares the object has yet to release the edit. The object
// is judged as it stands, so this can be so in any phase.
const ReasonAwaitingSharer = "AwaitingOtherPlacement"

// AwaitedSharer returns the first problem of o, which may be nil, that has ReasonAwaitingSharer.
func (o *Outcome) AwaitedSharer() (Problem, bool) {
	if o == nil {
		return Problem{}, false
	}
	i := slices.IndexFunc(o.Problems, func(p Problem) bool { return p.Reason == ReasonAwaitingSharer })
	if i < 0 {
		return Problem{}, false
	}
	return o.Problems[i], true
}
