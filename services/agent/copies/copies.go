// Package copies describes the member's copy of an object, from which the hub
// makes the status of its own.
package copies

import (
	"encoding/json"
	"maps"
	"math"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
	"github.com/pennant-fleet/pennant/services/internal/kube/readiness"
	"github.com/pennant-fleet/pennant/services/internal/kube/statuskind"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// maxUnasked is the size of the largest status that is sent whole though no placement mirrors it.
const maxUnasked = 16 << 10

var healths = map[result.State]wire.Health{
	result.Available: wire.HealthAvailable, result.Untracked: wire.HealthUntracked, result.Starting: wire.HealthStarting,
	result.Degraded: wire.HealthFailed, result.NotApplied: wire.HealthUnapplied,
}

// Of returns the copy that a turn has found, or nil if the hub wants to hear of none.
// It is not known if the turn came to no result.
func Of(t *inventory.Turn, results map[events.PlacementID]*result.Result) (_ *wire.Copy, known bool) {
	kind := statuskind.Of(t.Key)
	mirroring := slices.IndexFunc(t.Claims, func(c inventory.Claim) bool { return c.Settings.Mirror })
	claim, claimed := t.Claims.Of(t.Record.Owner)
	applies := claimed && !claim.Observes()
	if mirroring < 0 && (!applies || kind == statuskind.None) {
		return nil, true
	}
	if !applies {
		claim = t.Claims[mirroring]
	}
	r := results[claim.Placement]
	if r == nil || r.Pending {
		return nil, false
	}
	c := &wire.Copy{Origin: wire.Origin{Placement: claim.Placement, Digest: claim.Manifest.Digest}}
	c.Health = healths[r.State]
	if applies && c.Health != wire.HealthUnapplied && t.Record.Digest != "" {
		c.Digest = t.Record.Digest // Of two placements that share the object, the other may be ahead.
	}
	live := r.Live
	// A placement that only compares is told no more than its comparison was allowed to read.
	if live == nil && (applies || r.Status != nil) {
		live = lastSeen(t, applies)
	}
	if live == nil {
		return c, true
	}
	c.Behind = readiness.Behind(live.Unstructured)
	if kind.CountsPods() {
		c.Pods, c.Stuck = countPods(kind, live), readiness.Stuck(live.Unstructured)
		c.Behind = c.Behind || number(live, "status", "observedGeneration") == 0
	}
	if mirroring >= 0 {
		c.JSON, c.Generation = ownStatus(t, live, wire.MaxStatus), live.GetGeneration()
	} else if !kind.CountsPods() {
		c.JSON, c.Generation = ownStatus(t, live, maxUnasked), live.GetGeneration()
	}
	return c, true
}

// lastSeen returns the object as the watch has it. One that the agent should apply
// and has not made its own may be someone else's, so nothing is told of it.
func lastSeen(t *inventory.Turn, mustOwn bool) *kube.Object {
	resource := t.Live.Watched()
	seen := t.Live.Sighting(resource)
	if seen == nil || seen.Gone {
		return nil
	}
	live, err := resource.Decode(seen.JSON)
	if err != nil || mustOwn && (live.GetUID() != t.Record.UID || t.Record.Digest == "") {
		return nil
	}
	return live
}

func number(live *kube.Object, path ...string) int32 {
	n, _ := fields.Path(path).In(live.Object).(int64)
	return int32(min(n, math.MaxInt32))
}

func countPods(kind statuskind.Kind, live *kube.Object) wire.Pods {
	count := func(name string) int32 { return number(live, "status", name) }
	if kind == statuskind.DaemonSet {
		return wire.Pods{
			Wanted: count("desiredNumberScheduled"), All: count("currentNumberScheduled"), Updated: count("updatedNumberScheduled"),
			Ready: count("numberReady"), Available: count("numberAvailable"),
		}
	}
	pods := wire.Pods{
		Wanted: number(live, "spec", "replicas"), All: count("replicas"), Updated: count("updatedReplicas"),
		Ready: count("readyReplicas"), Available: count("availableReplicas"),
	}
	if kind == statuskind.ReplicaSet {
		pods.Updated = pods.All
	}
	return pods
}

// ownStatus returns an object's status as JSON. It gives only the outline of one that is too
// large, or that may quote a secret value from the manifest.
func ownStatus(t *inventory.Turn, live *kube.Object, limit int) string {
	status, _ := live.Object["status"].(fields.Map)
	if status == nil {
		return ""
	}
	data, _ := json.Marshal(status) // It was decoded from JSON.
	if len(data) > limit || t.Secret() && statuskind.Of(t.Key) == statuskind.Custom {
		data, _ = json.Marshal(outline(status))
	}
	if len(data) > limit {
		return ""
	}
	return string(data)
}

// outline keeps a status's numbers, its phase and which of its conditions hold.
func outline(status fields.Map) fields.Map {
	only := func(whole fields.Map, texts ...string) fields.Map {
		kept := maps.Clone(whole)
		maps.DeleteFunc(kept, func(name string, value any) bool {
			switch value.(type) {
			case int64, bool:
				return false
			case string:
				return !slices.Contains(texts, name)
			}
			return true
		})
		return kept
	}
	kept := only(status, "observedGeneration", "phase", "startTime", "completionTime")
	list, _ := status["conditions"].([]any)
	var conditions []fields.Map
	for _, item := range list {
		if condition, ok := item.(fields.Map); ok {
			conditions = append(conditions, only(condition, "type", "status", "reason", "lastTransitionTime"))
		}
	}
	if conditions != nil {
		kept["conditions"] = conditions
	}
	return kept
}
