package members_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/eventlog"
	"github.com/pennant-fleet/pennant/services/members"
)

// backUp copies the data folder, and returns the function that goes back to the copy.
func (h *hub) backUp() (restore func()) {
	h.stop()
	backup := h.t.TempDir()
	check(os.CopyFS(backup, os.DirFS(h.busOptions.StoreDir)))
	h.start()
	return func() {
		h.stop()
		h.busOptions.StoreDir = backup
		h.start()
	}
}

// pad makes the log longer by n events that concern no cluster.
func (h *hub) pad(n int) {
	var data []events.Data
	for range n {
		data = append(data, &events.ObjectDeleted{Key: "ConfigMap/none/none"})
	}
	h.emit(data...)
}

// The log of a restored hub may be shorter than the agent's cursor, or have grown
// past it again, even beyond the hashes that the fold keeps.
func TestAHubThatIsBehindDestroysNothing(t *testing.T) {
	t.Parallel()
	for _, growth := range []int{1, 100, 4500} {
		t.Run(fmt.Sprint("growth ", growth), func(t *testing.T) {
			h := newHub(t)
			east, west := h.join("east"), h.join("west")
			h.place("shop", "one", "east")
			h.place("site", "one", "west")
			h.awaitPhase("shop", "east", events.PhaseAvailable)
			h.awaitPhase("site", "west", events.PhaseAvailable)
			restore := h.backUp()
			h.place("shop", "two", "east")
			h.place("later", "one", "east")
			east.awaitValue("shop", "two")
			east.awaitValue("later", "one")
			east.stop()
			west.stop()

			restore()
			h.place("site", "two", "west")
			h.pad(growth)
			east.start(link.Options{})
			west.start(link.Options{})
			east.awaitSaying("pennant resume east")
			west.awaitValue("site", "two")

			var held []members.HeldCluster
			h.runner.Read(func(s *state.State) { held = must(members.Held.Answer(s, members.HeldRequest{}, time.Now())) })
			want := "[{east [{later only on the cluster; would stay} {shop the cluster has other content; would be replaced by the hub's and pruned to it}]}]"
			if got := fmt.Sprint(held); got != want {
				t.Errorf("held: %s", got)
			}
			h.place("shop", "three", "east")
			if _, err := east.Hub().Claimed(t.Context(), "shop", []events.Key{"ConfigMap/shop/settings"}); err == nil {
				t.Error("a held cluster was cleared to prune")
			}
			time.Sleep(200 * time.Millisecond)
			if !east.has("shop", "two") {
				t.Error("a held cluster was changed")
			}

			h.write(func(s *state.State) []events.Data {
				if _, err := members.Resume.Decide(s, members.AsShown(members.HeldCluster{Name: "east"}), time.Now()); err == nil {
					t.Error("a cluster was resumed for someone who saw no difference")
				}
				return must(members.Resume.Decide(s, members.AsShown(held...), time.Now()))
			})
			east.awaitValue("shop", "three")
			h.awaitPhase("shop", "east", events.PhaseAvailable)
			if !east.has("later", "one") || len(logged[*events.ClustersHeld](h)) != 1 {
				t.Error("want one hold, and the placement that the hub does not know left in place")
			}
		})
	}
}

func TestATrimmedCursorIsCheckedInTheArchive(t *testing.T) {
	t.Parallel()
	h := newHub(t, func(h *hub) { h.archive = t.TempDir() })
	east, west := h.join("east"), h.join("west")
	h.place("shop", "one", "east", "west")
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	h.awaitPhase("shop", "west", events.PhaseAvailable)
	east.stop()
	west.stop()
	h.place("shop", "two", "east", "west")
	h.pad(eventlog.SegmentEvents + 500)
	check(h.runner.Log.Trim(t.Context(), time.Now().Add(time.Hour)))

	east.start(link.Options{})
	east.awaitValue("shop", "two")

	check(os.RemoveAll(h.archive))
	west.start(link.Options{})
	west.awaitSaying("pennant resume west")
}

func TestReportsThatARestoreLostAreSentAgain(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	east := h.join("east")
	h.place("shop", "one", "east")
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	report := func(phase events.Phase) {
		outcome := events.PlacementOutcome{Placement: "shop", Release: east.Assignments()["shop"].Release, Outcome: events.Outcome{Phase: phase}}
		east.Hub().Report(events.MemberReport{Outcomes: []events.PlacementOutcome{outcome}})
		h.awaitPhase("shop", "east", phase)
	}
	report(events.PhaseDegraded)
	restore := h.backUp()
	report(events.PhaseApplied)
	report(events.PhaseAvailable)
	restore()
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	if h.cluster("east").Held {
		t.Error("a cluster whose stream the hub knows was held")
	}
}

func TestANewHubTakesOverOnlyWithItsOwnToken(t *testing.T) {
	t.Parallel()
	old := newHub(t)
	east := old.join("east")
	old.place("shop", "one", "east")
	old.place("site", "one", "east")
	east.awaitValue("shop", "one")
	east.awaitValue("site", "one")
	old.stop()

	// The same keys and address, and an empty log.
	h := newHub(t, func(h *hub) { h.busOptions.Keys, h.busOptions.Listen = old.busOptions.Keys, old.busOptions.Listen })
	file := h.register("east")
	h.place("shop", "two", "east")
	east.awaitSaying("the hub refuses this agent")
	east.stop()
	east.start(link.Options{Join: file.Encode()})
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	if !east.has("shop", "two") || !east.has("site", "one") {
		t.Errorf("the member has %v", east.Assigned())
	}
}
