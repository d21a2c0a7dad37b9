package rollout_test

import (
	"testing"

	"github.com/pennant-fleet/pennant/services/internal/sim/simtest"
	"github.com/pennant-fleet/pennant/services/override"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

func TestTranscripts(t *testing.T) {
	simtest.Transcripts(t, "testdata", nil, selector.Decider, scheduler.Decider, override.Decider, rollout.Decider)
}
