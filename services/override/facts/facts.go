// Package facts is the override service's part of the fold: the recent versions
// of each override.
package facts

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// historyLimit is how many versions of an override are kept.
const historyLimit = 10

// Versions holds each override's recent versions, oldest first.
type Versions map[events.Key][]Version

// Version is one generation of an override.
type Version struct {
	Index int64
	Spec  json.RawMessage
	Time  time.Time
}

// Of returns the versions of the overrides in a state.
var Of = state.Register("override", 30, (*Versions).fold)

func (all *Versions) fold(s *state.Folding) {
	change, written := s.ObjectWritten()
	if !written || !state.IsOverride(change.Key) {
		return
	}
	if !change.SameObject() {
		delete(*all, change.Key)
	}
	if o := change.New; o != nil && (!change.SameObject() || change.Old.Generation != o.Generation) {
		var body struct{ Spec json.RawMessage }
		_ = json.Unmarshal(o.JSON, &body) // the core has read it
		versions := append((*all)[o.Key], Version{Index: o.Generation - 1, Spec: body.Spec, Time: o.Time})
		state.Put(all, o.Key, state.LastOf(versions, historyLimit))
	}
}

// SnapshotName returns the name of the read-only object that shows a version of an override.
func SnapshotName(ref events.OverrideRef) string {
	return fmt.Sprintf("%s-%d", ref.Key.Name(), ref.Index)
}

// Snapshots names the snapshots of the overrides that made a variant, by their scope.
func Snapshots(variant *state.Variant) (cluster []string, namespaced []placement.NamespacedName) {
	for _, ref := range variant.Overrides {
		if namespace := ref.Key.Namespace(); namespace != "" {
			namespaced = append(namespaced, placement.NamespacedName{Namespace: namespace, Name: SnapshotName(ref)})
		} else {
			cluster = append(cluster, SnapshotName(ref))
		}
	}
	return cluster, namespaced
}
