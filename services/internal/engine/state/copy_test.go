package state_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// The golden logs have every type of event. A change that is not counted would leave
// a stale placement in a checkpoint.
func TestEveryChangeToAPlacementIsCounted(t *testing.T) {
	logs, err := filepath.Glob("../../../api/audit/testdata/*.jsonl")
	if err != nil || len(logs) == 0 {
		t.Fatalf("no golden logs: %v", err)
	}
	type seen struct {
		edits uint64
		text  []byte
	}
	for _, path := range logs {
		log, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		s, last := state.New(), map[*state.Placement]seen{}
		for commit, err := range state.Commits(events.ReadLines(bytes.NewReader(log))) {
			if err == nil {
				_, err = s.Fold(commit)
			}
			if err != nil {
				t.Fatalf("%s: %v", path, err)
			}
			for _, p := range s.Placements {
				text, _ := json.Marshal(p)
				if before, known := last[p]; known && before.edits == p.Edits() && !bytes.Equal(before.text, text) {
					t.Errorf("%s: %s at %d changes %s without counting an edit", path, commit[0].Type, commit[0].Seq, p.ID)
				}
				last[p] = seen{p.Edits(), text}
			}
		}
	}
}
