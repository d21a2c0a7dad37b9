package api

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

func TestWritesThatShareAnAppendShareTheLimitOnClusters(t *testing.T) {
	s := state.New()
	for i := range MaxClusters - 1 {
		s.Clusters[fmt.Sprint(i)] = &state.Cluster{}
	}
	var group []*proposal
	for _, name := range []string{"last", "excess"} {
		key, tx := events.ClusterKey(name), &transaction{}
		tx.put(&change{key: key, data: &events.ObjectApplied{Key: key, Object: []byte("{}")}})
		group = append(group, &proposal{ctx: t.Context(), tx: tx})
	}
	commit := combine(s, group, make([]int, len(group)))
	if len(commit) != 1 || group[0].err != nil || !strings.Contains(fmt.Sprint(group[1].err), "at most 20000 clusters") {
		t.Errorf("%d events, and the errors %v and %v", len(commit), group[0].err, group[1].err)
	}
}

func TestPlacementsWithDependenciesAreCheckedInTurn(t *testing.T) {
	for spec, want := range map[string]int{`{}`: 2, `{"strategy":{"dependsOn":[]}}`: 0} {
		var group []*proposal
		for _, id := range []events.PlacementID{"a", "b"} {
			tx := &transaction{}
			tx.put(&change{key: id.Key(), record: &kubeapi.Record{Data: []byte(`{"spec":` + spec + `}`)}})
			group = append(group, &proposal{tx: tx})
		}
		if got := independent(group); got != want {
			t.Errorf("%d placements with the spec %s share an append", got, spec)
		}
	}
}
