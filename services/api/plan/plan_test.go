package plan_test

import (
	"encoding/json"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/plan"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/decide"
	"github.com/pennant-fleet/pennant/services/override"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/scheduler"
	"github.com/pennant-fleet/pennant/services/selector"
)

var deciders = []decide.Decider{selector.Decider, scheduler.Decider, override.Decider, rollout.Decider}

func TestTranscripts(t *testing.T) {
	simtest.Transcripts(t, "testdata", map[string]simtest.Command{
		// plan [outline|none], with YAML documents as input
		"plan": func(f *simtest.Fleet, args []string, input string) string {
			return planOf(f, strings.Join(args, ""), f.Applied(input))
		},
		// plan-unchanged PLACEMENT, for files that the hub has already
		"plan-unchanged": func(f *simtest.Fleet, args []string, _ string) string {
			return planOf(f, "", nil, events.PlacementID(args[0]))
		},
		// differs PLACEMENT KEY has every cluster report a difference
		"differs": func(f *simtest.Fleet, args []string, _ string) string {
			diff := events.ObjectDiff{Key: events.Key(args[1]), Generation: new(int64), Fields: []events.FieldDiff{{Path: "/metadata/labels/team", Hub: "a", Member: "b"}}}
			f.Report(events.PlacementID(args[0]), events.Outcome{Phase: events.PhaseDiffReported, Diffs: []events.ObjectDiff{diff}})
			return ""
		},
		// plan-delete, with keys as input
		"plan-delete": func(f *simtest.Fleet, _ []string, input string) string {
			var data []events.Data
			for key := range strings.FieldsSeq(input) {
				data = append(data, &events.ObjectDeleted{Key: events.Key(key)})
			}
			return planOf(f, "", data)
		},
	}, deciders...)
}

// planOf also checks that planning leaves the state as it was.
func planOf(f *simtest.Fleet, access string, data []events.Data, concerned ...events.PlacementID) string {
	staged := make([]*events.Event, len(data))
	for i := range data {
		staged[i] = &events.Event{Data: data[i]}
	}
	planner := plan.Planner{Deciders: deciders, Concerned: concerned, Access: func(events.PlacementID) plan.Access {
		return map[string]plan.Access{"": plan.SeeContents, "outline": plan.SeeOutline, "none": plan.NoAccess}[access]
	}}
	before, err := json.Marshal(f.State)
	f.Must(err)
	var result plan.Plan
	f.Must(planner.Run(&result, f.State, staged, f.Now))
	if after, _ := json.Marshal(f.State); string(after) != string(before) {
		f.T.Fatalf("the plan changed the state")
	}
	result.Basis = 0
	text, err := yaml.Marshal(result)
	f.Must(err)
	return string(text)
}
