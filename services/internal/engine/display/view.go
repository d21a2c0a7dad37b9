package display

import (
	"encoding/json"
	"slices"
	"strconv"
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

	Created time.Time
	// Build returns the typed object. A cluster-scoped kind and its namespaced
	// twin encode alike, so one type serves both.
	Build func(metav1.TypeMeta, metav1.ObjectMeta) any

	kind   string
	source *state.Object
}

// Source returns the key of the object that the view shows.
func (v *View) Source() events.Key { return v.source.Key }

// JSON renders the view. The state must not have changed since Views returned it.
func (v *View) JSON() ([]byte, error) {
	sum := string(events.Sum([]byte(v.kind + "/" + v.Name + "/" + v.source.UID)))
	return json.Marshal(v.Build(
		metav1.TypeMeta{APIVersion: placement.Group + "/" + placement.Version, Kind: v.kind},
		metav1.ObjectMeta{
			Namespace: v.Namespace, Name: v.Name, Labels: v.Labels,
			UID:        types.UID(strings.Join([]string{sum[:8], sum[8:12], sum[12:16], sum[16:20], sum[20:]}, "-")),
			Generation: v.source.Generation, CreationTimestamp: metav1.NewTime(v.Created),
		},
	))
}

// Lister returns the views of one stored object. Their names start with that
// object's. Given a name, it may skip the other views.
type Lister func(s *state.State, source *state.Object, name string) []View

type viewKind struct {
	source string
	list   Lister
}

var viewKinds = map[string]viewKind{}

// RegisterView adds a read-only kind that shows the objects of another. Call it from init.
func RegisterView(kind, source string, list Lister) { viewKinds[kind] = viewKind{source, list} }

// RegisterTwinViews is RegisterView for a namespaced kind and its cluster-scoped twin.
func RegisterTwinViews(kind, source string, list Lister) {
	RegisterView(kind, source, list)
	RegisterView(placement.ScopedKind(kind, ""), placement.ScopedKind(source, ""), list)
}

// ViewSource returns the kind, in the same group, whose objects a read-only kind shows.
func ViewSource(group, kind string) (source string, isView bool) {
	view, isView := viewKinds[kind]
	return view.source, isView && group == placement.Group
}

// Views lists the objects of a read-only kind without rendering them. An empty
// namespace or name stands for all.
func Views(s *state.State, kind, namespace, name string) (views []View) {
	for _, source := range ViewSources(s, kind, namespace, name) {
		views = append(views, ViewsOf(s, source, kind, namespace, name)...)
	}
	return views
}

// ViewsOf is the part of Views that shows one object, which may be gone.
func ViewsOf(s *state.State, key events.Key, kind, namespace, name string) (views []View) {
	source := s.Objects[key]
	if source == nil {
		return nil
	}
	for _, view := range viewKinds[kind].list(s, source, name) {
		if view.Namespace == "" {
			view.Namespace = key.Namespace()
		}
		view.kind, view.source, view.Version = kind, source, s.Version(source)
		if (namespace == "" || view.Namespace == namespace) && (name == "" || view.Name == name) {
			views = append(views, view)
		}
	}
	return views
}

// ViewSources returns the objects that may have a view in a namespace, or of a name.
func ViewSources(s *state.State, viewKind, namespace, name string) (keys []events.Key) {
	kind := viewKinds[viewKind].source
	if strings.HasPrefix(kind, "Cluster") {
		namespace = ""
	}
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
	return keys
}

// PlacementOf returns the placement that a stored object is.
func PlacementOf(s *state.State, o *state.Object) *state.Placement {
	id, _ := o.Key.Placement()
	return s.Placements[id]
}

// SnapshotLabels returns the labels by which KubeFleet's clients find a snapshot.
func SnapshotLabels(parentLabel, parent, indexLabel string, index int, latest bool) map[string]string {
	return map[string]string{parentLabel: parent, indexLabel: strconv.Itoa(index), placement.LabelLatestSnapshot: strconv.FormatBool(latest)}
}
