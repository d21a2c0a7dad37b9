package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/services/api/plan"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// printer is App.Printf, or its like for a part of a Markdown comment.
type printer func(format string, args ...any)

// planHeadline sums a plan up in a few sentences.
func planHeadline(result *plan.Plan) []string {
	if !result.Changes() {
		return []string{"no changes"}
	}
	sum := result.Summarize()
	hub := counted(tally{sum.Hub[events.Created], "to create"}, tally{sum.Hub[events.Configured], "to change"}, tally{sum.Hub[events.Deleted], "to DELETE"})
	lines := []string{"On the hub: " + cmp.Or(hub, "nothing to change") + "."}
	clusters := counted(tally{sum.Added, "to add"}, tally{sum.Changed, "to change"}, tally{sum.Overwritten, "to overwrite"}, tally{sum.Deleted, "to DELETE"})
	if clusters != "" {
		lines = append(lines, "On "+prose.Count(sum.Clusters, "cluster")+": "+clusters+".")
	} else if result.Hidden == 0 {
		lines = append(lines, "No cluster would change.")
	}
	if result.Hidden > 0 {
		lines = append(lines, prose.Count(result.Hidden, "placement")+" that you may not read would change too.")
	}
	if err := planFailure(sum); err != nil {
		lines = append(lines, "It would FAIL: "+err.Error()+".")
	}
	return lines
}

// tally is a number of objects, and what happens to them.
type tally struct {
	n    int
	what string
}

func counted(tallies ...tally) string {
	var parts []string
	for _, t := range tallies {
		if t.n > 0 {
			parts = append(parts, prose.Count(t.n, "object")+" "+t.what)
		}
	}
	return strings.Join(parts, ", ")
}

func planFailure(sum plan.Summary) error {
	switch {
	case sum.Failures > 0:
		return errors.New("an override or a chart cannot be rendered")
	case sum.Refused > 0:
		return fmt.Errorf("members refuse %s", prose.Count(sum.Refused, "object"))
	}
	return nil
}

func (a *App) printPlan(result *plan.Plan) {
	a.Printf("%s\n", strings.Join(planHeadline(result), "\n"))
	if result.Writes() {
		a.Printf("\n")
		printHubChanges(a.Printf, result)
	}
	for _, p := range result.Placements {
		printPlacementChange(a.Printf, p)
	}
}

func printHubChanges(printf printer, result *plan.Plan) {
	for _, object := range result.Results {
		if object.Action != events.Unchanged {
			printf("%s %s\n", Plain(string(object.Key), ""), object.Action)
		}
	}
}

// printPlacementChange puts what can go wrong before the diffs, which may be long.
func printPlacementChange(printf printer, p plan.Placement) {
	printPlacementOutline(printf, p)
	for _, variant := range p.Variants {
		printf("  %s changed on %s\n", prose.Count(variant.Changed, "object"), firstNames(variant.Clusters))
		for _, object := range variant.Objects {
			printf("    %s\n", Plain(string(object.Key), ""))
			for line := range strings.Lines(object.Diff) {
				printf("      %s", line)
			}
		}
	}
}

func printPlacementOutline(printf printer, p plan.Placement) {
	printf("\nplacement %s\n", p.ID)
	if p.Action != events.Unchanged {
		printf("  %s\n", p.Action)
	}
	if len(p.Gained) > 0 {
		printf("  gained %s\n", firstNames(p.Gained))
	}
	if len(p.Lost) > 0 {
		printf("  lost %s\n", firstNames(p.Lost))
	}
	for _, failure := range p.Failures {
		printf("  FAILS on %s: %s\n", firstNames(failure.Clusters), Plain(failure.Message, ""))
	}
	for _, trial := range p.Trials {
		printTrial(printf, trial)
	}
	for _, note := range p.Notes {
		printf("  note: %s\n", Plain(note, ""))
	}
	for _, shares := range p.Shares {
		printf("  replicas of %s\n", Plain(string(shares.Workload), ""))
		for _, step := range shares.Steps {
			printf("    %d -> %d on %s\n", step.Before, step.After, firstNames(step.Clusters))
		}
	}
	printDeletions(printf, p.Deletions)
	for _, o := range p.Overwrites {
		verb := "overwritten"
		if o.Missing {
			verb = "created"
		}
		printf("  %s %s on %s\n", Plain(string(o.Key), ""), verb, firstNames(o.Clusters))
		for _, field := range o.Fields {
			printf("    %s\n", Plain(fmt.Sprintf("%s: %s -> %s", field.Path, cmp.Or(field.Member, "(absent)"), cmp.Or(field.Hub, "(absent)")), ""))
		}
	}
}

func printDeletions(printf printer, deletions []plan.Deletion) {
	for _, deletion := range deletions {
		verb, mark := "removed from", "DELETE "
		if deletion.Abandoned {
			verb, mark = "abandoned on", ""
		}
		printf("  %s %s %s\n", prose.Count(len(deletion.Objects), "object"), verb, firstNames(deletion.Clusters))
		for _, key := range deletion.Objects {
			printf("    %s%s\n", mark, Plain(string(key), ""))
		}
	}
	if slices.ContainsFunc(deletions, func(d plan.Deletion) bool { return !d.Abandoned }) {
		printf("  note: a member keeps what holds data or is marked to stay, and only stops managing an object that it adopted\n")
	}
}

func printTrial(printf printer, trial *plan.Trial) {
	if trial.NotAsked != "" {
		printf("  no dry run on %s: %s\n", cmp.Or(trial.Member, firstNames(trial.Clusters)), Plain(trial.NotAsked, ""))
		return
	}
	printf("  dry run on %s: %d accepted, %d refused, %d not tried in full\n", trial.Member, trial.Accepted, len(trial.Refused), len(trial.Skipped))
	for _, remark := range trial.Refused {
		printf("    REFUSED %s\n", Plain(string(remark.Key)+": "+remark.Message, ""))
	}
	for _, remark := range trial.Warnings {
		printf("    warning: %s\n", Plain(string(remark.Key)+": "+remark.Message, ""))
	}
	byReason := map[string][]string{}
	for _, remark := range trial.Skipped {
		byReason[remark.Message] = append(byReason[remark.Message], string(remark.Key))
	}
	for _, reason := range state.SortedKeys(byReason) {
		printf("    %s\n", Plain(prose.First(2, byReason[reason])+": "+reason, ""))
	}
}
