package rollout_test

import (
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/sim/simtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/rollout"
)

func TestAStageAgreesWithItsObstacleBeforeTheDeciderActs(t *testing.T) {
	f := simtest.New(t, deciders...)
	f.Join("a", nil)
	f.Apply(fleetObject("ClusterStagedUpdateStrategy", "rings", "stages: [{name: all, labelSelector: {}, beforeStageTasks: [{type: Approval}]}]"))
	f.Apply(place("shop", "strategy: {type: External, autoRun: {strategyName: rings}}"))
	run := f.State.Rollouts.Runs[f.State.Rollouts.Of(shop).Active]
	f.Must(f.Append("api", &events.Event{Author: "tester", Data: &events.StageApproved{RunRef: run.Ref(), Request: run.RequestKey(state.Approvable{})}}))
	report := rollout.Describe(f.State, f.State.Placements[shop], f.Now)
	if got := report.Stages[0].State; got != "Updating" || report.Obstacle.Why != "stage all is updating a" {
		t.Errorf("the stage is %s, and the obstacle %q", got, report.Obstacle.Why)
	}
}
