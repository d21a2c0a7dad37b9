package cli

import (
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/plan"
)

func TestAMarkdownPlanFitsACommentAndKeepsTextAsText(t *testing.T) {
	variant := plan.Variant{Clusters: []string{"east"}, Changed: 3, Objects: []plan.ObjectDiff{
		{Key: "ConfigMap/shop/large", Diff: strings.Repeat("+ a line\n", 20_000)},
		{Key: "ClusterRole.rbac.authorization.k8s.io/<b>bold", Diff: "+```\n+# not a heading\n"},
		{Key: "ConfigMap/shop/small", Diff: "-a\n+b\n"},
	}}
	got := planMarkdown(&plan.Plan{Placements: []plan.Placement{{
		ID: "shop", Action: events.Unchanged, Variants: []plan.Variant{variant},
		Deletions: []plan.Deletion{{Objects: []events.Key{"Service/shop/web"}, Clusters: []string{"east", "west"}}},
	}}})
	for _, want := range []string{
		"On 2 clusters: 3 objects to change, 1 object to DELETE.", "DELETE Service/shop/web", "&lt;b&gt;bold",
		"``````diff\n+```\n+# not a heading\n``````\n", "```diff\n-a\n+b\n```", "no room for 1 more diff",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the comment lacks %q:\n%s", want, got)
		}
	}
	if len(got) > 65_536 {
		t.Errorf("the comment has %d bytes", len(got))
	}
}
