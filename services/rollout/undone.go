package rollout

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// renewUndo prolongs an undo when a later edit still has the undone change, and
// reports whether it did. The hub's objects stay as they were written, so without
// this any edit would ship the change again.
func (rd *round) renewUndo() bool {
	if rd.r.Rollback != nil {
		return false
	}
	why := rd.stillUndone()
	if why == "" || rd.p.Revision(rd.r.Undone.To) == nil {
		return false
	}
	rd.emit(&events.RolledBack{PlacementRef: rd.p.Ref(), Edition: rd.r.Edition, From: rd.p.Newest().Index, To: rd.r.Undone.To, Reason: why})
	return true
}

// stillUndone names an object to which the newest content makes a change that a user took back.
func (rd *round) stillUndone() string {
	if rd.r.Undone == nil {
		return ""
	}
	for _, change := range rd.r.Undone.Changes {
		if rd.stillHas(change) {
			return fmt.Sprintf("it still has the undone change to %s; change that, or run pennant rollout resume %s --retry", change.Key, rd.id)
		}
	}
	return ""
}

func (rd *round) stillHas(change facts.UndoneChange) bool {
	newest := rd.p.Newest()
	ref, _ := newest.Find(change.Key)
	if variant := rd.p.Variants[newest.Rendered[change.Cluster]]; variant != nil {
		ref.Digest = variant.DigestOf(change.Key)
	}
	if ref.Digest == change.After || ref.Digest == "" || change.After == "" {
		return ref.Digest == change.After
	}
	// The object was edited. At feature level 1 its earlier manifests may be gone.
	before, after, now := rd.fieldsOf(change.Before), rd.fieldsOf(change.After), rd.fieldsOf(ref.Digest)
	if after == nil || before == nil && change.Before != "" {
		return false
	}
	// Charts put their version in labels, so those count only if nothing else changed.
	if b, a := withoutMetadata(before), withoutMetadata(after); !reflect.DeepEqual(b, a) {
		return keeps(b, a, withoutMetadata(now))
	}
	return keeps(before, after, now)
}

// fieldsOf returns a manifest as decoded JSON, or nil if the state lacks it.
func (rd *round) fieldsOf(digest events.Digest) (fields any) {
	if manifest := rd.s.Manifest(digest); manifest != nil {
		_ = json.Unmarshal(manifest.Body, &fields) // The hub encoded it.
	}
	return fields
}

// keeps reports whether now has every change that leads from before to after.
func keeps(before, after, now any) bool {
	if reflect.DeepEqual(before, after) {
		return true
	}
	switch after := after.(type) {
	case map[string]any:
		before, _ := before.(map[string]any)
		now, _ := now.(map[string]any)
		keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
		return !slices.ContainsFunc(keys, func(key string) bool { return !keeps(before[key], after[key], now[key]) })
	case []any:
		before, _ := before.([]any)
		now, _ := now.([]any)
		return keepsInList(before, after, now)
	}
	return reflect.DeepEqual(after, now)
}

// keepsInList looks for each added or edited element anywhere in now, since a
// later edit may have moved it.
func keepsInList(before, after, now []any) bool {
	has := func(list []any, element any) bool {
		return slices.ContainsFunc(list, func(other any) bool { return reflect.DeepEqual(element, other) })
	}
	added := slices.DeleteFunc(slices.Clone(after), func(element any) bool { return has(before, element) })
	removed := slices.DeleteFunc(slices.Clone(before), func(element any) bool { return has(after, element) })
	if len(added)+len(removed) == 0 {
		return reflect.DeepEqual(after, now) // Only the order changed.
	}
	for i, element := range added {
		var replaced any
		if len(added) == len(removed) {
			replaced = removed[i]
		}
		if !slices.ContainsFunc(now, func(other any) bool { return keeps(replaced, element, other) }) {
			return false
		}
	}
	return !slices.ContainsFunc(removed, func(element any) bool { return has(now, element) })
}

// withoutMetadata copies a value without the metadata of the object or of its templates.
func withoutMetadata(value any) any {
	fields, isMap := value.(map[string]any)
	if !isMap {
		return value
	}
	rest := make(map[string]any, len(fields))
	for key, inner := range fields {
		if key != "metadata" {
			rest[key] = withoutMetadata(inner)
		}
	}
	return rest
}
