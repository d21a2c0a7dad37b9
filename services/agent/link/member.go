// Package link connects an agent to its hub: it joins, follows the member
// stream, verifies it and carries reports back.
package link

import (
	"context"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// Member is the part of an agent that acts on a cluster.
type Member interface {
	// Cursor returns the cursor of the last update that was received or stored.
	Cursor() events.Cursor
	// Holds reports whether the member has a manifest and needs no copy of it.
	Holds(digest events.Digest) bool
	// Assigned returns the digest of each placement's assignment.
	Assigned() map[events.PlacementID]events.Digest
	// Receive takes a complete, verified update. Every manifest of its
	// assignments is in it or held, with secret values opened. Receive returns
	// without waiting for the apply; outcomes go to Hub.Report.
	//
	// A snapshot counts even if its releases are older than the member's, and the
	// member reports anew on each of its assignments and withdrawals.
	Receive(ctx context.Context, update *events.MemberUpdate) error
}

// Hub is the hub as a Member sees it.
type Hub interface {
	// Report never blocks. Newer news replaces older, and is sent again after a
	// reconnection. The cluster joins with the first Facts and APIs.
	Report(report events.MemberReport)
	// SetCopy says how an object is now, or with nil that it is gone. It never blocks.
	SetCopy(key events.Key, now *wire.Copy)
	// Claimed returns those of the keys that a placement has let go which it, or
	// another, is about to put on this cluster. They must not be pruned yet.
	Claimed(ctx context.Context, placement events.PlacementID, keys []events.Key) ([]events.Key, error)
	// Agreed returns, for those of keys that have one, the manifest that two
	// placements are both rolling out to this cluster.
	Agreed(ctx context.Context, owner, rival events.PlacementID, keys []events.Key) (map[events.Key]events.Digest, error)
}

// IdentityStore keeps the agent's key and certificate in the member.
type IdentityStore interface {
	// LoadIdentity returns nil if nothing is stored.
	LoadIdentity(ctx context.Context) ([]byte, error)
	SaveIdentity(ctx context.Context, identity []byte) error
}
