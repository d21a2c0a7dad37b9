package selector

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// The limits of one placement.
const (
	MaxObjects = 20_000
	MaxBytes   = 128 << 20
)

// selected is all that a placement selects.
type selected struct {
	// objects is sorted by key.
	objects []events.ManifestRef
	bundles []events.BundleVersion
	// ifNeeded and dependencies are as in events.RevisionCut.
	ifNeeded     []events.Key
	dependencies *events.Dependencies
	// unmatched describes the selectors that match nothing.
	unmatched []string
}

func selection(s *state.State, p *state.Placement) (sel selected, err error) {
	home := p.HomeNamespace()
	if p.ID.Namespace() == "" && home != "" && s.Objects[state.NamespaceKey(home)] == nil {
		return sel, fmt.Errorf("the namespace %q does not exist", home)
	}
	var bundles []events.Key
	for i := range p.Selectors {
		found, err := selectOne(s, p, &p.Selectors[i], home)
		if err != nil {
			return sel, fmt.Errorf("%s%w", fieldOf(i), err)
		}
		before := len(sel.objects) + len(bundles)
		for _, o := range found {
			sel.objects = append(sel.objects, o.Placed...)
			if o.Key.IsBundle() {
				bundles = append(bundles, o.Key)
			}
		}
		if len(sel.objects)+len(bundles) == before {
			sel.unmatched = append(sel.unmatched, fieldOf(i)+describeMiss(&p.Selectors[i]))
		}
	}
	if err := sel.addBundles(s, bundles); err != nil {
		return sel, err
	}
	sel.objects = withHelmHooks(s, p, sel.objects)
	state.SortRefs(sel.objects)
	if len(bundles) > 0 {
		sel.objects = withoutSpareNamespaces(sel.objects)
	}
	sel.addDependencies(s, p)
	return sel, check(s, sel.objects)
}

func selectOne(s *state.State, p *state.Placement, sel *state.Selector, home string) (found []*state.Object, err error) {
	namespace := home
	switch namespaced, known := s.Namespaced(sel.GroupKind); {
	case !known:
		return nil, nil
	case namespaced && home == "":
		return nil, fmt.Errorf("%s is namespaced; select its Namespace, or use a ResourcePlacement", sel.GroupKind)
	case !namespaced && p.ID.Namespace() != "":
		return nil, fmt.Errorf("%s is cluster-scoped; use a ClusterResourcePlacement", sel.GroupKind)
	case !namespaced:
		namespace = ""
	}
	take := func(key events.Key) bool {
		taken := s.Takes(p, sel, s.Objects[key])
		if taken {
			found = append(found, s.Objects[key])
		}
		return taken
	}
	for _, key := range candidates(s, sel, namespace) {
		if !take(key) || !sel.WithResources() {
			continue
		}
		if reserved(key.Name()) {
			return nil, fmt.Errorf("the namespace %q is reserved and cannot be placed with its resources", key.Name())
		}
		for _, inside := range s.InNamespace(key.Name()) {
			take(inside)
		}
	}
	return found, nil
}

// candidates lists the keys that a selector may take, so that it need not try every object.
func candidates(s *state.State, sel *state.Selector, namespace string) []events.Key {
	switch {
	case sel.Name != "":
		return []events.Key{events.NewKey(sel.Group, sel.Kind, namespace, sel.Name)}
	case namespace != "":
		return s.InNamespace(namespace)
	}
	return s.OfKind(sel.GroupKind)
}

func reserved(namespace string) bool {
	return namespace == metav1.NamespaceDefault || strings.HasPrefix(namespace, "kube-") || strings.HasPrefix(namespace, "fleet-")
}

func describeMiss(sel *state.Selector) string {
	switch {
	case sel.Name != "":
		return fmt.Sprintf("%s %q does not exist or is never placed", sel.GroupKind, sel.Name)
	case sel.LabelSelector != nil:
		return fmt.Sprintf("no %s has the labels %s", sel.GroupKind, metav1.FormatLabelSelector(sel.LabelSelector))
	}
	return "there is no " + sel.GroupKind
}

func check(s *state.State, objects []events.ManifestRef) error {
	size := 0
	for i, ref := range objects {
		if i > 0 && objects[i-1].Key == ref.Key {
			return fmt.Errorf("%s is selected twice", ref.Key)
		}
		if ref.Key.Namespace() == wire.AgentNamespace || ref.Key == state.NamespaceKey(wire.AgentNamespace) {
			return fmt.Errorf("%s cannot be placed: the namespace %s belongs to the agent", ref.Key, wire.AgentNamespace)
		}
		size += s.Stored(ref.Digest).Size()
	}
	if len(objects) > MaxObjects {
		return fmt.Errorf("%d objects are selected; the limit for a placement is %d", len(objects), MaxObjects)
	}
	if size > MaxBytes {
		return fmt.Errorf("%d MiB are selected; the limit for a placement is %d MiB", size>>20, MaxBytes>>20)
	}
	return nil
}

// fieldOf starts a message about one of a placement's selectors.
func fieldOf(index int) string { return fmt.Sprintf("resourceSelectors[%d]: ", index) }

// Absent describes those of a placement's selectors that name one object, and miss it.
func Absent(p *state.Placement) (misses []string) {
	for _, miss := range p.Unmatched {
		for i, sel := range p.Selectors {
			if sel.Name != "" && !p.Selection.Pending() && strings.HasPrefix(miss, fieldOf(i)) {
				misses = append(misses, miss)
			}
		}
	}
	return misses
}
