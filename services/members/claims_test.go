package members_test

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

const settings events.Key = "ConfigMap/shop/settings"

// newBrakedHub returns a hub that releases nothing while the flag is set.
func newBrakedHub(t *testing.T) (*hub, *atomic.Bool) {
	braked, d := new(atomic.Bool), releaser
	d.Decide = func(s *state.State, key string, now time.Time) decide.Result {
		if braked.Load() {
			return decide.Result{}
		}
		return releaser.Decide(s, key, now)
	}
	last := len(deciders) - 1
	return newHub(t, func(h *hub) { h.deciders = append(deciders[:last:last], d) }), braked
}

func (h *hub) awaitDecided(ids ...events.PlacementID) {
	for _, id := range ids {
		h.await(string(id)+" is decided", func(s *state.State) bool { return !s.Placements[id].Pending() })
	}
}

func (h *hub) shareShop(strategy string) {
	h.apply(`{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ClusterResourcePlacement, metadata: {name: other}, spec: {
  resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}], strategy: {%s}}}`, strategy)
}

func (a *agent) expectClaimed(id events.PlacementID, want bool) {
	a.t.Helper()
	if claimed := must(a.Hub().Claimed(a.t.Context(), id, []events.Key{settings})); (len(claimed) == 1) != want {
		a.t.Errorf("claimed: %v, want %t", claimed, want)
	}
}

func TestAnObjectThatIsPutBackIsNotPruned(t *testing.T) {
	t.Parallel()
	h, braked := newBrakedHub(t)
	east := h.join("east")
	h.place("shop", "one", "east")
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	h.emit(&events.ObjectDeleted{Key: settings})
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	east.expectClaimed("shop", false)

	braked.Store(true)
	h.place("shop", "two", "east")
	h.awaitDecided("shop")
	east.expectClaimed("shop", true)

	// A rollback releases the revision without it once more.
	h.write(func(s *state.State) []events.Data {
		p := s.Placements["shop"]
		variant := p.Variants[p.Targets["east"].Variant]
		variants := []events.ReleasedVariant{{ID: variant.ID, Revision: variant.Revision, Clusters: []string{"east"}}}
		return []events.Data{&events.Released{PlacementRef: p.Ref(), Settings: p.WantedSettings(), Variants: variants}}
	})
	east.expectClaimed("shop", false)
}

func TestARefusedReleaseStillClaimsItsObjects(t *testing.T) {
	t.Parallel()
	h := newHub(t)
	east := newAgent(t).start(link.Options{Join: h.register("east").Encode(), Features: []events.Feature{}})
	h.place("shop", "one", "east")
	h.shareShop("reportBackStrategy: {type: Mirror}")
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	h.awaitPhase("other", "east", events.PhaseRefused)
	east.expectClaimed("shop", true)
}

func TestAnEditOfASharedObjectWaitsForAllItsPlacements(t *testing.T) {
	t.Parallel()
	h, braked := newBrakedHub(t)
	east := h.join("east")
	h.place("shop", "one", "east")
	h.shareShop("type: External")
	h.awaitPhase("shop", "east", events.PhaseAvailable)
	h.awaitPhase("other", "east", events.PhaseAvailable)
	braked.Store(true)
	newest := func() (ref events.ManifestRef) {
		h.awaitDecided("shop", "other")
		h.runner.Read(func(s *state.State) { ref, _ = s.Placements["shop"].Newest().Find(settings) })
		return ref
	}
	release := func(id events.PlacementID) {
		h.write(func(s *state.State) []events.Data {
			p := s.Placements[id]
			variants := []events.ReleasedVariant{{ID: p.Newest().Rendered["east"], Revision: p.Newest().Index, Clusters: []string{"east"}}}
			return []events.Data{&events.Released{PlacementRef: p.Ref(), Settings: p.WantedSettings(), Variants: variants}}
		})
	}
	expect := func(want events.Digest) {
		t.Helper()
		h.awaitDecided("shop", "other")
		for owner, rival := range map[events.PlacementID]events.PlacementID{"shop": "other", "other": "shop"} {
			if got := must(east.Hub().Agreed(t.Context(), owner, rival, []events.Key{settings})); got[settings] != want {
				t.Errorf("%s and %s agree on %v, want %q", owner, rival, got, want)
			}
		}
	}
	first := newest()
	h.place("shop", "two", "east")
	edited := newest()
	release("shop")
	expect(first.Digest)
	release("other")
	expect(edited.Digest)

	h.apply(`{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ResourceOverride, metadata: {name: o, namespace: shop}, spec: {
  placement: {name: other}, resourceSelectors: [{group: "", version: v1, kind: ConfigMap, name: settings}],
  policy: {overrideRules: [{clusterSelector: {clusterSelectorTerms: []}, jsonPatchOverrides: [{op: replace, path: /data/value, value: own}]}]}}}`)
	expect("")
}
