package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
)

// simulatedFleet runs measure on a new hub, once some simulated members have joined it.
func simulatedFleet(ctx context.Context, size int, member simulated.Options, measure func(context.Context, *rig.Rig, *rig.Hub) error) (err error) {
	r, err := rig.New()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	hub, err := r.Hub(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	err = each(ctx, size, writers, func(_ context.Context, i int) error {
		return simulated.New(member).Start(ctx, hub.Config, fmt.Sprint("member-", i), nil)
	})
	if err == nil {
		err = everyAgent(ctx, hub, "joined", size)
	}
	if err != nil {
		return err
	}
	return measure(ctx, r, hub)
}

// everyAgent returns once a new placement is Available on all the clusters.
func everyAgent(ctx context.Context, hub *rig.Hub, name string, clusters int) error {
	everywhere := placementOf(name, fmt.Sprintf(`"policy":{"placementType":"PickN","numberOfClusters":%d},`, clusters)+everywhereAtOnce)
	if err := apply(ctx, hub.API, namespace(name), everywhere); err != nil {
		return err
	}
	return errors.Join(awaitCondition(ctx, hub.API, placements, name, "ClusterResourcePlacementScheduled"), awaitCondition(ctx, hub.API, placements, name, available))
}

// labelEach gives a Namespace, and so all that is in it, a label with the cluster's name.
func labelEach(placement, namespace string) object {
	return fleetObject("ClusterResourceOverride", "clusterresourceoverrides", placement, fmt.Sprintf(`"placement":{"name":%q},
		"clusterResourceSelectors":[{"group":"","version":"v1","kind":"Namespace","name":%q}],
		"policy":{"overrideRules":[{"clusterSelector":{"clusterSelectorTerms":[]},
		"jsonPatchOverrides":[{"op":"add","path":"/metadata/labels/cluster","value":"${MEMBER-CLUSTER-NAME}"}]}]}`, placement, namespace))
}

// addonOnFleet places an add-on's namespace on simulated members.
func addonOnFleet(ctx context.Context, o options) error {
	whole, err := loadAddon(o)
	if err != nil {
		return err
	}
	placed, size := whole.inNamespace(), o.size(1000, 10)
	section("%d simulated members; %s", size, placed)
	return simulatedFleet(ctx, size, simulated.Options{APIs: placed.apis()}, func(ctx context.Context, r *rig.Rig, hub *rig.Hub) error {
		write := func(a addon, mark string) func() error {
			dir, err := a.write(r.Dir, mark)
			return func() error {
				if err == nil {
					_, err = hub.Pennant(ctx, "apply", "-f", dir)
				}
				return err
			}
		}
		put := func(o object) func() error { return func() error { return apply(ctx, hub.API, o) } }
		if err := write(whole, "0")(); err != nil {
			return err
		}
		for _, step := range []struct {
			// A step without work is not timed.
			work   string
			change func() error
		}{
			{"First placement", put(placed.placement("addon", everywhereAtOnce))},
			{"A change to every object", write(placed, "1")},
			{"", put(placed.placement("addon", defaultStrategy))},
			{"The same, with the default strategy", write(placed, "2")},
			{"", put(placed.placement("addon", everywhereAtOnce))},
			{"A label with the cluster's name on the Namespace", put(labelEach("addon", placed.namespaces()[0]))},
		} {
			used, err := usageOf(hub, func() error {
				if err := step.change(); err != nil {
					return err
				}
				return awaitCondition(ctx, hub.API, placements, "addon", available)
			})
			if errors.Is(err, errOverrideFailed) {
				report(step.work, "fails after %s", used)
			} else if err != nil {
				return err
			} else if step.work != "" {
				report(step.work, "%s", used)
			}
		}
		return nil
	})
}

// wideEdits compares an edit in a large namespace with and without a per-cluster override.
func wideEdits(ctx context.Context, o options) error {
	clusters, objects, edits := o.size(100, 5), o.size(500, 10), o.size(10, 2)
	section("%d simulated members; a namespace of %d ConfigMaps", clusters, objects)
	return simulatedFleet(ctx, clusters, simulated.Options{}, func(ctx context.Context, _ *rig.Rig, hub *rig.Hub) error {
		place := func(objects ...object) error {
			return errors.Join(apply(ctx, hub.API, objects...), awaitCondition(ctx, hub.API, placements, "wide", available))
		}
		err := errors.Join(apply(ctx, hub.API, namespace("wide")), each(ctx, objects, writers, func(ctx context.Context, i int) error {
			return apply(ctx, hub.API, configMap("wide", fmt.Sprint("app-", i), "wide"))
		}))
		if err != nil {
			return err
		}
		edit := func() error { return place(configMap("wide", "app-0", "edited")) }
		for _, step := range []struct {
			work  string
			first object
		}{{"One edit", placementOf("wide", everywhereAtOnce)}, {"One edit, with a per-cluster override", labelEach("wide", "wide")}} {
			if err := place(step.first); err != nil {
				return err
			}
			used, err := usageOf(hub, func() error { return each(ctx, edits, 1, func(context.Context, int) error { return edit() }) })
			if err != nil {
				return err
			}
			slowest, err := slowestWrite(ctx, hub, edit)
			if err != nil {
				return err
			}
			n := time.Duration(edits)
			report(step.work, "%v; %v of hub CPU; another write waits up to %v", rounded(used.time/n), rounded(used.cpu/n), rounded(slowest))
		}
		return nil
	})
}
