package facts

import (
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// SharedManifest returns the manifest that a cluster should have of an object
// for which two placements have released different ones. That is the oldest that
// any of its sharers has released there, so an edit passes the gates of them all.
// It returns "" if the two will differ even after their rollouts. Neither may be Pending.
func SharedManifest(s *state.State, owner, rival events.PlacementID, cluster string, key events.Key) events.Digest {
	own := shareOf(s.Placements[owner], cluster, key)
	if own == nil {
		return ""
	}
	if other := shareOf(s.Placements[rival], cluster, key); other == nil || own.conflicts(other) {
		return ""
	}
	oldest := own
	for _, id := range s.PlacementsOn(cluster) {
		if other := shareOf(s.Placements[id], cluster, key); other != nil && !own.conflicts(other) && other.olderThan(oldest) {
			oldest = other
		}
	}
	return oldest.released
}

// share is one placement's claim to write an object on a cluster.
type share struct {
	target   *state.Target
	revision *state.Revision
	// released is the manifest that it has sent, and written is that before overrides.
	// newest is the one that it is headed for, or "" if it is about to let the object go.
	released, written, newest events.Digest
}

// shareOf returns nil unless the placement, which may be nil, applies the object there.
func shareOf(p *state.Placement, cluster string, key events.Key) *share {
	if p == nil {
		return nil
	}
	t := p.Targets[cluster]
	if t == nil || !t.Released() || p.SettingsOf(t).Apply.Type == placement.ReportDiff {
		return nil
	}
	variant := p.SentVariant(t)
	released := variant.DigestOf(key)
	if released == "" {
		return nil
	}
	revision := p.Revision(variant.Revision)
	written, _ := revision.Find(key)
	newest := p.Variants[p.Newest().Rendered[cluster]].DigestOf(key)
	if released != p.Variants[t.Variant].DigestOf(key) {
		newest = released // It has this placement's share of a count, which no rollout will reconcile with another's.
	}
	return &share{target: t, revision: revision, released: released, written: written.Digest, newest: newest}
}

func (a *share) conflicts(b *share) bool {
	return a.newest != "" && b.newest != "" && a.newest != b.newest
}

func (a *share) olderThan(b *share) bool {
	aBehind, bBehind := a.released != a.newest, b.released != b.newest
	switch {
	case a.released == b.released:
		return false
	case a.written != b.written:
		return a.revision.Seq < b.revision.Seq
	case aBehind != bBehind:
		// Only overrides make the difference.
		return aBehind
	}
	return a.target.Release < b.target.Release
}
