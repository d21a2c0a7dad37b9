package rollout_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/rollout"
)

func init() {
	// image WORKLOAD IMAGE writes a Deployment
	commands["image"] = applying(func(args []string, _ string) string { return deployment(args[0], args[1]) })
	commands["unwell"] = unwell
	// settle is converge, with the time that replaced pods need on up to three clusters
	commands["settle"] = func(f *simtest.Fleet, _ []string, _ string) string {
		for range 3 {
			f.Converge()
			f.Must(f.Advance(30 * time.Second))
		}
		return ""
	}
}

// unwell CLUSTER... reports the problems in its input, each "WORKLOAD starting|failed|refused MESSAGE".
func unwell(f *simtest.Fleet, args []string, input string) string {
	outcome := events.Outcome{Phase: events.PhaseApplied}
	for line := range strings.Lines(input) {
		words := strings.SplitN(strings.TrimSpace(line), " ", 3)
		problem := events.Problem{Key: deploymentKey(words[0]), Applied: words[1] != "refused", Reason: "Other", Message: words[2]}
		if words[1] == "failed" {
			problem.Reason = events.ReasonFailed
		}
		if outcome.Phase == events.PhaseApplied {
			outcome.Phase = problem.Phase()
		}
		outcome.Problems = append(outcome.Problems, problem)
	}
	f.Report(shop, outcome, args...)
	return ""
}

func TestNewFieldsNeedLevel2(t *testing.T) {
	for _, text := range []string{
		place("shop", "strategy: {rollingUpdate: {minHealthySeconds: 0}}"),
		place("shop", "strategy: {applyStrategy: {ownAdopted: true}}"),
		place("shop", "policy: {replicas: {division: Packed}}"),
		place("shop", "policy: {placementType: PickN, rebalance: {afterSeconds: 0}}"),
		place("shop", "dependencies: {include: true}"),
		fleetObject("ClusterStagedUpdateStrategy", "rings", "minHealthySeconds: 5"),
	} {
		for f, refused := range map[*simtest.Fleet]bool{simtest.AtLevel1(t): true, simtest.New(t): false} {
			var commit []*events.Event
			for _, data := range f.Applied(text) {
				commit = append(commit, &events.Event{Data: data})
			}
			if err := rollout.Admit(f.State, commit); strings.Contains(fmt.Sprint(err), "raise-level 2") != refused {
				t.Errorf("at level %d, %s gives %v", f.State.Features.Level(), text, err)
			}
		}
	}
}
