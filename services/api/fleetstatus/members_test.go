package fleetstatus

import (
	"fmt"
	"strings"
	"testing"
	"unique"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

func TestAMissingMessageIsAskedForAgain(t *testing.T) {
	b, s := New(nil), state.New()
	from := wire.Request{Agent: wire.Agent{Cluster: "east"}, Kind: wire.KindHeartbeat, Session: "first"}
	step := func(what string, got, want bool) {
		t.Helper()
		if got != want {
			t.Errorf("%s: asked is %t", what, got)
		}
	}
	beat := func(number int) bool { return b.hear(stillHost{s}, from, fmt.Appendf(nil, `{"copies":%d}`, number)) }
	step("an agent that sends none", beat(0), false)
	step("a replica that has heard nothing", beat(1), true)
	step("everything", b.record(s, from, &wire.Copies{Number: 2, Anew: true}), false)
	step("the next", b.record(s, from, &wire.Copies{Number: 3}), false)
	step("a heartbeat that agrees", beat(3), false)
	step("the last is lost", beat(4), true)
	step("a gap", b.record(s, from, &wire.Copies{Number: 5}), true)
	step("the same gap", b.record(s, from, &wire.Copies{Number: 6}), false)
	step("the question is lost", beat(6), true)
	step("everything again", b.record(s, from, &wire.Copies{Number: 7, Anew: true}), false)
	from.Session = "second"
	step("a new session's first message is lost", beat(1), true)
	step("an older release takes over", beat(0), false)
	if b.members["east"] != nil {
		t.Error("what the earlier agent said is still shown")
	}
}

func TestAMemberCannotFillTheHub(t *testing.T) {
	b, s := New(nil), state.New()
	group := wire.CopyGroup{Status: wire.Status{Health: wire.HealthFailed, JSON: strings.Repeat("x", wire.MaxStatus)}, Objects: map[events.Key]wire.Origin{}}
	for i := range 100 {
		group.Objects[events.Key(fmt.Sprint("Widget.example.com/", i))] = wire.Origin{}
	}
	b.record(s, wire.Request{Agent: wire.Agent{Cluster: "east"}}, &wire.Copies{Anew: true, Groups: []wire.CopyGroup{group}})
	if kept := b.members["east"].bytes; kept > memberBudget {
		t.Errorf("%d bytes are kept", kept)
	}
	for key := range group.Objects {
		if c, _ := b.copyOn("east", unique.Make(key)); c.Health != wire.HealthFailed {
			t.Errorf("the health of %s is lost", key)
		}
	}
}
