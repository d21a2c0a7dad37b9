package checkpoint

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pennant-fleet/pennant/events"
	_ "github.com/pennant-fleet/pennant/services/hub/deciders" // This registers every service's facts.
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

var update = flag.Bool("update", false, "write this release's stored checkpoints where they are missing or out of date")

const goldenLogs = "../../../api/audit/testdata"

func commitsOf(t *testing.T, name string) (commits [][]*events.Event) {
	text, err := os.ReadFile(filepath.Join(goldenLogs, name+".jsonl"))
	check(t, err)
	for commit, err := range state.Commits(events.ReadLines(bytes.NewReader(text))) {
		check(t, err)
		commits = append(commits, commit)
	}
	return commits
}

// foldTo folds the commits that follow a state, through a sequence.
func foldTo(t *testing.T, s *state.State, commits [][]*events.Event, seq uint64) *state.State {
	for _, commit := range commits {
		if commit[0].Seq > s.Cursor.Seq && commit[0].Seq <= seq {
			_, err := s.Fold(commit)
			check(t, err)
		}
	}
	return s
}

func textOf(t *testing.T, s *state.State) string {
	var text strings.Builder
	check(t, Write(&text, s))
	return text.String()
}

func read(text string) (*state.State, error) { return Read(bufio.NewReader(strings.NewReader(text))) }

// holds checks that a checkpoint stands for its golden log: at its own sequence, and from there on.
func holds(t *testing.T, text string, commits [][]*events.Event) error {
	s, err := read(text)
	if err != nil {
		return err
	}
	whole := state.New()
	for _, seq := range []uint64{s.Cursor.Seq, ^uint64(0)} {
		fields := func(s *state.State) []string { return strings.Split(textOf(t, foldTo(t, s, commits, seq)), ",") }
		if diff := cmp.Diff(fields(whole), fields(s)); diff != "" {
			return fmt.Errorf("at event %d the states differ (-from the log +from the checkpoint):\n%s", s.Cursor.Seq, diff)
		}
	}
	return nil
}

// richest returns the largest checkpoint of a log, which has the most fields set.
func richest(t *testing.T, commits [][]*events.Event) (text string) {
	s := state.New()
	for _, commit := range commits {
		if next := textOf(t, foldTo(t, s, commits, commit[0].Seq)); len(next) > len(text) {
			text = next
		}
	}
	return text
}

// TestStoredCheckpointsStillHold guards the format. testdata has a folder for each
// minor release, with checkpoints of the golden logs as that release wrote them.
// Only the folder of the release in the making can be rewritten. The folder format2 has
// some of a format that no release ended with.
func TestStoredCheckpointsStillHold(t *testing.T) {
	own := filepath.Join("testdata", version.Release[:strings.LastIndex(strings.Split(version.Release, "-")[0], ".")])
	logs, err := filepath.Glob(filepath.Join(goldenLogs, "*.jsonl"))
	check(t, err)
	for _, log := range logs {
		name := strings.TrimSuffix(filepath.Base(log), ".jsonl")
		commits := commitsOf(t, name)
		fresh, path := richest(t, commits), filepath.Join(own, name+".checkpoint")
		if err := holds(t, fresh, commits); err != nil {
			t.Errorf("a checkpoint of %s loses part of the state: %v", name, err)
		}
		if stored, _ := os.ReadFile(path); *update && holds(t, string(stored), commits) != nil {
			check(t, errors.Join(os.MkdirAll(own, 0o755), os.WriteFile(path, []byte(fresh), 0o644)))
		}
	}
	const command = "run `go test ./services/internal/log/checkpoint -run Stored -update`"
	if _, err := os.Stat(own); err != nil {
		t.Errorf("this release has no stored checkpoints: %s", command)
	}
	paths, err := filepath.Glob("testdata/*/*.checkpoint")
	check(t, err)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		check(t, err)
		advice := "logs begin with such checkpoints, so Read must convert them: see Format"
		if filepath.Dir(path) == own {
			advice = "unless this minor is released already, " + command
		}
		if err := holds(t, string(text), commitsOf(t, strings.TrimSuffix(filepath.Base(path), ".checkpoint"))); err != nil {
			t.Errorf("%s no longer holds; %s\n%v", path, advice, err)
		}
	}
}

func TestADamagedOrLaterCheckpointIsRefused(t *testing.T) {
	text := richest(t, commitsOf(t, "level2-compaction"))
	lines := strings.SplitAfter(text, "\n")
	for why, bad := range map[string]string{
		"cut short":         strings.Join(lines[:2], ""),
		"checksum is wrong": strings.Replace(text, lines[2], "", 1),
		"needs Pennant":     strings.Replace(text, fmt.Sprint(`"format":`, Format), fmt.Sprint(`"format":`, Format+1), 1),
	} {
		if _, err := read(bad); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v; want an error with %q", err, why)
		}
	}
}
