package override_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/override"
	"github.com/pennant-fleet/pennant/services/override/render"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

// Every test is about the placement "web", which selects the namespace "shop".
const web events.PlacementID = "web"

const (
	placement = `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: web},
 spec: {resourceSelectors: [{version: v1, kind: Namespace, name: shop}]}}
---
`
	configMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: app, namespace: shop}, data: {v: hub}}"
)

func TestTranscripts(t *testing.T) {
	simtest.Transcripts(t, "testdata", map[string]simtest.Command{
		// place, with the objects of the namespace as input
		"place": func(f *simtest.Fleet, _ []string, input string) string {
			f.Apply(placement + input)
			return ""
		},
		// override NAME [APIVERSION KIND OBJECT], with its rules as input. With no
		// object it is a ClusterResourceOverride of the namespace.
		"override": func(f *simtest.Fleet, args []string, input string) string {
			f.Apply(overrideOf(f, args[0], args[1:], input))
			return variants(f)
		},
		"variants": func(f *simtest.Fleet, _ []string, _ string) string { return variants(f) },
		"edits":    edits,
	}, selector.Decider, scheduler.Decider, override.Decider)
}

func overrideOf(f *simtest.Fleet, name string, object []string, rules string) string {
	text, err := yaml.YAMLToJSON([]byte(rules))
	f.Must(err)
	const format = "{apiVersion: placement.kubernetes-fleet.io/v1, kind: %s, metadata: {name: %s}, spec: {%s, policy: {overrideRules: %s}}}"
	if len(object) == 0 {
		return fmt.Sprintf(format, "ClusterResourceOverride", name, "clusterResourceSelectors: [{version: v1, kind: Namespace, name: shop}]", text)
	}
	group, version, found := strings.Cut(object[0], "/")
	if !found {
		group, version = "", group
	}
	selectors := fmt.Sprintf("resourceSelectors: [{group: %q, version: %s, kind: %s, name: %s}]", group, version, object[1], object[2])
	return fmt.Sprintf(format, "ResourceOverride", name+", namespace: shop", selectors, text)
}

// variants prints how each group of clusters differs from the revision.
func variants(f *simtest.Fleet) string {
	p := f.State.Placements[web]
	var order []string
	groups := map[string][]string{}
	for _, name := range p.Scheduled() {
		text := "  failed: " + p.Newest().Failures[name] + "\n"
		if variant := p.Variants[p.Newest().Rendered[name]]; variant != nil {
			text = ""
			for _, ref := range variant.Replaced {
				text += fmt.Sprintf("  %s\n", f.State.Manifest(ref.Digest).Body)
			}
			for _, key := range variant.Dropped {
				text += fmt.Sprintf("  without %s\n", key)
			}
		}
		groups[text] = append(groups[text], name)
		if len(groups[text]) == 1 {
			order = append(order, text)
		}
	}
	var out strings.Builder
	for _, text := range order {
		fmt.Fprintf(&out, "%v\n%s", groups[text], text)
	}
	return out.String()
}

func edits(f *simtest.Fleet, _ []string, _ string) string {
	p := f.State.Placements[web]
	var out strings.Builder
	for _, e := range render.New(f.State, p, p.Newest()).Edits(slices.Collect(maps.Values(f.State.Clusters))) {
		fmt.Fprintf(&out, "%s: %s %q by %s rule %d on %d\n", e.Object, e.Op, e.Path, e.Override.Name(), e.Rule, e.Clusters)
	}
	return out.String()
}

func newFleet(t simtest.T) *simtest.Fleet {
	return simtest.New(t, selector.Decider, scheduler.Decider, override.Decider)
}

var app = []string{"v1", "ConfigMap", "app"}

func setData(selector, value string) string {
	return fmt.Sprintf(`{clusterSelector: {clusterSelectorTerms: [{labelSelector: {matchLabels: {%s}}}]}, jsonPatchOverrides: [{op: add, path: /data/v, value: %q}]}`, selector, value)
}

const labelEach = `[{clusterSelector: {}, jsonPatchOverrides: [{op: add, path: /metadata/labels, value: {on: "${MEMBER-CLUSTER-NAME}"}}]}]`

// The service renders only what changed and shares results between clusters.
// Whatever the history, each cluster must get what a fresh hub would give it alone.
func TestHistoryAndNeighboursDoNotMatter(t *testing.T) {
	rule := rapid.Custom(func(t *rapid.T) string {
		selector := rapid.SampledFrom([]string{"", "zone: a", "zone: b"}).Draw(t, "selector")
		if rapid.IntRange(0, 5).Draw(t, "type") == 0 {
			return "{overrideType: Delete, clusterSelector: {clusterSelectorTerms: [{labelSelector: {matchLabels: {" + selector + "}}}]}}"
		}
		return setData(selector, rapid.SampledFrom([]string{"hub", "x", "${MEMBER-CLUSTER-NAME}", "${MEMBER-CLUSTER-LABEL-KEY-tier}"}).Draw(t, "value"))
	})
	labels := rapid.MapOfN(rapid.SampledFrom([]string{"zone", "tier"}), rapid.SampledFrom([]string{"a", "b", ""}), 0, 2)
	rapid.Check(t, func(t *rapid.T) {
		f, overrides, objects := newFleet(t), map[string]string{}, map[string]string{"app": configMap}
		f.Apply(placement + configMap)
		for range rapid.IntRange(1, 12).Draw(t, "steps") {
			switch name := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name"); rapid.IntRange(0, 7).Draw(t, "step") {
			case 0, 1:
				f.Join(name, labels.Draw(t, "labels"))
			case 2, 3:
				overrides[name] = overrideOf(f, name, app, "["+strings.Join(rapid.SliceOfN(rule, 1, 3).Draw(t, "rules"), ", ")+"]")
				f.Apply(overrides[name])
			case 4:
				overrides["all"] = overrideOf(f, "all", nil, labelEach)
				f.Apply(overrides["all"])
			case 5, 6:
				name = rapid.SampledFrom([]string{"app", "other"}).Draw(t, "object")
				objects[name] = fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: shop}, data: {text: %s}}",
					name, strings.Repeat("x", rapid.SampledFrom([]int{1, 500, 600}).Draw(t, "size")))
				f.Apply(objects[name])
			default:
				if overrides[name] != "" {
					delete(overrides, name)
					f.Delete(events.Key("ResourceOverride.placement.kubernetes-fleet.io/shop/" + name))
				}
			}
		}
		for _, name := range f.State.ClusterNames() {
			alone := simtest.AtLevel1(t, selector.Decider, scheduler.Decider, override.Decider)
			alone.Join(name, f.State.Clusters[name].Labels)
			for _, override := range slices.Backward(state.SortedKeys(overrides)) {
				alone.Apply(overrides[override])
			}
			alone.Apply(placement + strings.Join(slices.Sorted(maps.Values(objects)), "\n---\n"))
			got, want := objectsOn(f, name), objectsOn(alone, name)
			if !slices.Equal(got, want) {
				t.Fatalf("%s gets %v, and alone %v", name, got, want)
			}
			for _, ref := range got {
				if body := f.State.Manifest(ref.Digest).Body; events.Sum(body) != ref.Digest {
					t.Fatalf("%s does not have the digest %s", body, ref.Digest)
				}
			}
		}
	})
}

// objectsOn is nil where rendering failed.
func objectsOn(f *simtest.Fleet, cluster string) []events.ManifestRef {
	p := f.State.Placements[web]
	if variant := p.Variants[p.Newest().Rendered[cluster]]; variant != nil {
		return variant.Objects()
	}
	return nil
}

func joinMany(f *simtest.Fleet, n int) {
	for i := range n {
		f.Join(fmt.Sprint("m", i), map[string]string{"zone": fmt.Sprint("z", i%10)})
	}
}

func TestAnEditCountsAllItsClustersAndNamesTheFirst(t *testing.T) {
	f := newFleet(t)
	joinMany(f, 30)
	f.Apply(placement + configMap)
	// The second rule parts the first one's clusters into two groups.
	f.Apply(overrideOf(f, "each", app, "["+setData("", "all")+", "+setData("zone: z1", "some")+"]"))
	p := f.State.Placements[web]
	var got []string
	for _, e := range render.New(f.State, p, p.Newest()).Edits(slices.Collect(maps.Values(f.State.Clusters))) {
		got = append(got, fmt.Sprint(e.On, " and ", e.Unnamed()))
	}
	if want := []string{"[m0 m1 m10 m11 m12 m13 m14 m15 m16 m17] and 20", "[m1 m11 m21] and 0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

const bigObject = 3 << 20

// answerForBigObject renders a large object in another form for each cluster, which level 1 stores whole.
func answerForBigObject(t *testing.T, clusters int) (*simtest.Fleet, []events.Data) {
	f := simtest.AtLevel1(t, selector.Decider, scheduler.Decider)
	joinMany(f, clusters)
	f.Apply(placement + strings.Replace(configMap, "v: hub", "big: "+strings.Repeat("x", bigObject), 1))
	f.Apply(overrideOf(f, "each", app, "["+setData("", "${MEMBER-CLUSTER-NAME}")+"]"))
	return f, override.Decider.Decide(f.State, string(web), f.Now).Events
}

func TestLargeManifestsSpanSeveralEvents(t *testing.T) {
	f, answer := answerForBigObject(t, 3)
	for _, data := range answer {
		if text, _ := json.Marshal(data); len(text) > 2*bigObject {
			t.Fatalf("an event has %d bytes", len(text))
		}
	}
	f.Emit("override", answer...)
	if rendered := f.State.Placements[web].Newest().Rendered; len(rendered) != 3 {
		t.Errorf("rendered for %d of 3 clusters", len(rendered))
	}
}

func TestPastTheLimitTheRemainingClustersFail(t *testing.T) {
	const fit = render.MaxBytes / bigObject
	_, answer := answerForBigObject(t, fit+5)
	revision := answer[len(answer)-1].(*events.Rendered).Revisions[0]
	if len(revision.Variants) != fit || len(revision.Failures) != 1 {
		t.Fatalf("got %d variants and %d failures, where %d fit", len(revision.Variants), len(revision.Failures), fit)
	}
	if failure := revision.Failures[0]; len(failure.Clusters) != 5 || !strings.Contains(failure.Message, "limit of 128 MiB") {
		t.Errorf("got %+v", failure)
	}
}

// labelMany gives 101 objects another label on each of 120 clusters, and returns the renderings.
func labelMany(t *testing.T, f *simtest.Fleet) *[]*events.Rendered {
	joinMany(f, 120)
	objects := placement
	for i := range 100 {
		objects += fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: app%d, namespace: shop}, data: {v: %s}}\n---\n", i, strings.Repeat("x", 1000))
	}
	f.Apply(objects)
	renderings := new([]*events.Rendered)
	f.OnCommit = func(change *state.Change) {
		for _, e := range change.Events {
			if rendered, ok := e.Data.(*events.Rendered); ok {
				*renderings = append(*renderings, rendered)
			}
		}
	}
	f.Apply(overrideOf(f, "each", nil, labelEach))
	p := f.State.Placements[web]
	for _, name := range p.Scheduled() {
		if replaced := p.Variants[p.Newest().Rendered[name]].Replaced; len(replaced) != 101 || p.Pending() {
			t.Fatalf("%s has %d patched objects, pending %v", name, len(replaced), p.Pending())
		}
	}
	return renderings
}

func TestManyVariantsSpanSeveralEvents(t *testing.T) {
	if got := len(*labelMany(t, simtest.AtLevel1(t, selector.Decider, scheduler.Decider, override.Decider))); got != 3 {
		t.Errorf("got %d events, want 3", got)
	}
}

func TestManyVariantsAreMadeInStepsAndAnEditRepeatsNone(t *testing.T) {
	f := newFleet(t)
	renderings := labelMany(t, f)
	if all := *renderings; len(all) != 2 || !all[0].Partial || all[1].Partial || len(f.State.DerivedManifests) != 100*120 {
		t.Fatalf("got %d events and %d derived manifests", len(all), len(f.State.DerivedManifests))
	}
	f.Apply(strings.Replace(configMap, "name: app", "name: app7", 1))
	for _, variant := range (*renderings)[2].Revisions[0].Variants {
		if len(variant.Replaced) != 1 || len(f.State.Placements[web].Variants[variant.ID].Replaced) != 101 {
			t.Fatalf("an edit of one object gave %+v", variant)
		}
	}
	f.Delete(web.Key())
	if held := len(f.State.DerivedManifests); held > 0 {
		t.Errorf("%d derived manifests outlive their placement", held)
	}
}

// BenchmarkDecide measures the rendering of one placement for 10,000 clusters.
func BenchmarkDecide(b *testing.B) {
	f := simtest.New(b, selector.Decider, scheduler.Decider)
	joinMany(f, 10_000)
	f.Apply(placement + strings.Replace(configMap, "v: hub", "text: "+strings.Repeat("x", 1024), 1))
	run := func(b *testing.B) {
		for b.Loop() {
			if len(override.Decider.Decide(f.State, string(web), f.Now).Events) == 0 {
				b.Fatal("no decision")
			}
		}
	}
	b.Run("no override", run)
	f.Apply(overrideOf(f, "o", app, "["+setData("", "${MEMBER-CLUSTER-LABEL-KEY-zone}")+"]"))
	b.Run("10 variants", run)
	f.Apply(overrideOf(f, "o", app, "["+setData("", "${MEMBER-CLUSTER-NAME}")+"]"))
	b.Run("10000 variants", run)
	f.Emit("override", override.Decider.Decide(f.State, string(web), f.Now).Events...)
	f.Join("m0", map[string]string{"zone": "other"})
	b.Run("10000 variants, one relabelled", run)
}
