package members

import (
	"bytes"
	"encoding/json"
	"strconv"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/override"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

// releasedFleet has the placement shop released to east and west.
func releasedFleet(t simtest.T) *simtest.Fleet {
	f := simtest.New(t, selector.Decider, scheduler.Decider, override.Decider)
	f.Join("east", nil)
	f.Join("west", nil)
	f.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ClusterResourcePlacement, metadata: {name: shop},
 spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}]}}`)
	p := f.State.Placements["shop"]
	f.Emit("rollout", &events.Released{PlacementRef: p.Ref(), Variants: []events.ReleasedVariant{
		{ID: p.Newest().Rendered["east"], Revision: p.Newest().Index, Clusters: []string{"east", "west"}},
	}})
	return f
}

// Whatever report the hub accepts must leave the log readable and the state fit
// to show and to save, and must change nothing about another cluster.
func FuzzReport(f *testing.F) {
	for _, seed := range []string{
		`{"outcomes": [{"placement": "shop", "release": RELEASE, "outcome": {"phase": "Available"}}]}`,
		`{"outcomes": [{"placement": "shop", "release": RELEASE, "outcome": {"phase": "ApplyFailed", "message": "<\u0000>",
			"problems": [{"key": "", "reason": ""}], "drifts": [{"key": "a/b", "since": "2030-01-01T00:00:00Z", "fields": [{"path": "/a"}]}],
			"statuses": [{"key": "Namespace/shop", "status": {"a": ["\"["]}}, {"status": 1}]}}]}`,
		`{"facts": {"healthy": true, "properties": {"a": "1"}, "available": {"cpu": "1e3"}}, "apis": {"v1": ["Namespace"], "": null}}`,
		`{"differences": [{"placement": "shop", "state": "Held", "object": {"key": "Namespace/shop"}}], "upgrades": [{"seq": 1}]}`,
		`{"facts": null}`, `[]`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fleet := releasedFleet(t)
		s := fleet.State
		data = bytes.ReplaceAll(data, []byte("RELEASE"), strconv.AppendUint(nil, s.ReleasedTo("shop", "east").Release, 10))
		var received guardedReport
		if json.Unmarshal(data, &received) != nil {
			return
		}
		report := &received.report().MemberReport
		if _, err := checkReport(report); err != nil {
			return
		}
		b, observed := newBatch(), s.Clusters["west"].Observed
		b.report(s, s.Clusters["east"], report)
		if commit := b.commit(); len(commit) > 0 {
			fleet.Now = fleet.Now.Add(tick)
			fleet.Must(fleet.Append(Name, commit...))
		}
		if s.ReleasedTo("shop", "west").Outcome != nil || s.Clusters["west"].Observed != observed {
			t.Error("east's report changed west")
		}
		for _, key := range []events.Key{events.ClusterKey("east"), events.PlacementID("shop").Key()} {
			_, err := display.Status(s, s.Objects[key], display.Full)
			fleet.Must(err)
		}
		saved, err := json.Marshal(s)
		fleet.Must(err)
		_, err = state.Restore(bytes.NewReader(saved))
		fleet.Must(err)
	})
}
