package selector_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/selector"
)

func withDependencies(name string) string {
	return fmt.Sprintf(`{apiVersion: placement.kubernetes-fleet.io/v1, kind: ResourcePlacement, metadata: {name: %s, namespace: shop},
 spec: {dependencies: {include: true}, resourceSelectors: [{group: apps, version: v1, kind: Deployment, name: %[1]s}]}}`, name)
}

// randomObject draws from few enough names that references meet, and miss.
func randomObject(t *rapid.T) string {
	name := func() string { return rapid.SampledFrom([]string{"a", "b"}).Draw(t, "name") }
	kind := rapid.SampledFrom([][3]string{
		{"apps/v1", "Deployment", "spec: {template: {metadata: {labels: {app: ?}}, spec: {serviceAccountName: ?, volumes: [{configMap: {name: ?}}]}}}"},
		{"v1", "ConfigMap", "data: {v: ?}"},
		{"v1", "Secret", "type: ?"},
		{"v1", "ServiceAccount", "imagePullSecrets: [{name: ?}]"},
		{"v1", "Service", "spec: {selector: {app: ?}}"},
		{"autoscaling/v2", "HorizontalPodAutoscaler", "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: ?}}"},
	}).Draw(t, "kind")
	text := fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: ?, namespace: shop}, %s}", kind[0], kind[1], kind[2])
	for strings.Contains(text, "?") {
		text = strings.Replace(text, "?", name(), 1)
	}
	return text
}

// Whatever is written while the selector's answer is in flight, a placement that is
// not pending has what a new hub would select from the same objects.
func TestAPlacementIsPendingOrHasItsDependencies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := simtest.New(t, selector.Decider)
		f.Apply(withDependencies("a"))
		objects := map[events.Key]string{}
		for range 25 {
			slow := rapid.Bool().Draw(t, "slow")
			f.Delay = func(string) bool { return slow }
			text := randomObject(t)
			if key := f.Applied(text)[0].(*events.ObjectApplied).Key; objects[key] != "" && rapid.Bool().Draw(t, "delete") {
				delete(objects, key)
				f.Delete(key)
			} else {
				objects[key] = text
				f.Apply(text)
			}
			p := f.State.Placements["shop/a"]
			if p.Selection.Pending() {
				if !slow {
					t.Fatal("the selector has come to rest, and the placement is pending")
				}
				continue
			}
			fresh := simtest.New(t, selector.Decider)
			fresh.Apply(strings.Join(append(slices.Sorted(maps.Values(objects)), withDependencies("a")), "\n---\n"))
			want := fresh.State.Placements["shop/a"]
			if !slices.Equal(p.Newest().Objects, want.Newest().Objects) || !slices.Equal(p.MissingDependencies(), want.MissingDependencies()) {
				t.Fatalf("got %v and %q, want %v and %q", p.Newest().Objects, p.MissingDependencies(), want.Newest().Objects, want.MissingDependencies())
			}
		}
	})
}

// crowd fills a namespace with applications that have a placement each.
func crowd(t simtest.T, n int) *simtest.Fleet {
	f := simtest.New(t, selector.Decider)
	var documents []string
	for i := range n {
		name := fmt.Sprint("app", i)
		documents = append(documents, withDependencies(name), service(name, 0), fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s, namespace: shop},
 spec: {template: {metadata: {labels: {app: %[1]s}}, spec: {volumes: [{configMap: {name: %[1]s}}]}}}}`, name))
	}
	f.Apply(strings.Join(documents, "\n---\n"))
	return f
}

func service(name string, port int) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: shop}, spec: {selector: {app: %[1]s}, ports: [{port: %d}]}}`, name, port)
}

func TestAnEditConcernsOnlyThePlacementThatDependsOnIt(t *testing.T) {
	f := crowd(t, 20)
	var log []*events.Event
	f.OnCommit = func(change *state.Change) { log = append(log, change.Events...) }
	f.Apply(service("app7", 80))
	if len(log) != 2 {
		t.Fatalf("the edit made %d events", len(log))
	}
	if cut := log[1].Data.(*events.RevisionCut); cut.Placement != "shop/app7" || len(cut.Set) != 1 || cut.Dependencies != nil {
		t.Errorf("got %+v", cut)
	}
}

func BenchmarkEditingADependencyAmong1000Placements(b *testing.B) {
	f := crowd(b, 1000)
	for port := 1; b.Loop(); port++ {
		f.Apply(service("app7", port))
	}
}
