package pods

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/manual"
	"github.com/pennant-fleet/pennant/e2e/rig"
)

func TestGettingStartedWithTheCharts(t *testing.T) {
	ctx := t.Context()
	clusters := rig.Must(rig.ForTest(t).PodClusters(ctx, "east", "west"))(t)
	east, west := clusters[0], clusters[1]
	// The reader's shell is on east's node, where the hub's names resolve. It needs a way to west's API server.
	r := manual.NewReader(t, east.Cluster, west.Cluster)
	r.Via = rig.Must(east.NodeCommand("env"))(t)
	r.Adapt = strings.NewReplacer("hub.example.com", "hub.test", "bus.example.com", "bus.test")
	westAPI := netip.MustParseAddrPort(strings.TrimPrefix(west.Config.Host, "https://"))
	rig.Check(t, east.Reach(int(westAPI.Port()), westAPI.String()))
	for _, c := range clusters {
		rig.Check(t, c.AddImage(ctx, pennantImage(t)))
		rig.Check(t, c.AddImage(ctx, rig.Image{Name: manual.ShopImage}))
	}

	start := r.Blocks(manual.GettingStarted, "Or run them in the clusters")
	r.Run(start[0], "pennant-bus +LoadBalancer")
	// These stand for the load balancers and the DNS records.
	for service, port := range map[string]int{"pennant": 443, "pennant-bus": 7422} {
		address := rig.Must(east.Expose(ctx, "pennant", service, port))(t)
		for _, c := range clusters {
			rig.Check(t, c.Reach(port, address))
		}
	}
	r.Run(start[1], "west condition met")
	r.FinishGettingStarted()
	r.Run("pennant doctor", "bus +ok")
}
