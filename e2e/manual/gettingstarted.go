package manual

import (
	"slices"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// GettingStarted is the first page of the manual.
const GettingStarted = "docs/getting-started.md"

// ShopImage is the image of the page's chart.
const ShopImage = "nginx:1.27"

// FinishGettingStarted follows the page from where its two ways to start meet,
// and checks after each block which image east and west are to run.
func (r *Reader) FinishGettingStarted() {
	t := r.t
	const good, bad = ShopImage, "nginx:no-such-tag"
	steps := []struct{ prints, east, west string }{
		{"hello from west", "", ""},
		{"waits for approval", good, ""},
		{"shop: Complete", good, good},
		{"Deployment.apps/shop/web|Progressing", bad, good},
		{"rolled back", good, good},
		{"admin", good, good},
		{"shop: removed", "", ""},
	}
	blocks := r.Blocks(GettingStarted, "")
	blocks = blocks[slices.Index(blocks, r.Blocks(GettingStarted, "Place something")[0]):]
	if len(blocks) != len(steps) {
		t.Fatalf("the page has %d shell blocks left, and this test knows %d", len(blocks), len(steps))
	}
	for i, step := range steps {
		r.Run(blocks[i], step.prints)
		for name, want := range map[string]string{"east": step.east, "west": step.west} {
			got := rig.Must(r.clusters[name].Kubectl(t.Context(), "get", "deployments", "-n", "shop", "-o", "jsonpath={..image}"))(t)
			if got != want {
				t.Fatalf("%s runs %q, want %q", name, got, want)
			}
		}
	}
}
