package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// pause separates the samples of single changes, on both sides alike.
const pause = 100 * time.Millisecond

// A row uses everywhereAtOnce, which is what a direct apply does, unless it names the default.
const (
	everywhereAtOnce = `"strategy":{"rollingUpdate":{"maxUnavailable":"100%"}}`
	defaultStrategy  = `"strategy":{}`
)

// realRun compares a hub with applying straight to its members.
type realRun struct {
	hub     rig.API
	started *rig.Hub // nil for a hub that the benchmark did not start
	members []rig.API
	seen    *sightings
	// prefix keeps the names of runs on one hub apart.
	prefix            string
	edits, placements int
	idle              time.Duration
}

func realMembers(ctx context.Context, o options) (err error) {
	run := &realRun{prefix: "bench-" + strings.ToLower(rand.Text()[:5]), edits: 100, placements: 100, idle: 10 * time.Second}
	if o.small {
		run.edits, run.placements, run.idle = 5, 5, time.Second
	}
	r, err := rig.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	if o.hub != "" {
		err = run.connect(o)
	} else {
		err = run.start(ctx, r)
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if run.seen, err = watchConfigMaps(ctx, run.members); err != nil {
		return err
	}
	section("%d real members", len(run.members))
	for _, measure := range []func(context.Context) error{run.edit, run.bulk, run.drift, run.idleRequests} {
		if err := measure(ctx); err != nil {
			return err
		}
	}
	a, err := loadAddon(o)
	if err != nil || run.started == nil {
		return err
	}
	return run.addon(ctx, r, run.started, a)
}

func (run *realRun) connect(o options) (err error) {
	if len(o.members) == 0 {
		return errors.New("-hub needs -members")
	}
	for _, kubeconfig := range o.members {
		member, err := rig.Connect(kubeconfig)
		if err != nil {
			return err
		}
		run.members = append(run.members, member)
	}
	run.hub, err = rig.Connect(o.hub)
	return err
}

func (run *realRun) start(ctx context.Context, r *rig.Rig) error {
	r.Durable = true
	hub, err := r.Hub(ctx)
	if err != nil {
		return err
	}
	run.hub, run.started = hub.API, hub
	for _, name := range []string{"one", "two", "three"} {
		member, err := r.Cluster(ctx, name, rig.ClusterOptions{})
		if err != nil {
			return err
		}
		if _, err := hub.Join(ctx, member); err != nil {
			return err
		}
		run.members = append(run.members, member.API)
	}
	return nil
}

func (run *realRun) onMembers(ctx context.Context, do func(context.Context, rig.API) error) error {
	return each(ctx, len(run.members), len(run.members), func(ctx context.Context, i int) error { return do(ctx, run.members[i]) })
}

// until times work, up to when the members' watches have shown a mark n times.
func (run *realRun) until(ctx context.Context, mark string, n int, work func() error) (time.Duration, error) {
	return timed(func() error {
		if err := work(); err != nil {
			return err
		}
		return run.seen.await(ctx, mark, n)
	})
}

func (run *realRun) edit(ctx context.Context) error {
	direct, placed, paced := run.prefix+"-direct", run.prefix+"-edit", run.prefix+"-paced"
	err := errors.Join(
		run.onMembers(ctx, func(ctx context.Context, member rig.API) error { return apply(ctx, member, namespace(direct)) }),
		apply(ctx, run.hub, namespace(placed), placementOf(placed, everywhereAtOnce), namespace(paced), placementOf(paced, defaultStrategy)))
	if err != nil {
		return err
	}
	times := map[string]samples{}
	// The first round creates the objects, and is not counted.
	for i := range run.edits + 1 {
		for _, way := range []string{direct, placed, paced} {
			mark := fmt.Sprint(way, i)
			write := func(ctx context.Context, api rig.API) error { return apply(ctx, api, configMap(way, "app", mark)) }
			took, err := run.until(ctx, mark, len(run.members), func() error {
				if way == direct {
					return run.onMembers(ctx, write)
				}
				return write(ctx, run.hub)
			})
			if err != nil {
				return err
			}
			times[way] = append(times[way], took)
			time.Sleep(pause)
		}
	}
	floor := times[direct][1:]
	reportRatio("Edit one ConfigMap, median", times[placed][1:].percentile(50), floor.percentile(50))
	reportRatio("Edit one ConfigMap, p90", times[placed][1:].percentile(90), floor.percentile(90))
	reportRatio("The same with the default strategy, median", times[paced][1:].percentile(50), floor.percentile(50))
	return nil
}

func reportRatio(work string, took, floor time.Duration) {
	report(work, "%v, %.1f × the direct apply's %v", rounded(took), float64(took)/float64(floor), rounded(floor))
}

func (run *realRun) bulk(ctx context.Context) error {
	const perNamespace = 5
	fill := func(ctx context.Context, api rig.API, mark string, viaHub bool) error {
		return each(ctx, run.placements, writers, func(ctx context.Context, i int) error {
			objects := []object{namespace(fmt.Sprint(mark, i))}
			for j := range perNamespace {
				objects = append(objects, configMap(fmt.Sprint(mark, i), fmt.Sprint("app-", j), mark))
			}
			if viaHub {
				objects = append(objects, placementOf(fmt.Sprint(mark, i), everywhereAtOnce))
			}
			return apply(ctx, api, objects...)
		})
	}
	direct, placed, total := run.prefix+"-floor-", run.prefix+"-bulk-", run.placements*perNamespace*len(run.members)
	floor, err := run.until(ctx, direct, total, func() error {
		return run.onMembers(ctx, func(ctx context.Context, member rig.API) error { return fill(ctx, member, direct, false) })
	})
	if err != nil {
		return err
	}
	time.Sleep(time.Second)
	took, err := run.until(ctx, placed, total, func() error { return fill(ctx, run.hub, placed, true) })
	if err != nil {
		return err
	}
	reportRatio(fmt.Sprint(run.placements, " placements of 6 objects, with the hub's writes"), took, floor)
	if run.started == nil {
		return nil
	}
	resident, err := run.started.Process.RSS(ctx)
	report("Hub memory after that", "%d MiB", resident>>20)
	return err
}

// drift edits a different placed object for each sample, as a person would.
func (run *realRun) drift(ctx context.Context) error {
	placed := run.prefix + "-bulk-"
	var repairs samples
	for i := range min(run.placements, 20) {
		time.Sleep(pause)
		took, err := run.until(ctx, placed, 1, func() error {
			return configMap(fmt.Sprint(placed, i), "app-0", "drifted").applyTo(ctx, run.members[0], "kubectl-edit")
		})
		if err != nil {
			return err
		}
		repairs = append(repairs, took)
	}
	report("Drift repaired, median and worst", "%v, %v", rounded(repairs.percentile(50)), rounded(repairs.percentile(100)))
	return nil
}

func (run *realRun) idleRequests(ctx context.Context) error {
	time.Sleep(run.idle / 4)
	before, err := requestsForPlacedKinds(ctx, run.members)
	if err != nil {
		return err
	}
	time.Sleep(run.idle)
	after, err := requestsForPlacedKinds(ctx, run.members)
	report(fmt.Sprint("Requests for placed objects in ", run.idle, " idle"), "%.0f", after-before)
	return err
}
