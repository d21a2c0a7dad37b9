package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/scheduler"
)

func init() { register(newDrain) }

const drainPoll = 200 * time.Millisecond

func newDrain(app *App) *cobra.Command {
	var timeout time.Duration
	var dryRun bool
	cmd := &cobra.Command{
		Use: "drain CLUSTER", GroupID: groupChange,
		Short: "Cordon a cluster and evict its placements, within their disruption budgets",
		Long: `Cordon a cluster and evict each placement on it. An eviction that
a disruption budget forbids is tried again until the timeout. The command exits
with 0 once the cluster is empty, and otherwise with 1, naming what remains.`,
		Example: "  pennant drain eu-1 --dry-run\n  pennant drain eu-1 --timeout 10m\n  pennant uncordon eu-1",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: app.CompleteClusters,
	}
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "how long to wait for budgets and for the member")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would be evicted now, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d, err := newDrainer(app, args[0])
		if err != nil {
			return err
		}
		// Asking first finds a wrong name or a missing right before anything changes.
		if err := d.look(cmd.Context()); err != nil {
			return err
		}
		if dryRun {
			d.preview()
			return nil
		}
		return d.drain(cmd.Context(), timeout)
	}
	return cmd
}

type drainer struct {
	app       *App
	cluster   string
	hub       query.Source
	evictions dynamic.ResourceInterface
	seen      scheduler.Occupancy
	// said holds the last line printed about each placement.
	said map[events.PlacementID]string
}

func newDrainer(app *App, cluster string) (*drainer, error) {
	hub, err := app.Hub()
	if err != nil {
		return nil, err
	}
	client, err := app.Dynamic()
	if err != nil {
		return nil, err
	}
	resource := schema.GroupVersionResource{Group: placement.Group, Version: placement.Version, Resource: "clusterresourceplacementevictions"}
	return &drainer{app: app, cluster: cluster, hub: hub, evictions: client.Resource(resource), said: map[events.PlacementID]string{}}, nil
}

func (d *drainer) look(ctx context.Context) error {
	seen, err := scheduler.Occupants.Ask(ctx, d.hub, scheduler.OccupantsRequest{Cluster: d.cluster})
	if err == nil {
		d.seen = seen
	}
	return err
}

func (d *drainer) preview() {
	for _, o := range d.seen.Occupants {
		if o.Eviction.Executed {
			d.app.Printf("%s would be evicted: %s\n", o.Placement, o.Eviction.Message)
		} else {
			d.app.Printf("%s %s\n", o.Placement, d.hindrance(o))
		}
	}
}

func (d *drainer) drain(ctx context.Context, timeout time.Duration) error {
	if err := d.app.setCordon(ctx, d.cluster, true); err != nil {
		return err
	}
	// The deadline is checked between passes, so that none is cut short.
	deadline := time.Now().Add(timeout)
	err := wait.PollUntilContextCancel(ctx, drainPoll, true, func(ctx context.Context) (bool, error) {
		hopeful, err := d.pass(ctx)
		return !hopeful || time.Now().After(deadline), err
	})
	if err == nil {
		err = d.look(ctx)
	}
	if err != nil {
		return err
	}
	if len(d.seen.Occupants) == 0 {
		d.app.Printf("%s drained\n", d.cluster)
		return nil
	}
	for _, o := range d.seen.Occupants {
		d.app.Printf("%s %s\n", o.Placement, d.hindrance(o))
	}
	return fmt.Errorf("%s is cordoned but not empty", d.cluster)
}

// pass evicts what can be evicted now, and reports whether waiting may achieve more.
func (d *drainer) pass(ctx context.Context) (hopeful bool, _ error) {
	if err := d.look(ctx); err != nil {
		return false, err
	}
	for _, o := range d.seen.Occupants {
		if o.Eviction.Executed {
			if err := d.evict(ctx, o.Placement); err != nil {
				return false, fmt.Errorf("evict %s: %w", o.Placement, err)
			}
		} else if !o.Eviction.Valid && (!o.Withdrawn || !d.seen.Reachable) {
			continue
		} else if line := d.hindrance(o); d.said[o.Placement] != line {
			d.said[o.Placement] = line
			d.app.Progress("waiting: %s %s", o.Placement, line)
		}
		hopeful = true
	}
	return hopeful, nil
}

func (d *drainer) hindrance(o scheduler.Occupant) string {
	switch {
	case o.Withdrawn && d.seen.Reachable:
		return "is being removed"
	case o.Withdrawn:
		return "is withdrawn, and will be removed when the cluster is back"
	case o.Eviction.Executed:
		return "is not evicted yet"
	case o.Eviction.Valid:
		return "is held back: " + o.Eviction.Message
	}
	return "stays: " + o.Eviction.Message
}

// evict creates an eviction, awaits its verdict and deletes it. The log keeps the record.
func (d *drainer) evict(ctx context.Context, id events.PlacementID) error {
	eviction := placement.ClusterResourcePlacementEviction{
		TypeMeta:   metav1.TypeMeta{APIVersion: placement.Group + "/" + placement.Version, Kind: placement.KindEviction},
		ObjectMeta: metav1.ObjectMeta{GenerateName: "drain-"},
		Spec:       placement.EvictionSpec{PlacementName: string(id), ClusterName: d.cluster},
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&eviction)
	if err != nil {
		return err
	}
	created, err := d.evictions.Create(ctx, &unstructured.Unstructured{Object: content}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, drainPoll/10, time.Minute, true, func(ctx context.Context) (bool, error) {
		object, err := d.evictions.Get(ctx, created.GetName(), metav1.GetOptions{})
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &eviction)
		}
		return len(eviction.Status.Conditions) > 0, err
	})
	if err != nil {
		return fmt.Errorf("wait for the verdict on eviction %s: %w", created.GetName(), err)
	}
	if meta.IsStatusConditionTrue(eviction.Status.Conditions, placement.EvictionExecuted) {
		d.app.Printf("%s evicted\n", id)
	}
	return d.evictions.Delete(ctx, created.GetName(), metav1.DeleteOptions{})
}
