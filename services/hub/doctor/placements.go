package doctor

import (
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/scheduler"
)

// mismatchesOf describes, in order, each placement that stays on clusters which no longer match it.
func mismatchesOf(s *state.State) (lines []string) {
	for _, id := range state.SortedKeys(s.Placements) {
		if text := scheduler.DescribeMismatches(s, s.Placements[id]); text != "" {
			lines = append(lines, string(id)+": "+text)
		}
	}
	return lines
}

func judgeMismatches(f *Findings, lines []string) {
	for _, line := range lines[:min(len(lines), namesShown)] {
		f.Add("placements", Warning, "%s", line)
	}
	if more := len(lines) - namesShown; more > 0 {
		f.Add("placements", Warning, "the same holds for %s; see `pennant status`", prose.Count(more, "more placement"))
	}
}
