package rollout_test

import (
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/rollout"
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
