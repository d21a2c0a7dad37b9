package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

func threeStages() object {
	var stages []string
	for _, env := range []string{"staging", "canary", "prod"} {
		stages = append(stages, fmt.Sprintf(`{"name":%q,"labelSelector":{"matchLabels":{"env":%[1]q}},"maxConcurrency":"50%%"}`, env))
	}
	return fleetObject("ClusterStagedUpdateStrategy", "clusterstagedupdatestrategies", "three", `"stages":[`+strings.Join(stages, ",")+`]`)
}

func runOf(name string) object {
	return fleetObject("ClusterStagedUpdateRun", runs, name,
		fmt.Sprintf(`"placementName":%q,"stagedRolloutStrategyName":"three","state":"Run"`, name))
}

func (run *fleetRun) stagedRuns(ctx context.Context) error {
	if err := apply(ctx, run.hub.API, threeStages()); err != nil {
		return err
	}
	for prefix, n := range map[string]int{"single-": run.samples, "many-": run.runsAtOnce} {
		err := each(ctx, n, writers, func(ctx context.Context, i int) error {
			p, err := run.prepare(ctx, fmt.Sprint(prefix, i), `"strategy":{"type":"External"}`)
			if err != nil {
				return err
			}
			return apply(ctx, run.hub.API, p)
		})
		if err != nil {
			return err
		}
	}
	err := run.sample("One staged run, p90", func(i int) (time.Duration, error) {
		name := fmt.Sprint("single-", i)
		return applyAndWait(ctx, run.hub.API, runOf(name), runs, name, "Succeeded")
	})
	if err != nil {
		return err
	}
	return run.manyRuns(ctx)
}

// manyRuns times each run from when the first was sent.
func (run *fleetRun) manyRuns(ctx context.Context) error {
	var durations, meanwhile samples
	group, ctx := errgroup.WithContext(ctx)
	start, finished := time.Now(), make(chan struct{})
	group.Go(func() error {
		defer close(finished)
		ended, err := awaitColumn(ctx, run.hub.API, runs, "Succeeded", "many-", run.runsAtOnce)
		for _, end := range ended {
			durations = append(durations, end.Sub(start))
		}
		return err
	})
	group.Go(func() error {
		return each(ctx, run.runsAtOnce, writers, func(ctx context.Context, i int) error {
			return apply(ctx, run.hub.API, runOf(fmt.Sprint("many-", i)))
		})
	})
	group.Go(func() error {
		for {
			took, err := run.placeOne(ctx, fmt.Sprint("during-", len(meanwhile)))
			if err != nil {
				return err
			}
			meanwhile = append(meanwhile, took)
			select {
			case <-finished:
				return nil
			case <-time.After(pause):
			}
		}
	})
	if err := group.Wait(); err != nil {
		return err
	}
	report(fmt.Sprint(run.runsAtOnce, " staged runs at once, p90"), "%v", rounded(durations.percentile(90)))
	report("One more placement during those, p90", "%v of %d", rounded(meanwhile.percentile(90)), len(meanwhile))
	return nil
}
