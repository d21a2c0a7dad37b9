package decide_test

import (
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/override"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

// TestTranscripts runs a selector that panics while a ConfigMap "poison" exists.
func TestTranscripts(t *testing.T) {
	fragile := selector.Decider
	fragile.Decide = func(s *state.State, key string, now time.Time) decide.Result {
		if s.Objects[events.NewKey("", "ConfigMap", key, "poison")] != nil {
			panic("poisoned")
		}
		return selector.Decider.Decide(s, key, now)
	}
	simtest.Transcripts(t, "testdata", nil, fragile, scheduler.Decider, override.Decider, rollout.Decider)
}
