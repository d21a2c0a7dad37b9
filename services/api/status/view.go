package status

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// View is an object of a read-only kind, computed from the object that it shows.
type View struct {
	Namespace, Name string
	// Labels may be shared with other views.
	Labels map[string]string
	// Version is the resourceVersion of the object that it shows.
	Version uint64

	kind    string
	source  *state.Object
	created time.Time
	// build returns the typed object. Both twins of a kind encode alike.
	build func(metav1.TypeMeta, metav1.ObjectMeta) any
}

// JSON renders the view. The state must not have changed since Views returned it.
func (v *View) JSON() ([]byte, error) {
	sum := string(events.Sum([]byte(v.kind + "/" + v.Name + "/" + v.source.UID)))
	return json.Marshal(v.build(
		metav1.TypeMeta{APIVersion: placement.Group + "/" + placement.Version, Kind: v.kind},
		metav1.ObjectMeta{
			Namespace: v.Namespace, Name: v.Name, Labels: v.Labels,
			UID:        types.UID(strings.Join([]string{sum[:8], sum[8:12], sum[12:16], sum[16:20], sum[20:]}, "-")),
			Generation: v.source.Generation, CreationTimestamp: metav1.NewTime(v.created),
		},
	))
}

// viewKind says of which kind a kind of view shows objects, and how. A view's
// name starts with its source's. If list is given a name, it may skip the others.
type viewKind struct {
	source string
	list   func(s *state.State, source *state.Object, name string) []View
}

var viewKinds = map[string]viewKind{
	placement.KindClusterResourceBinding:          {placement.KindClusterResourcePlacement, bindings},
	placement.KindResourceBinding:                 {placement.KindResourcePlacement, bindings},
	placement.KindClusterResourceSnapshot:         {placement.KindClusterResourcePlacement, resourceSnapshots},
	placement.KindResourceSnapshot:                {placement.KindResourcePlacement, resourceSnapshots},
	placement.KindClusterSchedulingPolicySnapshot: {placement.KindClusterResourcePlacement, policySnapshots},
	placement.KindSchedulingPolicySnapshot:        {placement.KindResourcePlacement, policySnapshots},
	placement.KindClusterResourceOverrideSnapshot: {placement.KindClusterResourceOverride, overrideSnapshots},
	placement.KindResourceOverrideSnapshot:        {placement.KindResourceOverride, overrideSnapshots},
	placement.KindClusterResourcePlacementStatus:  {placement.KindClusterResourcePlacement, namespacedStatus},
}

// ViewSource returns the kind, in the same group, whose objects a read-only kind shows.
func ViewSource(group, kind string) (source string, isView bool) {
	view, isView := viewKinds[kind]
	return view.source, isView && group == placement.Group
}

// Views lists the objects of a read-only kind without rendering them. An empty
// namespace or name stands for all.
func Views(s *state.State, kind, namespace, name string) (views []View) {
	info, known := viewKinds[kind]
	if !known {
		return nil
	}
	for _, source := range viewSources(s, info.source, namespace, name) {
		for _, view := range info.list(s, source, name) {
			if view.Namespace == "" {
				view.Namespace = source.Key.Namespace()
			}
			view.kind, view.source, view.Version = kind, source, s.Version(source)
			if (namespace == "" || view.Namespace == namespace) && (name == "" || view.Name == name) {
				views = append(views, view)
			}
		}
	}
	return views
}

// viewSources returns the objects that may have a view in a namespace, or of a name.
func viewSources(s *state.State, kind, namespace, name string) (sources []*state.Object) {
	if strings.HasPrefix(kind, "Cluster") {
		namespace = ""
	}
	var keys []events.Key
	if name == "" {
		keys = slices.DeleteFunc(s.OfKind(kind+"."+placement.Group), func(key events.Key) bool {
			return namespace != "" && key.Namespace() != namespace
		})
	}
	for i := 1; i <= len(name); i++ {
		if i == len(name) || name[i] == '-' {
			keys = append(keys, events.NewKey(placement.Group, kind, namespace, name[:i]))
		}
	}
	for _, key := range keys {
		if o := s.Objects[key]; o != nil {
			sources = append(sources, o)
		}
	}
	return sources
}

func placementOf(s *state.State, o *state.Object) *state.Placement {
	id, _ := o.Key.Placement()
	return s.Placements[id]
}

// namespacedStatus shows a NamespaceAccessible placement's status in the namespace that it selects.
func namespacedStatus(s *state.State, source *state.Object, _ string) []View {
	p := placementOf(s, source)
	namespace := statusNamespace(s, p)
	if namespace == "" {
		return nil
	}
	return []View{{
		Namespace: namespace, Name: p.ID.Name(), Labels: map[string]string{placement.LabelPlacement: p.ID.Name()}, created: p.Written,
		build: func(kind metav1.TypeMeta, meta metav1.ObjectMeta) any {
			view := placement.ClusterResourcePlacementStatus{TypeMeta: kind, ObjectMeta: meta, SourceStatus: Placement(s, p, Full)}
			for _, c := range view.SourceStatus.Conditions {
				view.LastUpdatedTime.Time = later(view.LastUpdatedTime.Time, c.LastTransitionTime.Time)
			}
			return view
		},
	}}
}

// statusNamespace returns the namespace in which a placement's status is also
// shown. It is empty unless the placement asks for that and names one that exists.
func statusNamespace(s *state.State, p *state.Placement) string {
	if p.ID.Namespace() != "" || p.Spec.StatusReportingScope != placement.NamespaceAccessible {
		return ""
	}
	for _, selector := range p.Spec.ResourceSelectors {
		if selector.IsNamespace() && s.Objects[state.NamespaceKey(selector.Name)] != nil {
			return selector.Name
		}
	}
	return ""
}
