package rollout

import "github.com/pennant-fleet/pennant/events"

// judgeRevision records that a revision is good, and reports whether it did. Under
// staged runs the end of a successful run does that instead.
func (rd *round) judgeRevision() bool {
	revision := rd.r.Completed(rd.s, rd.p)
	if revision != nil {
		rd.emit(&events.RevisionProven{PlacementRef: rd.p.Ref(), Revision: revision.Index})
	}
	return revision != nil
}
