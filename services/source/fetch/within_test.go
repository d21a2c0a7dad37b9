package fetch

import (
	"math/rand/v2"
	"testing"
)

func TestWithinAllowsWhatBothListsDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	link := func(schemes ...string) string {
		return pick(schemes...) + "://" + pick("a.example", "b.example") + pick("", "/team", "/teams", "/team/app", "/team/app/chart")
	}
	for range 5000 {
		hub, tenant := Allowed{link("https", "http", "ssh"), link("https", "ssh")}, Allowed{link("https", "http", "ssh"), link("https")}
		address := link("https", "http", "ssh")
		if got, want := hub.Within(tenant).Permits(address), hub.Permits(address) && tenant.Permits(address); got != want {
			t.Fatalf("%v within %v permits %s: %t", hub, tenant, address, got)
		}
	}
}

func TestWithinKeepsARegistrysScheme(t *testing.T) {
	both := Allowed{"http://registry.example"}.Within(Allowed{"oci://registry.example/shop"})
	if !both.Permits("oci://registry.example/shop/app") || both.Permits("oci://registry.example/bank/app") {
		t.Errorf("the prefixes are %v", both)
	}
}
