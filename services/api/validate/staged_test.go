package validate_test

import (
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/services/api/validate"
)

func TestRolloutKinds(t *testing.T) {
	stage := func(more string) string {
		return manifestOf("ClusterStagedUpdateStrategy", "spec: {stages: [{name: a, labelSelector: {}, "+more+"}]}")
	}
	run := func(more string) string {
		return manifestOf("StagedUpdateRun", "metadata: {name: r}, spec: {placementName: p, stagedRolloutStrategyName: s, "+more+"}")
	}
	window := func(more string) string {
		return "{apiVersion: pennant.dev/v1alpha1, kind: MaintenanceWindow, spec: {clusterSelector: {}, " + more + "}}"
	}
	const nightly = `weekly: [{start: "22:00", end: "04:00"}]`
	for _, test := range []struct{ old, object, want string }{
		{"", stage("maxConcurrency: 50%, afterStageTasks: [{type: Approval}, {type: TimedWait, waitTime: 1.5h}]"), ""},
		{"", stage("maxConcurrency: 0"), "at least 1"},
		{"", stage("beforeStageTasks: [{type: TimedWait, waitTime: 1h}]"), "only an Approval"},
		{"", stage("afterStageTasks: [{type: TimedWait, waitTime: 0s}]"), "needs a waitTime above 0"},
		{"", stage("afterStageTasks: [{type: Approval, waitTime: 1h}]"), "has no waitTime"},
		{"", stage("afterStageTasks: [{type: Approval}, {type: Approval}]"), "Duplicate"},
		{"", stage("}, {name: a, labelSelector: {}"), "Duplicate"},
		{"", stage("}, {name: b"), "an absent selector matches no cluster"},
		{"", run(""), "until its state is Run"},
		{"", run("state: Run, resourceSnapshotIndex: latest"), "the number of a revision"},
		{run("state: Run"), run("state: Stop"), ""},
		{run("state: Stop"), run("state: Run"), ""},
		{run(""), run("state: Stop"), "cannot go from Initialize to Stop"},
		{run("state: Run"), run("state: Initialize"), "cannot go from Run to Initialize"},
		{run(""), run(`resourceSnapshotIndex: "1"`), "immutable"},
		{"", crp("strategy: {autoRun: {strategyName: s}}"), "needs the strategy type External"},
		{"", crp("strategy: {autoRollback: {failureThreshold: 0}}"), "at least 1"},
		{"", crp("strategy: {dependsOn: [{name: p}]}"), "is a cycle"},
		{"", crp("strategy: {dependsOn: [{name: q, scope: Namespaced}]}"), "only on others of its kind"},
		{"", crp("strategy: {rollingUpdate: {maxUnavailable: 0}}"), "no available cluster is ever updated"},
		{"", window("timeZone: Asia/Tokyo, " + nightly), ""},
		{"", window("timeZone: Mars/Olympus, " + nightly), "not an IANA time zone"},
		{"", window("timeZone: Local, " + nightly), "not an IANA time zone"},
		{"", window(""), "at least one period"},
		{"", window(`type: Freeze, once: [{start: "2030-02-01", end: "2030-01-01"}]`), "once[0]: the end must be after the start"},
		{"", window(`type: Freeze, once: [{start: tomorrow, end: "2030-01-01"}]`), "not a date and time"},
	} {
		got, errs := validate.Object(parseObject(t, test.old), parseObject(t, test.object))
		for _, err := range errs {
			got = append(got, err.Error())
		}
		if test.want == "" && len(got) > 0 || test.want != "" && (len(got) != 1 || !strings.Contains(got[0], test.want)) {
			t.Errorf("%s\n got %q\nwant %q", test.object, got, test.want)
		}
	}
}
