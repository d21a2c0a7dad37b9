package state

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// NamespaceKind is the GroupKind of a Namespace's key.
const NamespaceKind = "Namespace"

// NamespaceKey returns the key of a Namespace.
func NamespaceKey(name string) events.Key { return events.NewKey("", NamespaceKind, "", name) }

// Selector is one of a placement's resource selectors, ready to match.
type Selector struct {
	placement.ResourceSelector
	GroupKind string
	labels    labels.Selector
}

func compileSelectors(specs []placement.ResourceSelector) []Selector {
	selectors := make([]Selector, len(specs))
	for i, spec := range specs {
		selector := Selector{
			ResourceSelector: spec,
			GroupKind:        events.NewKey(spec.Group, spec.Kind, "", "").GroupKind(),
			labels:           labels.Everything(),
		}
		if spec.LabelSelector != nil {
			var err error
			if selector.labels, err = metav1.LabelSelectorAsSelector(spec.LabelSelector); err != nil {
				selector.labels = labels.Nothing()
			}
		}
		selectors[i] = selector
	}
	return selectors
}

// matches reports whether o has the selector's kind, name and labels.
func (sel *Selector) matches(o *Object) bool {
	return o != nil && !o.Deleting && o.Key.GroupKind() == sel.GroupKind &&
		(sel.Name == "" || sel.Name == o.Key.Name()) && sel.labels.Matches(labels.Set(o.Labels))
}

// WithResources reports whether the selector takes namespaces with all in them.
func (sel *Selector) WithResources() bool {
	return sel.GroupKind == NamespaceKind &&
		(sel.SelectionScope == "" || sel.SelectionScope == placement.NamespaceWithResources)
}

// HomeNamespace returns the namespace in which the placement's selectors find
// namespaced objects, or "" if they select only cluster-scoped ones.
func (p *Placement) HomeNamespace() string {
	for i := range p.Selectors {
		if sel := &p.Selectors[i]; sel.GroupKind == NamespaceKind && sel.SelectionScope == placement.NamespaceWithResourceSelectors {
			return sel.Name
		}
	}
	return p.ID.Namespace()
}

// Takes reports whether one of p's selectors takes o, which may be nil: by itself,
// or as part of a namespace that is selected with its resources. This is the only
// definition of what is selected. The selector service lists a revision's objects
// by it, and the fold finds by it which placements a write makes pending.
func (s *State) Takes(p *Placement, sel *Selector, o *Object) bool {
	if o == nil || o.Deleting {
		return false
	}
	namespace := o.Key.Namespace()
	if namespace == "" {
		return p.ID.Namespace() == "" && sel.matches(o)
	}
	if sel.WithResources() {
		return sel.matches(s.Objects[NamespaceKey(namespace)])
	}
	return sel.matches(o) && namespace == p.HomeNamespace()
}

// Selects reports whether p takes o, which may be nil, by a selector or as a dependency.
func (s *State) Selects(p *Placement, o *Object) bool {
	for i := range p.Selectors {
		if s.Takes(p, &p.Selectors[i], o) {
			return true
		}
	}
	return s.dependsOn(p, o)
}

// watched lists the keys and kinds under which p is found in the index.
func (p *Placement) watched() []string {
	if namespace := p.ID.Namespace(); namespace != "" {
		return []string{string(NamespaceKey(namespace))}
	}
	names := make([]string, len(p.Selectors))
	for i, sel := range p.Selectors {
		names[i] = sel.GroupKind
		if sel.Name != "" {
			names[i] += "/" + sel.Name
		}
	}
	return names
}

// MaySelect returns, sorted, a superset of the placements that select a key.
func (s *State) MaySelect(key events.Key) []events.PlacementID {
	if namespace := key.Namespace(); namespace != "" {
		key = NamespaceKey(namespace)
	}
	ids := append(s.selecting.sorted(string(key)), s.selecting.sorted(key.GroupKind())...)
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Superseded holds the manifests that an event replaced.
type Superseded struct {
	Seq       uint64
	Manifests []events.ManifestRef
}

// askSelectors makes every placement pending whose selection the change
// affects, so that no status shows old health for new content.
func (s *Folding) askSelectors(change ObjectChange) {
	for _, id := range s.MaySelect(change.Key) {
		p := s.Placements[id]
		var before, after []events.ManifestRef
		if s.Selects(p, change.Old) {
			before = change.Old.Placed
		}
		if s.Selects(p, change.New) {
			after = change.New.Placed
		}
		if slices.Equal(before, after) {
			continue
		}
		if len(before) > 0 {
			s.Own(p)
			s.retainManifests(before)
			p.Superseded = append(p.Superseded, Superseded{Seq: s.Event.Seq, Manifests: before})
		}
		s.AskSelector(p)
	}
}
