package rollout_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

const freezeKey events.Key = "MaintenanceWindow.pennant.dev/holidays"

// freeze closes every cluster, or those that the selector in the input matches, for January.
func freeze(f *simtest.Fleet, _ []string, selector string) string {
	f.Apply(`{apiVersion: pennant.dev/v1alpha1, kind: MaintenanceWindow, metadata: {name: holidays},
 spec: {type: Freeze, clusterSelector: {` + selector + `}, once: [{start: "2030-01-01", end: "2030-02-01"}]}}`)
	return ""
}

func thaw(f *simtest.Fleet, _ []string, _ string) string {
	f.Delete(freezeKey)
	return ""
}

func raise(f *simtest.Fleet, _ []string, _ string) string {
	f.Emit("api", &events.LevelRaised{Level: version.Level})
	return ""
}

// sent prints what each cluster's member stream says.
func sent(f *simtest.Fleet, _ []string, _ string) (text string) {
	for _, name := range f.State.ClusterNames() {
		update := f.State.Missed(f.State.Clusters[name], events.Cursor{}, true)
		text += name
		for _, a := range update.Assignments {
			settings, err := json.Marshal(a.Settings.Apply)
			f.Must(err)
			text += fmt.Sprintf(" revision %d %s", a.Revision, settings)
		}
		for _, w := range update.Withdrawals {
			text += fmt.Sprintf(" withdrawal, abandon %t", w.Abandon)
		}
		text += "\n"
	}
	return text
}

// differs PHASE CLUSTER... has clusters report that their ConfigMap differs.
func differs(f *simtest.Fleet, args []string, _ string) string {
	f.Report(shop, events.Outcome{Phase: events.Phase(args[0]), Diffs: []events.ObjectDiff{{Key: "ConfigMap/shop/app"}}}, args[1:]...)
	return ""
}

// maps NAME... writes one ConfigMap for each name.
func configMaps(f *simtest.Fleet, names []string, _ string) string {
	var documents []string
	for _, name := range names {
		documents = append(documents, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: shop}}", name))
	}
	f.Apply(strings.Join(documents, "\n---\n"))
	return ""
}

// summary prints the placement's line of pennant status.
func summary(f *simtest.Fleet, _ []string, _ string) string {
	sum, exists := status.SummarizeID(f.State, shop)
	if !exists {
		return "gone"
	}
	return strings.TrimSuffix(fmt.Sprintf("%s %v: %s", sum.Health, sum.Counts, sum.Message), ": ")
}
