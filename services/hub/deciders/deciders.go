// Package deciders lists the deciding services.
package deciders

import (
	_ "github.com/pennant-fleet/pennant/services/api/users/facts" // No decider reads these facts, but every fold of a hub has them.
	"github.com/pennant-fleet/pennant/services/drift"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/override"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
	"github.com/pennant-fleet/pennant/services/upgrade"
)

// All returns them in the order in which a change passes through them.
func All() []decide.Decider {
	return []decide.Decider{selector.Decider, scheduler.Decider, override.Decider, rollout.Decider, drift.Decider, upgrade.Decider}
}
