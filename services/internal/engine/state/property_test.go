package state_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/hub/deciders"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

const override = `{apiVersion: placement.kubernetes-fleet.io/v1, kind: ResourceOverride, metadata: {name: app, namespace: shop},
 spec: {resourceSelectors: [{group: "", version: v1, kind: ConfigMap, name: app}], policy: {overrideRules: [{
  clusterSelector: {clusterSelectorTerms: []},
  jsonPatchOverrides: [{op: add, path: /data/o, value: "%d ${MEMBER-CLUSTER-LABEL-KEY-zone}"}]}]}}}`

const pickN = `{apiVersion: placement.kubernetes-fleet.io/v1, kind: ClusterResourcePlacement, metadata: {name: shop},
 spec: {revisionHistoryLimit: 2, policy: {placementType: PickN, numberOfClusters: %d},
  resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}]}}`

// act does something random to a fleet with one placement.
func act(t *rapid.T, f *simtest.Fleet) {
	n := rapid.IntRange(0, 3).Draw(t, "n")
	cluster := fmt.Sprint("c", rapid.IntRange(0, 3).Draw(t, "cluster"))
	rapid.SampledFrom([]func(){
		func() { f.Apply(configMap(fmt.Sprint(n))) },
		func() { f.Apply(fmt.Sprintf(override, n)) },
		func() { f.Apply(fmt.Sprintf(pickN, n)) },
		func() { f.Join(cluster, map[string]string{"zone": fmt.Sprint(n)}) },
		func() { f.Emit("members", &events.ClustersLost{Clusters: []string{cluster}}) },
		func() { f.Observe(cluster, events.Facts{Healthy: true}) },
		func() { f.Report("shop", events.Outcome{Phase: events.PhaseApplyFailed}) },
		func() { f.Must(f.Advance(time.Minute)) },
		f.Converge,
		func() { f.Delete(rapid.SampledFrom(state.SortedKeys(f.State.Objects)).Draw(t, "key")) },
	}).Draw(t, "action")()
	f.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`)
}

func encode(f *simtest.Fleet, s *state.State) []byte {
	doc, err := json.Marshal(s)
	f.Must(err)
	return doc
}

func TestACopyFoldsOnLikeTheOriginalAndNothingLeaks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := simtest.New(t, deciders.All()...)
		f.Apply(fmt.Sprintf(pickN, 2))
		for range 15 {
			act(t, f)
		}
		clone, still := f.State.Clone(), f.State.Clone()
		before := encode(f, still)
		var checkpoint bytes.Buffer
		f.Must(f.State.Save(&checkpoint))
		restored, err := state.Restore(&checkpoint)
		f.Must(err)
		var version uint64
		f.OnCommit = func(change *state.Change) {
			for _, s := range []*state.State{clone, restored} {
				_, err := s.Fold(change.Events)
				f.Must(err)
			}
			for _, o := range change.Objects {
				if o.Version <= version {
					t.Fatalf("resourceVersion %d follows %d", o.Version, version)
				}
				version = o.Version
			}
			checkAvailableMeansCurrent(t, f.State)
		}
		for range 15 {
			act(t, f)
		}
		if want := encode(f, f.State); !bytes.Equal(encode(f, clone), want) || !bytes.Equal(encode(f, restored), want) {
			t.Fatalf("the states differ:\n%s\n%s\n%s", want, encode(f, clone), encode(f, restored))
		}
		if !bytes.Equal(encode(f, still), before) {
			t.Fatalf("a clone has changed with the others:\n%s\n%s", before, encode(f, still))
		}
		f.Delete(state.SortedKeys(f.State.Objects)...)
		if s := f.State; len(s.WholeManifests)+len(s.DerivedManifests)+len(s.ManifestUsers)+len(s.Leftovers)+len(s.StatusVersions) > 0 {
			t.Fatalf("an empty hub holds %v %v %v %v", s.WholeManifests, s.ManifestUsers, s.Leftovers, s.StatusVersions)
		}
	})
}

// checkAvailableMeansCurrent holds after every single commit: a cluster shows
// Available only if it has reported on the ConfigMap that the hub has now.
func checkAvailableMeansCurrent(t *rapid.T, s *state.State) {
	const key = events.Key("ConfigMap/shop/app")
	p, stored := s.Placements["shop"], s.Objects[key]
	if p == nil || stored == nil || s.Objects[state.NamespaceKey("shop")] == nil {
		return
	}
	type data struct{ Data struct{ V string } }
	for _, st := range status.Standings(s, p) {
		if st.Health != status.Available {
			continue
		}
		assignment, _ := s.Assignment("shop", st.Cluster)
		var got data
		if err := json.Unmarshal(s.Manifest(assignment.Objects[0].Digest).Body, &got); err != nil || got != *state.Decode[data](stored) {
			t.Fatalf("%s is Available with %v, and the hub has %s", st.Cluster, got, stored.JSON)
		}
	}
}
