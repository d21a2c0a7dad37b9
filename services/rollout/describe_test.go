package rollout_test

import (
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/hub/simtest"
	"github.com/pennant-fleet/pennant/services/rollout"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

func TestAStageAgreesWithItsObstacleBeforeTheDeciderActs(t *testing.T) {
	f := simtest.New(t, deciders...)
	f.Join("a", nil)
	f.Apply(fleetObject("ClusterStagedUpdateStrategy", "rings", "stages: [{name: all, labelSelector: {}, beforeStageTasks: [{type: Approval}]}]"))
	f.Apply(place("shop", "strategy: {type: External, autoRun: {strategyName: rings}}"))
	run := facts.Of(f.State).Runs[facts.Of(f.State).For(shop).Active]
	f.Must(f.Append("api", &events.Event{Author: "tester", Data: &events.StageApproved{RunRef: run.Ref(), Request: run.RequestKey(facts.Approvable{})}}))
	report := rollout.Describe(f.State, f.State.Placements[shop], f.Now)
	if got := report.Stages[0].State; got != "Updating" || report.Obstacle.Why != "stage all is updating a" {
		t.Errorf("the stage is %s, and the obstacle %q", got, report.Obstacle.Why)
	}
}
