package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
)

const (
	placements = "clusterresourceplacements"
	runs       = "clusterstagedupdateruns"
	available  = "ClusterResourcePlacementAvailable"
)

// fleetRun is the workload of KubeFleet's scalability report, on a hub process
// and members that are simulated in this one.
type fleetRun struct {
	hub *rig.Hub
	// size is the number of clusters, and of placements.
	size, groupSize, samples, runsAtOnce int
	idle                                 time.Duration
	// created counts placements, which take the groups in turn.
	created int
	mu      sync.Mutex
	// peak is the memory of the hub that was killed.
	peak int64
}

func largeFleet(ctx context.Context, o options, reads bool) (err error) {
	run := &fleetRun{size: 1000 * o.scale, groupSize: 100, samples: 30, runsAtOnce: 100, idle: 30 * time.Second}
	if o.small {
		run = &fleetRun{size: 20, groupSize: 10, samples: 3, runsAtOnce: 3, idle: time.Second}
	}
	r, err := rig.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	var flags []string
	if o.replicas {
		if flags, err = r.NATS(ctx); err != nil {
			return err
		}
	}
	if run.hub, err = r.Hub(ctx, flags...); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	section("%d simulated members in groups of %d", run.size, run.groupSize)
	steps := []func(context.Context) error{run.join, run.placeAll, run.placeOneMore, run.editOne, run.stagedRuns, run.restart, run.idleUse, run.longReads}
	if reads {
		steps = append(steps, run.reads, run.largeChanges)
	}
	for _, measure := range append(steps, run.totals) {
		if err := measure(ctx); err != nil {
			return fmt.Errorf("%w\n%s", err, run.hub.Process.Tail())
		}
	}
	return nil
}

func (run *fleetRun) join(ctx context.Context) error {
	took, err := timed(func() error {
		groups := run.size / run.groupSize
		return each(ctx, run.size, writers, func(_ context.Context, i int) error {
			env := [...]string{"staging", "staging", "canary", "canary", "canary", "prod", "prod", "prod", "prod", "prod"}[i/groups%10]
			labels := map[string]string{"group": fmt.Sprint(i % groups), "env": env, "zone": fmt.Sprint(i % 7)}
			_, err := simulated.Start(ctx, run.hub.Config, fmt.Sprint("member-", i), labels)
			return err
		})
	})
	report("Join them all", "%v", rounded(took))
	return err
}

// prepare stores a placement's resources, and returns the placement to apply.
func (run *fleetRun) prepare(ctx context.Context, name, strategy string) (object, error) {
	run.mu.Lock()
	group := run.created % (run.size / run.groupSize)
	run.created++
	run.mu.Unlock()
	return placementOf(name, pickAll("group", fmt.Sprint(group))+strategy), apply(ctx, run.hub.API, namespace(name), configMap(name, "app", name), deployment(name))
}

func (run *fleetRun) placeAll(ctx context.Context) error {
	took, err := timed(func() error {
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error {
			_, err := awaitColumn(ctx, run.hub.API, placements, "Available", "app-", run.size)
			return err
		})
		group.Go(func() error {
			return each(ctx, run.size, writers, func(ctx context.Context, i int) error {
				p, err := run.prepare(ctx, fmt.Sprint("app-", i), everywhereAtOnce)
				return errors.Join(err, apply(ctx, run.hub.API, p))
			})
		})
		return group.Wait()
	})
	report(fmt.Sprint("All ", run.size, " placements from nothing"), "%v", rounded(took))
	return err
}

// placeOne times a placement from its creation until it is Available.
func (run *fleetRun) placeOne(ctx context.Context, name string) (time.Duration, error) {
	p, err := run.prepare(ctx, name, everywhereAtOnce)
	if err != nil {
		return 0, err
	}
	return applyAndWait(ctx, run.hub.API, p, placements, name, available)
}

func (run *fleetRun) sample(work string, one func(i int) (time.Duration, error)) error {
	var all samples
	for i := range run.samples {
		time.Sleep(pause)
		took, err := one(i)
		if err != nil {
			return err
		}
		all = append(all, took)
	}
	report(work, "%v", rounded(all.percentile(90)))
	return nil
}

func (run *fleetRun) placeOneMore(ctx context.Context) error {
	return run.sample(fmt.Sprintf("One more placement, until Available on %d, p90", run.groupSize), func(i int) (time.Duration, error) {
		return run.placeOne(ctx, fmt.Sprint("more-", i))
	})
}

func (run *fleetRun) editOne(ctx context.Context) error {
	p, err := run.prepare(ctx, "edited", defaultStrategy)
	if err == nil {
		_, err = applyAndWait(ctx, run.hub.API, p, placements, "edited", available)
	}
	if err != nil {
		return err
	}
	return run.sample(fmt.Sprintf("An edit with the default strategy, on %d, p90", run.groupSize), func(int) (time.Duration, error) {
		return applyAndWait(ctx, run.hub.API, configMap("edited", "app", "edited"), placements, "edited", available)
	})
}

// restart kills the hub at some moment while it is at work, with no pause for a checkpoint.
func (run *fleetRun) restart(ctx context.Context) error {
	for until := time.Now().Add(rand.N(time.Second)); time.Now().Before(until); {
		if err := apply(ctx, run.hub.API, configMap("edited", "app", "edited")); err != nil {
			return err
		}
	}
	before, err := usageNow(run.hub)
	if err != nil {
		return err
	}
	run.peak = before.peak
	took, err := timed(func() error {
		ready, err := timed(func() error { return run.hub.Restart(ctx) })
		if err != nil {
			return err
		}
		report("Hub killed, until it is ready", "%v", rounded(ready))
		return everyAgent(ctx, run.hub, "after-restart", run.size)
	})
	report("The same, until every agent has a new placement", "%v", rounded(took))
	return err
}
