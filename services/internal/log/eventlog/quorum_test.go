package eventlog

import (
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
)

func TestALeaderWithoutAQuorumIsNotBelieved(t *testing.T) {
	t.Parallel()
	servers := bustest.StartCluster(t, 3)
	b := servers.Open(t)
	log, err := Open(t.Context(), b.Log, 3)
	noError(t, err)
	log.ConfirmLeader = b.ConfirmLeader
	mustAppend(t, log, 0, commitOf(t, "api", 1), 1)
	wantFirst(t, log, 1)

	leader := servers.StreamLeader(StreamName)
	servers.Stop((leader + 1) % 3)
	wantFirst(t, log, 1)
	servers.Stop((leader + 2) % 3)
	_, _, err = log.Bounds(t.Context())
	wantError(t, err, "most of its NATS servers must be up")
}

func TestEventsLargerThanTheReadAheadAreRead(t *testing.T) {
	log, err := Open(t.Context(), bustest.Start(t, 1), 1)
	noError(t, err)
	commit := commitOf(t, "api", 40)
	for i, size := range map[int]int{0: 2 * readAhead, 7: readAhead - 200, 8: readAhead / 2, 9: readAhead / 2, 10: readAhead, 11: readAhead, 39: 3 * readAhead} {
		commit[i].Data = &events.ObjectDeleted{Key: events.Key(strings.Repeat("x", size))}
		noError(t, commit[i].Encode())
	}
	mustAppend(t, log, 0, commit, 40)
	var want events.Position
	for i, e := range commit {
		e.Seq = uint64(i + 1)
		want = want.Next(e)
	}
	if got, err := readTo(t.Context(), log, events.Position{}, 40); err != nil || got != want {
		t.Errorf("the read ended at %v, %v; want %v", got, err, want)
	}
}
