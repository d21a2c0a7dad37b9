package rollout

import (
	"encoding/json"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

func TestWritesMore(t *testing.T) {
	const replicas, both = "{ignoreRules: [{kind: Deployment, paths: [/spec/replicas]}]}", "{ignoreRules: [{kind: Deployment, paths: [/spec/replicas, /spec/paused]}]}"
	// Each pair has the strategy that writes less first.
	for _, pair := range [][2]string{
		{"{type: ReportDiff}", "{whenToTakeOver: Never}"},
		{"{type: ServerSideApply}", "{type: ServerSideApply, serverSideApplyConfig: {force: true}}"},
		{"{type: ServerSideApply}", "{type: ClientSideApply}"},
		{"{whenToApply: IfNotDrifted}", "{}"},
		{"{whenToTakeOver: Never}", "{whenToTakeOver: IfNoDiff}"},
		{"{whenToTakeOver: IfNoDiff}", "{whenToTakeOver: Always}"},
		{"{}", "{allowCoOwnership: true}"},
		{"{}", "{comparisonOption: FullComparison}"},
		{"{whenToApply: IfNotDrifted, comparisonOption: FullComparison}", "{whenToApply: IfNotDrifted}"},
		{replicas, "{}"},
		{both, replicas},
	} {
		var settings [2]events.Settings
		for i := range settings {
			if err := yaml.UnmarshalStrict([]byte(pair[i]), &settings[i].Apply); err != nil {
				t.Fatal(err)
			}
		}
		if more, less := WritesMore(settings[0], settings[1]), !WritesMore(settings[1], settings[0]); !more || !less {
			t.Errorf("from %s to %s writes more: %t; the way back writes less: %t", pair[0], pair[1], more, less)
		}
	}
}

func TestInterimSettingsWriteNoMoreThanBefore(t *testing.T) {
	anySettings := rapid.Custom(func(t *rapid.T) events.Settings {
		return events.Settings{Mirror: rapid.Bool().Draw(t, "mirror"), Apply: placement.ApplyStrategy{
			Type:             rapid.SampledFrom([]placement.ApplyType{"", placement.ClientSideApply, placement.ServerSideApply, placement.ReportDiff}).Draw(t, "type"),
			WhenToApply:      rapid.SampledFrom([]placement.WhenToApply{"", placement.ApplyIfNotDrifted}).Draw(t, "apply"),
			WhenToTakeOver:   rapid.SampledFrom([]placement.WhenToTakeOver{"", placement.TakeOverIfNoDiff, placement.TakeOverNever}).Draw(t, "takeover"),
			ComparisonOption: rapid.SampledFrom([]placement.ComparisonOption{"", placement.FullComparison}).Draw(t, "comparison"),
			AllowCoOwnership: rapid.Bool().Draw(t, "co-ownership"),
		}}
	})
	rapid.Check(t, func(t *rapid.T) {
		present, wanted := anySettings.Draw(t, "present"), anySettings.Draw(t, "wanted")
		interim := restrict(present, wanted)
		if WritesMore(present, interim) || WritesMore(wanted, wanted) || interim.Mirror != wanted.Mirror {
			t.Fatalf("the interim settings are %+v", interim)
		}
	})
}

func TestKeepsFindsAnUndoneChangeInAList(t *testing.T) {
	const before, after = `[{"name": "web", "image": "1"}]`, `[{"name": "web", "image": "2"}]`
	for now, want := range map[string]bool{
		`[{"name": "proxy"}, {"name": "web", "image": "2", "args": ["-v"]}]`: true,
		`[{"name": "web", "image": "3"}]`:                                    false,
		before:                                                               false,
	} {
		var values [3]any
		for i, text := range []string{before, after, now} {
			if err := json.Unmarshal([]byte(text), &values[i]); err != nil {
				t.Fatal(err)
			}
		}
		if got := keeps(values[0], values[1], values[2]); got != want {
			t.Errorf("%s keeps the change: %t, want %t", now, got, want)
		}
	}
}
