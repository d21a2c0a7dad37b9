package render

import (
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/references"
)

// addDependencies gives a basis those of the revision's dependencies that its charts'
// output needs, so that no cluster gets a Secret which only others' values name.
func (r *Renderer) addDependencies(b *basis) {
	if len(r.revision.IfNeeded) == 0 {
		return
	}
	offered := make([]events.ManifestRef, len(r.revision.IfNeeded))
	for i, key := range r.revision.IfNeeded {
		offered[i], _ = r.revision.Find(key)
	}
	taken := references.Manifests(r.s.Manifest).Follow(b.objects, offered).Taken
	b.objects = state.ApplyDelta(b.objects, taken, nil)
	if len(taken) < len(offered) {
		b.name += ";fewer dependencies"
	}
}
