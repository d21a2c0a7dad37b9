package upgrade

import (
	"fmt"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
)

// The member here takes no orders, so its upgrade stays running.
func TestCommandsAndRefusals(t *testing.T) {
	ctx := t.Context()
	hub := rig.Must(rig.ForTest(t).Hub(ctx))(t)
	rig.Must(simulated.Start(ctx, hub.Config, "east", map[string]string{"pennant.dev/fleet": "test"}))(t)
	kubectl(t, hub.API, "wait --for=condition=Joined --timeout=120s membercluster/east")
	const (
		stages = " --stage-config ../../docs/examples/upgrade-stages.yaml"
		chain  = " --chain ../../docs/examples/upgrade-chain.yaml"
		up     = " main-1.35.0-control-plane"
		object = "apiVersion: pennant.dev/v1alpha1\nkind: %s\nmetadata: {name: other}\nspec: %s"
	)
	for _, step := range []struct{ command, input, want string }{
		{"sequence create main --display-name Everything" + stages, "", "sequence main created"},
		{"sequence create main" + stages, "", "error: the sequence main exists"},
		{"sequence create other" + chain, "", "stage 1: the fleet test is already in the sequence main"},
		{"sequence create other --stage-config -", "- stage: {fleet-projects: [a], soak-duration: 2592001s}", "stage 1: the soak is 30d1s"},
		{"sequence list", "", "main 3 1 - - 0 Everything"},
		{"sequence describe main", "", "1 test (the rest) 3d 1 2 prod resource.labels.ring=='early' 7d 0"},
		{"sequence describe mian", "", `did you mean "main"?`},
		{"kubectl apply -f -", fmt.Sprintf(object, "RolloutSequence", "{stages: [{fleets: [a], labelSelector: ring}]}"), "stage 1: the fleet a has no catch-all"},
		{"kubectl apply -f -", fmt.Sprintf(object, "Rollout", "{sequence: main, type: Nodes, version: 1.33.0}"), "stage 1: east has its nodes at v1.34.0"},
		{"kubectl apply -f -", fmt.Sprintf(object, "ReleaseChannel", "{version: 1.34.1}"), "created"},
		{"kubectl apply -f -", fmt.Sprintf(object, "ReleaseChannel", "{version: 1.34.0}"), "a downgrade from 1.34.1"},
		{"upgrade start main --version 1.33.0", "", "this is a downgrade"},
		{"upgrade start main --version 1.35.0", "", "upgrade" + up + " created upgrade main-1.35.0-nodes created"},
		{"kubectl wait --for=jsonpath={.status.stage}=1 rollout" + up, "", "condition met"},
		{"upgrade pause" + up, "", "paused"},
		{"kubectl get rollouts", "", "main ControlPlane 1.35.0 PAUSED 1"},
		{`kubectl patch --type merge -p {"spec":{"paused":false}} rollout` + up, "", "patched"},
		{"upgrade resume" + up, "", "unchanged"},
		{"upgrade complete-stage --stage 2" + up, "", "is at stage 1"},
		{"upgrade complete-stage --stage 1" + up, "", "stage completed"},
		{"kubectl wait --for=jsonpath={.status.stages[1].state}=SOAKING rollout" + up, "", "condition met"},
		{"upgrade cancel main-1.35.0-nodes", "", "cancelled"},
		{`kubectl patch --type merge -p {"spec":{"cancelled":false}} rollout main-1.35.0-nodes`, "", "a cancelled rollout cannot go on"},
		{"sequence update main" + chain, "", "sequence main updated upgrade" + up + " cancelled"},
		{"kubectl wait --for=jsonpath={.status.state}=CANCELLED rollout" + up, "", "condition met"},
		{"upgrade describe" + up, "", "1 SKIPPED by admin"},
		{"upgrade describe" + up, "", "2 CANCELLED"},
		{"upgrade describe main-1.35.0-nodes", "", "State: CANCELLED by admin"},
		{"upgrade list", "", "since the stages of its sequence were edited"},
		{"sequence delete main", "", "sequence main deleted"},
		{"replay --verify", "", ""},
	} {
		words, run := strings.Fields(step.command), hub.PennantWithInput
		if words[0] == "kubectl" {
			words, run = words[1:], hub.KubectlWithInput
		}
		got, err := run(ctx, step.input, words...)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(strings.Join(strings.Fields(got), " "), step.want) || step.want == "" && err != nil {
			t.Fatalf("%s: want %q in:\n%s", step.command, step.want, got)
		}
	}
}
