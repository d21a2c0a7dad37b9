package audit

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
)

// TypeName shortens a type such as dev.pennant.object.applied.v1 to object.applied.
func TypeName(eventType string) string {
	name := strings.TrimPrefix(eventType, "dev.pennant.")
	if version := strings.LastIndex(name, ".v"); version > 0 {
		return name[:version]
	}
	return name
}

// TypeNames lists the names of the types that the log stores.
func TypeNames() (names []string) {
	for _, eventType := range events.Types() {
		if data, _ := events.New(eventType); isLogged(data) {
			names = append(names, TypeName(eventType))
		}
	}
	return names
}

func isLogged(data events.Data) bool {
	_, logged := data.(events.Logged)
	return logged
}

type filter struct {
	events.ReplayOptions
	types map[string]bool
	// names are those that an event must hold, as JSON spells them. Data that lacks
	// one is not worth decoding.
	names [][]byte
	edits edits
}

func newFilter(options events.ReplayOptions) (filter, error) {
	f := filter{ReplayOptions: options, types: map[string]bool{}}
	for _, name := range []string{options.Cluster, options.Namespace, events.Key(options.Object).Name()} {
		if name != "" {
			quoted, _ := json.Marshal(name) // Any text can be encoded.
			f.names = append(f.names, quoted[1:len(quoted)-1])
		}
	}
	for _, wanted := range options.Types {
		found := false
		for _, eventType := range events.Types() {
			if eventType == wanted || strings.HasPrefix(TypeName(eventType)+".", wanted+".") {
				f.types[eventType], found = true, true
			}
		}
		if !found {
			return f, query.NotFound("event type", wanted, TypeNames())
		}
	}
	return f, nil
}

// wantsEdits reports whether the edits to the objects of the filter's placement could pass it.
func (f *filter) wantsEdits() bool {
	return f.Placement != "" && f.Cluster == "" && (len(f.types) == 0 || slices.ContainsFunc(slices.Collect(maps.Keys(f.types)), isEdit))
}

// pass returns e, the part of it that lies in the filter's namespace, or nil.
func (f *filter) pass(e *events.Event) (_ *events.Event, err error) {
	if len(f.types) > 0 && !f.types[e.Type] || f.Author != "" && e.Author != f.Author {
		return nil, nil
	}
	placement := f.Placement
	if f.edits.has(e) {
		placement = ""
	}
	if len(f.names) == 0 && placement == "" && f.Object == "" {
		return e, nil
	}
	lacks := func(name []byte) bool { return !bytes.Contains(e.Raw, name) }
	if lacks([]byte(placement)) || slices.ContainsFunc(f.names, lacks) {
		return nil, nil
	}
	if err := e.Decode(); err != nil {
		return nil, err
	}
	if f.Namespace != "" {
		if e, err = confine(e, f.Namespace); e == nil {
			return nil, err
		}
	}
	data, known := e.Data.(events.Logged)
	if !known {
		return nil, nil
	}
	scope := data.Scope()
	switch {
	case placement != "" && !slices.Contains(scope.Placements, placement),
		f.Cluster != "" && !slices.Contains(scope.Clusters, f.Cluster),
		f.Object != "" && !slices.ContainsFunc(objectsOf(data), func(key events.Key) bool { return isNamed(key, f.Object) }):
		return nil, nil
	}
	return e, nil
}

// confine returns an event only as far as it concerns one namespace.
func confine(e *events.Event, namespace string) (*events.Event, error) {
	data, known := e.Data.(events.Logged)
	if !known {
		return nil, nil
	}
	if inside(data.Scope(), namespace) {
		return e, nil
	}
	part := narrow(data, func(id events.PlacementID, _ []string) bool { return id.Namespace() == namespace })
	if !inside(part.Scope(), namespace) {
		return nil, nil
	}
	confined := *e
	confined.Data, confined.Subject = part, ""
	return &confined, confined.Encode()
}

// inside reports whether a scope names something, and nothing outside a namespace.
func inside(scope events.Scope, namespace string) bool {
	return len(scope.Objects)+len(scope.Placements) > 0 &&
		!slices.ContainsFunc(scope.Objects, func(key events.Key) bool { return key.Namespace() != namespace }) &&
		!slices.ContainsFunc(scope.Placements, func(id events.PlacementID) bool { return id.Namespace() != namespace })
}

// narrow keeps some entries of an event that gathers reports on several
// placements. Any other event stays whole.
func narrow(data events.Logged, keep func(id events.PlacementID, clusters []string) bool) events.Logged {
	drifts := func(d events.Drifts) events.Drifts {
		d.Drifts = only(d.Drifts, func(drift events.Drift) bool { return keep(drift.Placement, []string{d.Cluster}) })
		return d
	}
	switch d := data.(type) {
	case *events.Progressed:
		return &events.Progressed{Entries: only(d.Entries, func(entry events.Progress) bool { return keep(entry.Placement, entry.Clusters) })}
	case *events.DifferencesObserved:
		return &events.DifferencesObserved{Cluster: d.Cluster, Differences: only(d.Differences, func(difference events.Difference) bool {
			return keep(difference.Placement, []string{d.Cluster})
		})}
	case *events.DriftDetected:
		return &events.DriftDetected{Drifts: drifts(d.Drifts)}
	case *events.DriftContested:
		return &events.DriftContested{Drifts: drifts(d.Drifts)}
	case *events.DriftResolved:
		return &events.DriftResolved{Drifts: drifts(d.Drifts)}
	}
	return data
}

func only[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !keep(item) })
}

// focus narrows an event to the placement and the cluster that options ask for.
func focus(data events.Logged, options events.ReplayOptions) events.Logged {
	if options.Placement == "" && options.Cluster == "" {
		return data
	}
	return narrow(data, func(id events.PlacementID, clusters []string) bool {
		return (options.Placement == "" || id == options.Placement) && (options.Cluster == "" || slices.Contains(clusters, options.Cluster))
	})
}

// Clusters lists, sorted, those that an event names, as far as it concerns the placement
// and the cluster that options ask for.
func Clusters(e *events.Event, options events.ReplayOptions) []string {
	data, known := e.Data.(events.Logged)
	if !known {
		return nil
	}
	return slices.Compact(slices.Sorted(slices.Values(focus(data, options).Scope().Clusters)))
}

// Summary describes an event in a line, as far as it concerns the placement and
// the cluster that options ask for.
func Summary(e *events.Event, options events.ReplayOptions) string {
	if data, known := e.Data.(events.Logged); known {
		return focus(data, options).Summary()
	}
	return "needs Pennant " + e.Release + " or later"
}
