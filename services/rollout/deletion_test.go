package rollout_test

import (
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

func TestAtLevel1AFreezeRefusesADeletion(t *testing.T) {
	f := simtest.AtLevel1(t, deciders...)
	f.Join("a", nil)
	f.Apply(place(string(shop), ""))
	admit := func() error { return rollout.AdmitDeletion(f.State, shop.Key(), false, f.Now) }
	f.Must(admit())

	freeze(f, nil, "")
	if err := admit(); err == nil || !strings.Contains(err.Error(), "cluster a is frozen by holidays") {
		t.Fatalf("the deletion gave %v", err)
	}
	send(f, rollout.AllowHotfix, rollout.HotfixRequest{Ref: onShop, Reason: "it must go", For: time.Minute})
	f.Must(admit())

	f.Must(f.Advance(time.Hour))
	raise(f, nil, "")
	f.Must(admit())
}

func TestAHotfixForARevisionReleasesNoDeletion(t *testing.T) {
	f := simtest.New(t, deciders...)
	f.Join("a", nil)
	f.Apply(place(string(shop), ""))
	f.Converge()
	freeze(f, nil, "")
	seen := rollout.Ref{Placement: shop, Edition: facts.Of(f.State).For(shop).Edition}
	f.Delete(shop.Key())

	if got := send(f, rollout.AllowHotfix, rollout.HotfixRequest{Ref: seen, Reason: "a fix", For: time.Hour}); !strings.HasPrefix(got, "refused") {
		t.Errorf("a hotfix for the revision gave %q", got)
	}
	if got := send(f, rollout.AllowHotfix, rollout.HotfixRequest{Ref: onShop, Reason: "it must go"}); got != "" {
		t.Errorf("a hotfix for the deletion gave %q", got)
	}
}
