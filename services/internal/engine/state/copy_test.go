package state_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// contents is a state's JSON, with what its indexes answer.
func contents(t *testing.T, s *state.State) string {
	text, err := json.Marshal(s)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range s.ClusterNames() {
		text = fmt.Append(text, s.PlacementsOn(name))
		for _, key := range state.SortedKeys(s.Clusters[name].Labels) {
			text = fmt.Append(text, s.ClustersLabelled(key, []string{s.Clusters[name].Labels[key]}))
		}
	}
	for _, key := range state.SortedKeys(s.Objects) {
		text = fmt.Append(text, s.OfKind(key.GroupKind()), s.InNamespace(key.Namespace()), s.MaySelect(key))
	}
	return string(text)
}

// The golden logs have every type of event. A change without Own would reach a clone,
// and so a checkpoint or, from a plan, the hub's own state.
func TestNoEventChangesAClone(t *testing.T) {
	logs, err := filepath.Glob("../../../api/audit/testdata/*.jsonl")
	if err != nil || len(logs) == 0 {
		t.Fatalf("no golden logs: %v", err)
	}
	for _, path := range logs {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			log, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			uncloned, s := state.New(), state.New()
			before := contents(t, s)
			for commit, err := range state.Commits(events.ReadLines(bytes.NewReader(log))) {
				if err != nil {
					t.Fatal(err)
				}
				clone := s.Clone()
				for _, folded := range []*state.State{uncloned, s} {
					if _, err := folded.Fold(commit); err != nil {
						t.Fatal(err)
					}
				}
				if contents(t, clone) != before {
					t.Fatalf("%s at %d changes a clone", commit[0].Type, commit[0].Seq)
				}
				if before = contents(t, uncloned); contents(t, s) != before {
					t.Fatalf("%s at %d folds otherwise after a clone", commit[0].Type, commit[0].Seq)
				}
			}
		})
	}
}
