package audit

import (
	"context"
	"strings"

	"github.com/pennant-fleet/pennant/events"
)

// answerWithin is how many events past the end of a read are searched for the
// revision that took in an edit. It usually comes within a few.
const answerWithin = 10_000

var (
	appliedType  = new(events.ObjectApplied).EventType()
	cutType      = new(events.RevisionCut).EventType()
	renderedType = new(events.Rendered).EventType()
)

// isEdit reports whether events of a type change what placements may carry. Their
// subject is the key of the object or the bundle.
func isEdit(eventType string) bool {
	name := TypeName(eventType)
	return strings.HasPrefix(name, "object.") || name == "bundle.fetched"
}

// edits recognizes the edits to one placement's objects, bundles and overrides.
// An edit names no placement, so they are learnt from the revisions and the
// renderings that follow them.
type edits struct {
	// taken holds, for each object, the last event that took it in.
	taken map[events.Key]uint64
	// causes holds what prompted those events. Only this finds the deletion of an override.
	causes map[uint64]bool
}

func (ed *edits) has(e *events.Event) bool {
	return isEdit(e.Type) && (e.Seq < ed.taken[events.Key(e.Subject)] || ed.causes[e.Seq])
}

// findEdits reads a placement's revisions and renderings in a stretch of the log.
func (r Reader) findEdits(ctx context.Context, id events.PlacementID, from, through uint64) (edits, error) {
	ed, read := edits{map[events.Key]uint64{}, map[uint64]bool{}}, r.Read(ctx, from, through)
	if log, quicker := r.Source.(*indexedLog); quicker {
		read = log.scanFor(ctx, from, through, []topic{revisionsOf(id)}, nil)
	}
	for e, err := range read {
		if err == nil && e.Subject == string(id) && (e.Type == cutType || e.Type == renderedType) {
			err = e.Decode()
			for _, key := range objectsOf(e.Data) {
				ed.taken[key] = e.Seq
			}
			ed.causes[e.Cause] = true
		}
		if err != nil {
			return ed, err
		}
	}
	return ed, nil
}

// objectsOf lists the objects that an event is about. For a revision and a
// rendering, those are the ones that went into it.
func objectsOf(data events.Data) (keys []events.Key) {
	switch d := data.(type) {
	case *events.RevisionCut:
		for _, ref := range d.Set {
			keys = append(keys, ref.Key)
			if ref.Envelope != "" {
				keys = append(keys, ref.Envelope)
			}
		}
		for _, bundle := range d.Bundles {
			keys = append(keys, bundle.Key)
		}
		return append(keys, d.Removed...)
	case *events.Rendered:
		for _, revision := range d.Revisions {
			for _, variant := range revision.Variants {
				for _, override := range variant.Overrides {
					keys = append(keys, override.Key)
				}
			}
		}
	case events.Logged:
		return d.Scope().Objects
	}
	return keys
}

// isNamed reports whether [KIND/][NAMESPACE/]NAME fits a key. The kind may have its
// group, and any case.
func isNamed(key events.Key, pattern string) bool {
	isKind := func(word string) bool {
		return strings.EqualFold(word, key.Kind()) || strings.EqualFold(word, key.GroupKind())
	}
	switch parts := strings.Split(pattern, "/"); len(parts) {
	case 1:
		return pattern == key.Name()
	case 2:
		return parts[1] == key.Name() && (isKind(parts[0]) || parts[0] == key.Namespace())
	default:
		return isKind(parts[0]) && strings.Join(parts[1:], "/") == key.Namespace()+"/"+key.Name()
	}
}
