package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// command runs kubectl or pennant, with an edit to a placed object as its input.
func (run *fleetRun) command(ctx context.Context, command string) (err error) {
	words := strings.Fields(command)
	if words[0] == "kubectl" {
		_, err = run.hub.Kubectl(ctx, words[1:]...)
		return err
	}
	_, err = run.hub.PennantWithInput(ctx, configMap("app-1", "app", "planned").manifest, words[1:]...)
	if exit := new(exec.ExitError); words[1] == "plan" && errors.As(err, &exit) && exit.ExitCode() == 1 {
		return nil // the plan has changes
	}
	return err
}

// longReads times the commands that go through the whole state, and how they hold up writes.
func (run *fleetRun) longReads(ctx context.Context) error {
	for _, step := range [][2]string{
		{"pennant plan", "pennant plan -f -"},
		{"pennant status --at", "pennant status --at " + time.Now().UTC().Format(time.RFC3339)},
		{"The first 500 bindings", "kubectl get --raw " + placementAPI + "clusterresourcebindings?limit=500"},
	} {
		start := time.Now()
		slowest, err := slowestWrite(ctx, run.hub, func() error { return run.command(ctx, step[1]) })
		if err != nil {
			return err
		}
		report(step[0], "%v; the slowest write meanwhile %v", rounded(time.Since(start)), rounded(slowest))
	}
	return nil
}

// reads times, as whole commands, what a person waits for on the large fleet.
func (run *fleetRun) reads(ctx context.Context) error {
	for _, command := range []string{
		"kubectl get crp", "kubectl get crp app-1 -o yaml", "kubectl get memberclusters", "kubectl get deployments -A",
		"pennant status", "pennant status app-1", "pennant explain app-1", "pennant rollout status single-1",
		"pennant log --placement app-1", "pennant log", "pennant replay", "pennant replay --verify", "pennant doctor",
	} {
		took, err := timed(func() error { return run.command(ctx, command) })
		if err != nil {
			return err
		}
		report(command, "%v", rounded(took))
	}
	return nil
}

// largeChanges times single changes that make much work.
func (run *fleetRun) largeChanges(ctx context.Context) error {
	spread := placementOf("spread", fmt.Sprintf(`"policy":{"placementType":"PickN","numberOfClusters":%d,
		"topologySpreadConstraints":[{"topologyKey":"zone","maxSkew":1}]}`, run.size/2))
	perCluster := fleetObject("ClusterResourceOverride", "clusterresourceoverrides", "each", `"placement":{"name":"each"},
		"clusterResourceSelectors":[{"group":"","version":"v1","kind":"Namespace","name":"each"}],
		"policy":{"overrideRules":[{"clusterSelector":{"clusterSelectorTerms":[]},
		"jsonPatchOverrides":[{"op":"add","path":"/metadata/annotations","value":{"cluster":"${MEMBER-CLUSTER-NAME}"}}]}]}`)
	if err := apply(ctx, run.hub.API, namespace("spread"), namespace("each"), configMap("each", "app", "each"), perCluster); err != nil {
		return err
	}
	for _, change := range []struct {
		work, name string
		placement  object
	}{
		{"PickN of half the fleet, with spread", "spread", spread},
		{"A different override for every cluster", "each", placementOf("each", everywhereAtOnce)},
	} {
		took, err := applyAndWait(ctx, run.hub.API, change.placement, placements, change.name, available)
		if err != nil {
			return err
		}
		report(change.work, "%v", rounded(took))
	}
	return errors.Join(run.manyObjects(ctx), run.relabel(ctx))
}

func (run *fleetRun) manyObjects(ctx context.Context) error {
	n := min(5*run.size, 5000)
	manifests := []string{namespace("wide").manifest, placementOf("wide", `"policy":{"placementType":"PickN","numberOfClusters":10},`+everywhereAtOnce).manifest}
	for i := range n {
		manifests = append(manifests, configMap("wide", fmt.Sprint("app-", i), "wide").manifest)
	}
	for _, step := range [][2]string{
		{fmt.Sprint("pennant apply --wait of ", n, " objects, on 10"), strings.Join(manifests, "\n")},
		{"pennant apply --wait of an edit to one of them", configMap("wide", "app-0", "edited").manifest},
	} {
		took, err := timed(func() error {
			_, err := run.hub.PennantWithInput(ctx, step[1], "apply", "--wait", "-f", "-")
			return err
		})
		if err != nil {
			return err
		}
		report(step[0], "%v", rounded(took))
	}
	return nil
}

// relabel gives one cluster a label that many placements are waiting for.
func (run *fleetRun) relabel(ctx context.Context) error {
	n := min(run.size, 1000)
	err := each(ctx, n, writers, func(ctx context.Context, i int) error {
		name := fmt.Sprint("edge-", i)
		return apply(ctx, run.hub.API, namespace(name), configMap(name, "app", name), placementOf(name, pickAll("role", "edge")+everywhereAtOnce))
	})
	if err != nil {
		return err
	}
	took, err := timed(func() error {
		if _, err := run.hub.Kubectl(ctx, "label", "membercluster/member-0", "role=edge"); err != nil {
			return err
		}
		_, err := awaitColumn(ctx, run.hub.API, placements, "Available", "edge-", n)
		return err
	})
	report(fmt.Sprint("A label that brings ", n, " placements to a cluster"), "%v", rounded(took))
	return err
}
