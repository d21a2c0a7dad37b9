package events

import (
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/internal/prose"
)

func init() {
	register[RolloutPaused]()
	register[RolloutResumed]()
	register[RolledBack]()
	register[RemovalConfirmed]()
	register[HotfixAllowed]()
}

// RolloutPaused records that a user stopped a placement's releases and withdrawals.
type RolloutPaused struct {
	PlacementRef
	Reason string `json:"reason,omitempty"`
}

// EventType implements Data.
func (*RolloutPaused) EventType() string { return "dev.pennant.rollout.paused.v1" }

// Scope implements Logged.
func (d *RolloutPaused) Scope() Scope { return d.scope(nil) }

// Summary implements Logged.
func (d *RolloutPaused) Summary() string {
	return withReason(fmt.Sprintf("%s: rollout paused", d.Placement), d.Reason)
}

func withReason(text, reason string) string {
	if reason == "" {
		return text
	}
	return text + ": " + reason
}

// RolloutResumed ends a pause.
type RolloutResumed struct {
	PlacementRef
	// Retry also ends a rollback, so that the newest revision is tried again.
	Retry bool `json:"retry,omitempty"`
}

// EventType implements Data.
func (*RolloutResumed) EventType() string { return "dev.pennant.rollout.resumed.v1" }

// Scope implements Logged.
func (d *RolloutResumed) Scope() Scope { return d.scope(nil) }

// Summary implements Logged.
func (d *RolloutResumed) Summary() string {
	if d.Retry {
		return fmt.Sprintf("%s: the newest revision is tried again", d.Placement)
	}
	return fmt.Sprintf("%s: rollout resumed", d.Placement)
}

// RolledBack sends a placement's clusters back to an earlier revision, and ends
// its run. It holds until the placement's content changes or another run begins.
type RolledBack struct {
	PlacementRef
	// Edition is the event that had last changed the placement's content. A later
	// change voids the rollback.
	Edition uint64 `json:"edition"`
	From    int    `json:"from"`
	To      int    `json:"to"`
	// Automatic is set unless a user asked.
	Automatic bool   `json:"automatic,omitempty"`
	Reason    string `json:"reason,omitempty"`
}

// EventType implements Data.
func (*RolledBack) EventType() string { return "dev.pennant.rolledback.v1" }

// Scope implements Logged.
func (d *RolledBack) Scope() Scope { return d.scope(nil) }

// Summary implements Logged.
func (d *RolledBack) Summary() string { return fmt.Sprintf("%s: %s", d.Placement, d.Describe()) }

// Describe says what was rolled back, and why.
func (d *RolledBack) Describe() string {
	if d.From == d.To {
		return withReason(fmt.Sprintf("revision %d rolled back to the overrides that it had", d.To), d.Reason)
	}
	return withReason(fmt.Sprintf("revision %d rolled back to %d", d.From, d.To), d.Reason)
}

// RemovalConfirmed releases the brake on mass removal.
type RemovalConfirmed struct {
	PlacementRef
	// Clusters are those from which the placement may now be withdrawn.
	Clusters []string `json:"clusters,omitempty"`
	// Empty lets the present content go out, however many objects it removes.
	Empty bool `json:"empty,omitempty"`
	// Objects counts those that it removes, if some remain.
	Objects int `json:"objects,omitempty"`
}

// FeatureLevel implements Leveled.
func (d *RemovalConfirmed) FeatureLevel() int { return level2If(d.Objects > 0) }

// EventType implements Data.
func (*RemovalConfirmed) EventType() string { return "dev.pennant.removal.confirmed.v1" }

// Scope implements Logged.
func (d *RemovalConfirmed) Scope() Scope { return d.scope(d.Clusters) }

// Summary implements Logged.
func (d *RemovalConfirmed) Summary() string {
	if d.Objects > 0 {
		return fmt.Sprintf("%s: removal of %s confirmed", d.Placement, prose.Count(d.Objects, "object"))
	}
	if d.Empty {
		return fmt.Sprintf("%s: removal of all its objects confirmed", d.Placement)
	}
	return fmt.Sprintf("%s: removal from %s confirmed", d.Placement, prose.Count(len(d.Clusters), "cluster"))
}

// HotfixAllowed lets a placement's present content pass windows and freezes.
// The event's author is who allowed it.
type HotfixAllowed struct {
	PlacementRef
	// Edition is the event that had last changed the placement's content. A later
	// change ends the hotfix, as Until does.
	Edition uint64    `json:"edition"`
	Until   time.Time `json:"until"`
	Reason  string    `json:"reason"`
}

// EventType implements Data.
func (*HotfixAllowed) EventType() string { return "dev.pennant.hotfix.allowed.v1" }

// Scope implements Logged.
func (d *HotfixAllowed) Scope() Scope { return d.scope(nil) }

// Summary implements Logged.
func (d *HotfixAllowed) Summary() string {
	return fmt.Sprintf("%s: hotfix allowed until %s: %s", d.Placement, d.Until.UTC().Format(time.RFC3339), d.Reason)
}
