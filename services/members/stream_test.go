package members_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
)

func (h *hub) watch(subject string) *nats.Subscription {
	sub := must(h.bus.Fleet.SubscribeSync(subject))
	check(h.bus.Fleet.Flush())
	return sub
}

func nextUpdate(sub *nats.Subscription) *events.MemberUpdate {
	msg := must(sub.NextMsg(patience))
	e := must(events.FromMessage(msg.Header, msg.Data))
	check(e.CloudEvent().Validate())
	return e.Data.(*events.MemberUpdate)
}

func TestAMemberFollowsItsStream(t *testing.T) {
	onEachBus(t, func(t *testing.T, h *hub) {
		east := h.join("east")
		if c := h.cluster("east"); !c.Facts.Healthy || c.APIs == "" {
			t.Errorf("the cluster joined without its health or its APIs: %+v", c)
		}
		stream, fetches := h.watch(events.MemberSubject("east")), h.watch("pennant.agent.east.*.fetch.>")

		h.place("shop", "one", "east")
		h.awaitPhase("shop", "east", events.PhaseAvailable)
		h.place("shop", "two", "east")
		h.awaitPhase("shop", "east", events.PhaseAvailable)
		east.awaitValue("shop", "two")
		h.emit(&events.ObjectDeleted{Key: events.PlacementID("shop").Key()})
		h.await("the withdrawal is done", func(s *state.State) bool { return len(s.Leftovers) == 0 })

		first, second, third := nextUpdate(stream), nextUpdate(stream), nextUpdate(stream)
		if second.Previous != first.Cursor || third.Previous != second.Cursor {
			t.Errorf("the messages do not form a chain: %v %v %v", first, second, third)
		}
		if len(first.Manifests) != 2 || len(second.Manifests) != 1 || len(second.Assignments[0].Objects) != 2 {
			t.Errorf("want both manifests and then the edited one alone, got %d and %d", len(first.Manifests), len(second.Manifests))
		}
		if len(third.Withdrawals) != 1 || len(east.Assigned()) != 0 {
			t.Errorf("the placement was not withdrawn: %+v", third)
		}
		if n, _, _ := fetches.Pending(); n != 0 {
			t.Errorf("the agent had to fetch %d times", n)
		}
	})
}

func TestAnAgentCatchesUp(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	east := h.join("east")
	h.place("edited", "one", "east")
	h.place("deleted", "one", "east")
	h.awaitPhase("edited", "east", events.PhaseAvailable)
	h.awaitPhase("deleted", "east", events.PhaseAvailable)

	east.stop()
	h.place("edited", "two", "east")
	h.place("created", "one", "east")
	h.emit(&events.ObjectDeleted{Key: events.PlacementID("deleted").Key()})
	h.await("all is released", func(s *state.State) bool { return s.ReleasedTo("created", "east") != nil })
	east.start(link.Options{})
	h.await("east has caught up", func(s *state.State) bool { return len(s.PlacementsOn("east")) == 2 && inStep(s, "east", east.Member) })
	if !east.has("edited", "two") || !east.has("created", "one") {
		t.Error("the member lacks what it missed")
	}

	// A settled fleet has nothing to tell a hub that has restarted.
	before := h.runner.Cursor()
	h.stop()
	h.start()
	eventually(t, "the agent is back", func() bool {
		_, err := east.Hub().Claimed(t.Context(), "edited", []events.Key{"ConfigMap/a/b"})
		return err == nil
	})
	time.Sleep(200 * time.Millisecond)
	if after := h.runner.Cursor(); after != before {
		t.Errorf("the restart took the log from %d to %d", before.Seq, after.Seq)
	}
	h.place("edited", "three", "east")
	east.awaitValue("edited", "three")
}

func TestADamagedOrSkippingMessageChangesNothing(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	east := h.join("east")
	stream := h.watch(events.MemberSubject("east"))
	h.place("shop", "one", "east")
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	genuine := must(stream.NextMsg(patience))
	for name, damage := range map[string]func(*events.MemberUpdate){
		"a gap":           func(u *events.MemberUpdate) { u.Previous.Seq++ },
		"another history": func(u *events.MemberUpdate) { u.Previous.Hash = "other" },
		"another cluster": func(u *events.MemberUpdate) { u.Cluster = "west" },
		"a short list":    func(u *events.MemberUpdate) { u.Assignments[0].Objects = u.Assignments[0].Objects[:1] },
		"an edited body":  func(u *events.MemberUpdate) { u.Manifests[0].Body = []byte("{}") },
		"a foreign manifest": func(u *events.MemberUpdate) {
			a := &u.Assignments[0]
			a.Objects[0].Digest = events.Sum([]byte("unknown"))
			a.Digest = events.SumRefs(a.Objects)
		},
	} {
		e := must(events.FromMessage(genuine.Header, genuine.Data))
		update := e.Data.(*events.MemberUpdate)
		update.Previous, update.Assignments[0].Placement = update.Cursor, "forged"
		update.Cursor.Seq += 100
		damage(update)
		check(e.Encode())
		hellos := h.watch("pennant.agent.east.*.hello.>")
		check(h.bus.Fleet.PublishMsg(e.Message(genuine.Subject)))
		must(hellos.NextMsg(patience))
		if assigned := east.Assigned(); len(assigned) != 1 || !east.has("shop", "one") {
			t.Fatalf("after %s the member has %v", name, assigned)
		}
	}
}

func TestLargeReleasesComeInParts(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	east := h.join("east")
	const small, large = 5000, 6
	h.write(func(*state.State) []events.Data {
		applied := &events.ObjectApplied{Key: "ResourceEnvelope.placement.kubernetes-fleet.io/big/all", Object: []byte(`{"metadata":{"uid":"u"}}`)}
		for i := range small + large {
			body := fmt.Appendf(nil, `{"n":%d,"pad":%q}`, i, strings.Repeat("x", i/small*900_000))
			key := events.NewKey("", "ConfigMap", "big", fmt.Sprint("c", i))
			applied.Placed = append(applied.Placed, events.Manifest{Key: key, Version: "v1", Digest: events.Sum(body), Body: body})
		}
		return []events.Data{applied}
	})
	h.place("big", "one", "east")
	h.awaitPhase("big", "east", events.PhaseAvailable)

	// A new agent gets the same as a snapshot.
	fresh := newAgent(t).start(link.Options{Join: h.issue("east", time.Hour).Encode()})
	fresh.awaitValue("big", "one")
	for _, a := range []*agent{east, fresh} {
		last, _ := a.Manifest(events.NewKey("", "ConfigMap", "big", fmt.Sprint("c", small+large-1)))
		if n := len(a.Assignments()["big"].Objects); n != small+large+2 || len(last.Body) < 900_000 {
			t.Errorf("got %d objects, the last of %d bytes", n, len(last.Body))
		}
	}
}

const secretYAML = `{apiVersion: v1, kind: Secret, metadata: {name: key, namespace: %s}, data: {key: %q}}`

func TestSecretValuesTravelApart(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	east := h.join("east")
	stream := h.watch(events.MemberSubject("east"))
	value := func() string {
		manifest, _ := east.Manifest("Secret/shop/key")
		return string(manifest.Body)
	}
	first, second := vault.NewRef(), vault.NewRef()
	check(h.vault.Store(t.Context(), vault.Values{first: "Zmlyc3Q="}))
	h.apply(secretYAML, "shop", events.SealedToken(first))
	h.place("shop", "one", "east")
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	if public := string(must(stream.NextMsg(patience)).Data); strings.Contains(public, "Zmlyc3Q") || !strings.Contains(public, string(first)) {
		t.Errorf("the stream carries %s", public)
	}
	if !strings.Contains(value(), `"key":"Zmlyc3Q="`) {
		t.Fatalf("the member has %s", value())
	}

	// A value that cannot be opened blocks its revision, and no other placement.
	h.apply(secretYAML, "shop", events.SealedToken(second))
	if outcome := h.awaitPhase("shop", "east", events.PhaseRefused); !strings.Contains(outcome.Message, "Secret/shop/key") {
		t.Errorf("the refusal says %q", outcome.Message)
	}
	h.place("other", "one", "east")
	east.awaitValue("other", "one")
	if !strings.Contains(value(), "Zmlyc3Q=") || !east.has("shop", "one") {
		t.Errorf("the blocked revision left %s", value())
	}
	check(h.vault.Store(t.Context(), vault.Values{second: "c2Vjb25k"}))
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	if !strings.Contains(value(), "c2Vjb25k") {
		t.Errorf("the member has %s", value())
	}
}

func TestAnAgentRefusesWhatNeedsAFeatureThatItLacks(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	east := newAgent(t).start(link.Options{Join: h.register("east").Encode(), Features: []events.Feature{}})
	h.place("shop", "one", "east")
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	h.apply(`{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ClusterResourcePlacement, metadata: {name: shop}, spec: {
  resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}], strategy: {reportBackStrategy: {type: Mirror}}}}`)
	if outcome := h.awaitPhase("shop", "east", events.PhaseRefused); !strings.Contains(outcome.Message, "mirror-status") {
		t.Errorf("the refusal says %q", outcome.Message)
	}
	if !east.has("shop", "one") || east.Assignments()["shop"].Settings.Mirror {
		t.Error("the member did not keep what it had")
	}
	east.stop()
	east.start(link.Options{})
	h.awaitPhase("shop", "east", events.PhaseAvailable)
}

func TestClaims(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	east := newAgent(t)
	east.Member = silentOn("slow")
	east.start(link.Options{Join: h.register("east").Encode()})
	h.place("slow", "one", "east")
	east.awaitValue("slow", "one")
	coming, gone := events.Key("ConfigMap/slow/settings"), events.Key("ConfigMap/old/settings")
	var claimed []events.Key
	eventually(t, "the hub answers", func() bool {
		var err error
		claimed, err = east.Hub().Claimed(t.Context(), "old", []events.Key{gone, coming})
		return err == nil
	})
	if len(claimed) != 1 || claimed[0] != coming {
		t.Errorf("claimed: %v", claimed)
	}
	h.stop()
	if _, err := east.Hub().Claimed(t.Context(), "old", []events.Key{gone}); err == nil {
		t.Error("with the hub away, an object was cleared for pruning")
	}
}
