package selector

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/references"
	sourcefacts "github.com/pennant-fleet/pennant/services/source/facts"
)

// maxMissing bounds the missing dependencies that status names.
const maxMissing = 20

// addDependencies adds what the sorted objects depend on, if the placement asks for that.
func (sel *selected) addDependencies(s *state.State, p *state.Placement) {
	var record events.Dependencies
	if p.Spec.Dependencies.Included() {
		search := &search{s: s, p: p, selected: sel.objects, scopes: map[string]scope{}}
		forms, perCluster := sel.forms(s)
		taken := search.run(forms)
		if perCluster {
			sel.ifNeeded = state.SortedKeys(taken)
		}
		sel.objects = state.ApplyDelta(sel.objects, slices.Collect(maps.Values(taken)), nil)
		record = search.record()
	}
	if !reflect.DeepEqual(record, p.Dependencies) {
		sel.dependencies = &record
	}
}

// forms returns the selection as each of its charts' outputs has it, and whether it has a chart.
func (sel *selected) forms(s *state.State) (forms [][]events.ManifestRef, charts bool) {
	for _, chart := range sourcefacts.Of(s).Charts(&state.Revision{Bundles: sel.bundles}) {
		charts = true
		seen := map[events.Digest]bool{}
		for _, r := range chart.Renderings {
			if output := r.Output(); r.Failure == "" && !seen[output] {
				seen[output], forms = true, append(forms, state.ApplyDelta(sel.objects, r.Set, r.Removed))
			}
		}
	}
	if forms == nil {
		forms = append(forms, sel.objects)
	}
	return forms, charts
}

// scope says how much of a namespace a placement may take.
type scope int

const (
	// closed is a namespace that only a bundle brings. Whoever can push to the bundle's
	// source must not get at the Secrets that the hub has there.
	closed scope = iota
	// open is a namespace from which the placement's selectors could take any object.
	open
	// whole is a namespace that is selected with all that is in it.
	whole
)

// search looks for one placement's dependencies. Its record does not depend on the order of the forms.
type search struct {
	s        *state.State
	p        *state.Placement
	selected []events.ManifestRef
	scopes   map[string]scope
	// offered holds what the placement may take from the open namespaces seen so far.
	offered   []events.ManifestRef
	needs     []references.Need
	workloads map[string]events.Workload
}

func (f *search) run(forms [][]events.ManifestRef) map[events.Key]events.ManifestRef {
	taken := map[events.Key]events.ManifestRef{}
	for _, objects := range forms {
		for _, ref := range objects {
			f.enter(ref.Key.Namespace())
		}
		found := references.Manifests(f.s.Manifest).Follow(objects, f.offered)
		for _, ref := range found.Taken {
			taken[ref.Key] = ref
		}
		for _, w := range found.Workloads {
			if f.scopes[w.Key.Namespace()] == open {
				state.Put(&f.workloads, string(w.Key)+" "+labels.Set(w.PodLabels).String(), w)
			}
		}
		f.needs = append(f.needs, found.Needs...)
	}
	return taken
}

// enter notes a namespace's scope, and what it has on offer.
func (f *search) enter(namespace string) {
	if _, seen := f.scopes[namespace]; seen {
		return
	}
	f.scopes[namespace] = f.scopeOf(namespace)
	if f.scopes[namespace] != open {
		return
	}
	for _, key := range f.s.InNamespace(namespace) {
		if _, has := state.FindRef(f.selected, key); !has && references.MayDependOn(key) && f.wants(key) && !f.isTenants(key) {
			f.offered = append(f.offered, f.s.Objects[key].Placed...)
		}
	}
}

func (f *search) scopeOf(namespace string) (widest scope) {
	if namespace != "" && namespace == f.p.ID.Namespace() {
		return open
	}
	for i := range f.p.Selectors {
		if sel := &f.p.Selectors[i]; f.s.Takes(f.p, sel, f.s.Objects[state.NamespaceKey(namespace)]) {
			if sel.WithResources() {
				return whole
			}
			widest = open
		}
	}
	return widest
}

func (f *search) wants(key events.Key) bool {
	return f.p.Spec.Dependencies.Wants(key.Kind(), key.Name())
}

// isTenants reports whether a cluster-wide placement must leave an object alone. Otherwise a tenant
// could send a Service or an autoscaler to any of its clusters, by pointing one at its workload.
func (f *search) isTenants(key events.Key) bool {
	return f.p.ID.Namespace() == "" && f.s.Objects[key] != nil && events.TenantWritten(f.s.Objects[key].JSON)
}

func (f *search) record() (record events.Dependencies) {
	for _, name := range state.SortedKeys(f.workloads) {
		record.Workloads = append(record.Workloads, f.workloads[name])
	}
	slices.SortFunc(f.needs, func(a, b references.Need) int { return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(a.By, b.By)) })
	var missing []references.Need
	for _, need := range f.needs {
		if !f.wants(need.Key) {
			continue
		}
		if f.scopes[need.Key.Namespace()] == open {
			record.Named = append(record.Named, need.Key)
		}
		if need.Missing {
			missing = append(missing, need)
		}
	}
	record.Named = slices.Compact(record.Named)
	missing = slices.CompactFunc(missing, func(a, b references.Need) bool { return a.Key == b.Key })
	for _, need := range missing[:min(len(missing), maxMissing)] {
		record.Missing = append(record.Missing, f.describe(need))
	}
	if len(missing) > maxMissing {
		record.Missing[maxMissing-1] += prose.AndMore(len(missing) - maxMissing)
	}
	return record
}

func (f *search) describe(need references.Need) string {
	why := "does not exist on the hub or is never placed"
	if _, has := state.FindRef(f.selected, need.Key); has {
		why = "the chart makes only for other clusters"
	} else if namespace := need.Key.Namespace(); f.scopes[namespace] == closed {
		why = fmt.Sprintf("is not in the placement; to take it from the hub, select the Namespace %s too", namespace)
	} else if f.scopes[namespace] == open && f.isTenants(need.Key) {
		why = "a tenant wrote; a ClusterResourcePlacement must select that itself"
	}
	return fmt.Sprintf("%s %q needs %s, which %s", need.By.Kind(), need.By.Name(), need.Key, why)
}
