package main

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// addon compares placing a whole add-on with kubectl on as many further clusters.
func (run *realRun) addon(ctx context.Context, r *rig.Rig, hub *rig.Hub, a addon) error {
	all, err := a.write(r.Dir, "0")
	setup, setupErr := a.only(isSetup).write(r.Dir, "0")
	rest, restErr := a.only(func(obj *unstructured.Unstructured) bool { return !isSetup(obj) }).write(r.Dir, "0")
	if err := errors.Join(err, setupErr, restErr); err != nil {
		return err
	}
	section("%d real members; %s", len(run.members), a)
	for _, step := range [][2]string{
		{"Write the add-on to the hub", "apply"}, {"The same, with nothing changed", "apply"}, {"Plan it, with nothing changed", "plan"},
	} {
		took, err := timed(func() error {
			_, err := hub.Pennant(ctx, step[1], "-f", all)
			return err
		})
		if err != nil {
			return err
		}
		report(step[0], "%v", rounded(took))
	}
	var others []*rig.Cluster
	for _, name := range []string{"four", "five", "six"} {
		other, err := r.Cluster(ctx, name, rig.ClusterOptions{})
		if err != nil {
			return err
		}
		others = append(others, other)
	}
	floor, err := timed(func() error {
		return each(ctx, len(others), len(others), func(ctx context.Context, i int) error {
			for _, command := range [][]string{
				{"apply", "--server-side", "-f", setup}, strings.Fields("wait --for=condition=Established --timeout=5m crd --all"), {"apply", "--server-side", "-f", rest},
			} {
				if _, err := others[i].Kubectl(ctx, command...); err != nil {
					return err
				}
			}
			return nil
		})
	})
	if err != nil {
		return err
	}
	// These members run no pods, so the add-on is applied and never available.
	took, err := applyAndWait(ctx, hub.API, a.placement("addon", defaultStrategy), placements, "addon", "ClusterResourcePlacementApplied")
	reportRatio("Place the whole add-on", took, floor)
	return err
}
