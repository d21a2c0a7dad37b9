package members_test

import (
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/hub/compact"
	"github.com/pennant-fleet/pennant/services/internal/log/checkpoint"
)

// Neither agent's cursor can be checked by its hash: both are older than the
// hashes that the fold keeps, and the events are gone.
func TestAnAgentThatMissedACompactionIsHeldOnlyIfItIsAhead(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	east, west := h.join("east"), h.join("west")
	h.place("shop", "one", "east")
	h.place("site", "one", "west")
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	h.awaitPhase("site", "west", events.PhaseAvailable)
	east.stop()
	restore := h.backUp()
	h.place("site", "lost", "west")
	west.awaitValue("site", "lost")
	west.stop()
	restore()
	h.emit(&events.LogRestored{})

	h.place("shop", "two", "east")
	h.place("site", "two", "west")
	h.pad(4500)
	compactor := &compact.Compactor{Runner: h.runner, Checkpoints: &checkpoint.Store{Dir: t.TempDir(), Log: h.runner.Log}}
	must(compactor.Compact(t.Context(), events.Moment{Seq: h.runner.Cursor().Seq + 1}, ""))

	east.start(link.Options{})
	west.start(link.Options{})
	east.awaitValue("shop", "two")
	west.awaitSaying("pennant resume west")
	if h.cluster("east").Hold != nil {
		t.Error("east was held")
	}
}
