package fleetstatus

import (
	"encoding/json"
	"fmt"
	"unique"

	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// mirror returns the copy's own status, if a placement asks to have it on the hub's object
// and it is not about an earlier version.
func (v *survey) mirror(s *state.State) json.RawMessage {
	if !v.mirrored || v.worst.outdated {
		return nil
	}
	key, own := v.object.Key, json.RawMessage(nil)
	if copied := v.copied(); copied != nil {
		own = encode(copied)
	} else if v.worst.Status == (wire.Status{}) {
		own = status.Mirrored(s, key) // An older agent reports it in the log.
	}
	// One that does not fit a built-in kind would break every list of that kind.
	kind := schema.GroupVersionKind{Group: key.Group(), Version: s.Stored(v.object.Placed[0].Digest).Whole.Version, Kind: key.Kind()}
	typed, err := scheme.Scheme.New(kind)
	if err == nil && (vastAmount.Match(own) || utiljson.Unmarshal(fmt.Appendf(nil, `{"status":%s}`, own), typed) != nil) {
		return nil
	}
	return own
}

// Mirrored returns the statuses of a placement's objects on one cluster, by key.
func (b *Board) Mirrored(p *state.Placement, cluster string) (statuses []events.ObjectStatus) {
	target := p.Targets[cluster]
	if target == nil || !target.Released() {
		return nil
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, ref := range p.SentVariant(target).Objects() {
		if c, _ := b.copyOn(cluster, unique.Make(ref.Key)); c.JSON != "" && (c.Placement == p.ID || c.Digest == ref.Digest) {
			statuses = append(statuses, events.ObjectStatus{Key: ref.Key, Status: json.RawMessage(c.JSON)})
		}
	}
	return statuses
}
