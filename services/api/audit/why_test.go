package audit

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/pennant-fleet/pennant/events"
)

func TestBackwardYieldsEveryMatchOnce(t *testing.T) {
	log := make(memory, 3000)
	for i := range log {
		log[i] = &events.Event{Seq: uint64(i + 1), Author: []string{"ann", "ben", "ben"}[i%3]}
	}
	rapid.Check(t, func(r *rapid.T) {
		seq := rapid.Uint64Range(0, uint64(len(log))).Draw(r, "seq")
		want := only(log[:seq], func(e *events.Event) bool { return e.Author == "ann" })
		slices.Reverse(want)
		var got []*events.Event
		for e, err := range Backward(t.Context(), Reader{log}, seq, events.ReplayOptions{Author: "ann"}) {
			if err != nil {
				r.Fatal(err)
			}
			got = append(got, e)
		}
		if !slices.Equal(got, want) {
			r.Fatalf("got %d events, want %d", len(got), len(want))
		}
	})
}

func TestEveryDecisionLeadsBackToWhatItCarriesOut(t *testing.T) {
	// Each type of decision, and the types of which one must be in its chain.
	origins := map[string][]string{
		"released": {"rendered", "rolledback"}, "withdrawn": {"scheduled"}, "run.advanced": {"revision.cut"}, "upgrades.ordered": {"upgrade.created", "object.applied"},
	}
	checked := map[string]bool{}
	for _, name := range []string{"approval", "brake", "hotfix", "rollback", "staged", "upgrade-controls", "waiver"} {
		file, err := OpenFile("testdata/" + name + ".jsonl")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		for e, err := range file.Read(t.Context(), file.first, file.last) {
			if err != nil {
				t.Fatal(err)
			}
			wanted := origins[TypeName(e.Type)]
			if released, ok := e.Data.(*events.Released); wanted == nil || ok && len(released.Variants) == 0 {
				continue
			}
			checked[e.Type] = true
			chain, err := Why(t.Context(), Reader{file}, e.Seq, events.ReplayOptions{})
			if err != nil || !slices.ContainsFunc(chain, func(cause *events.Event) bool { return slices.Contains(wanted, TypeName(cause.Type)) }) {
				t.Errorf("%s: the chain of event %d has none of %q (%v)", name, e.Seq, wanted, err)
			}
		}
	}
	if len(checked) != len(origins) {
		t.Errorf("the logs hold only %v", checked)
	}
}
