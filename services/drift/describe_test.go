package drift_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/drift"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

func TestValuesThatDifferNeverReadTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		start := strings.Repeat("é \n", rapid.IntRange(0, 400).Draw(t, "start"))
		end := rapid.StringOfN(rapid.SampledFrom([]rune("a \t\n\u200b\u00a0")), 0, 4, -1)
		values := rapid.SliceOfNDistinct(rapid.OneOf(
			rapid.Map(end, func(end string) any { return start + end }), rapid.SampledFrom([]any{"1", int64(1), "true", true}),
		), 2, 2, rapid.ID).Draw(t, "values")
		field := fields.Comparison{}.Diff(fields.Map{"k": values[0]}, fields.Map{"k": values[1]})[0]
		hub, member, note := drift.Sides(field)
		asSeen := strings.NewReplacer("\n", "", "\t", "", "\u200b", "", "\u00a0", "")
		if asSeen.Replace(strings.TrimSpace(hub)) == asSeen.Replace(strings.TrimSpace(member)) || note != "" {
			t.Fatalf("both read %q (%s)", hub, note)
		}
	})
	if _, _, note := drift.Sides(events.FieldDiff{Hub: "cut...", Member: "cut..."}); note == "" {
		t.Error("values that an older agent cut short have no note")
	}
}
