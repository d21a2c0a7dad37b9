package doctor

import (
	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/scheduler"
)

// mismatchesOf describes, in order, each placement that stays on clusters which no longer match it.
// That takes long in a large fleet, so the fold goes on between placements.
func mismatchesOf(r *runner.Runner) (lines []string) {
	var ids []events.PlacementID
	r.Read(func(s *state.State) { ids = state.SortedKeys(s.Placements) })
	for _, id := range ids {
		r.Read(func(s *state.State) {
			if p := s.Placements[id]; p != nil {
				if text := scheduler.DescribeMismatches(s, p); text != "" {
					lines = append(lines, string(id)+": "+text)
				}
			}
		})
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
