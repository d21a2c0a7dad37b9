package upgrade

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/kubeversion"
)

const (
	askEvery = 2 * time.Second
	// calmFor is how long a Cluster must look finished. Its conditions come from
	// several controllers, and can all be at rest for a moment between two steps.
	calmFor = 10 * time.Second
)

// clusterAPI sets spec.topology.version on the Cluster that has the member's
// name, and waits while Cluster API moves the control plane and the workers. An
// order for nodes only waits.
type clusterAPI struct {
	client     *kube.Client
	namespaces []string
}

// managedCluster is what the driver reads of a Cluster, at v1beta2 or v1beta1.
type managedCluster struct {
	resource          kube.Resource
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Paused   bool `json:"paused"`
		Topology struct {
			Version string `json:"version"`
		} `json:"topology"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64              `json:"observedGeneration"`
		ControlPlane       machines           `json:"controlPlane"`
		Workers            machines           `json:"workers"`
		Conditions         []metav1.Condition `json:"conditions"`
		V1Beta2            struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"v1beta2"`
	} `json:"status"`
}

// machines lists the versions that a part of a Cluster runs. Older releases leave it empty.
type machines struct {
	Versions []struct {
		Version string `json:"version"`
	} `json:"versions"`
}

func newClusterAPI(config *rest.Config, namespaces []string) (Driver, error) {
	client, err := kube.NewClient(config)
	return &clusterAPI{client: client, namespaces: slices.Compact(slices.Sorted(slices.Values(namespaces)))}, err
}

// Upgrade implements Driver.
func (d *clusterAPI) Upgrade(ctx context.Context, order events.UpgradeOrder, target kubeversion.Version) error {
	var c *managedCluster
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		c, err = d.find(ctx, order.Cluster)
		if err != nil {
			return err
		}
		if err := d.raise(ctx, c, order, target); err != nil {
			return fmt.Errorf("the Cluster %s/%s: %w", c.Namespace, c.Name, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return d.await(ctx, c.Namespace, c.Name, target)
}

// await returns once every machine has been replaced. The member reports the new
// version long before that, as soon as one of its API servers has it. Faults of
// the management cluster are waited out, since the upgrade goes on regardless.
func (d *clusterAPI) await(ctx context.Context, namespace, name string, target kubeversion.Version) error {
	for lastBusy := time.Now(); time.Since(lastBusy) < calmFor; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(askEvery):
		}
		c, err := d.get(ctx, namespace, name)
		if c == nil && err == nil {
			return fmt.Errorf("the Cluster %s/%s was deleted", namespace, name)
		}
		if err != nil || c.settled() != nil || c.runsOlderThan(target) {
			lastBusy = time.Now()
		}
	}
	return nil
}

func (c *managedCluster) runsOlderThan(target kubeversion.Version) bool {
	for _, machine := range slices.Concat(c.Status.ControlPlane.Versions, c.Status.Workers.Versions) {
		if version, err := kubeversion.Parse(machine.Version); err == nil && version.Before(target) {
			return true
		}
	}
	return false
}

func (d *clusterAPI) raise(ctx context.Context, c *managedCluster, order events.UpgradeOrder, target kubeversion.Version) error {
	current, err := kubeversion.Parse(c.Spec.Topology.Version)
	switch {
	case err != nil:
		return errors.New("it has no version in spec.topology; only a Cluster made from a ClusterClass can be upgraded")
	case !current.Before(target):
		return nil
	case order.Type == pennant.Nodes:
		return fmt.Errorf("its topology is at %s, and Cluster API moves nodes only with the control plane", current)
	case c.Spec.Paused:
		return errors.New("it is paused")
	case late(order):
		return errLate
	}
	if err := c.settled(); err != nil {
		return err
	}
	_, err = d.client.Merge(ctx, c.resource, c.resource.Key(c.Namespace, c.Name), map[string]any{
		"metadata": map[string]string{"resourceVersion": c.ResourceVersion},
		"spec":     map[string]any{"topology": map[string]string{"version": target.Tag()}},
	})
	return err
}

// busyWhen gives the value of each condition that means an unfinished change.
// Before Cluster API 1.12, TopologyReconciled can be True while machines upgrade.
var busyWhen = map[string]metav1.ConditionStatus{
	"TopologyReconciled":           metav1.ConditionFalse,
	"RollingOut":                   metav1.ConditionTrue,
	"ControlPlaneMachinesUpToDate": metav1.ConditionFalse,
	"WorkerMachinesUpToDate":       metav1.ConditionFalse,
	// This is read only from releases that lack the three above.
	"ControlPlaneReady": metav1.ConditionFalse,
}

func (c *managedCluster) settled() error {
	conditions := c.Status.V1Beta2.Conditions
	if len(conditions) == 0 {
		conditions = c.Status.Conditions
	}
	for _, condition := range conditions {
		// In older releases only the status as a whole names a generation.
		observed := cmp.Or(condition.ObservedGeneration, c.Status.ObservedGeneration)
		switch busy, telling := busyWhen[condition.Type]; {
		case telling && observed < c.Generation:
			return errors.New("its last change has not been taken up by Cluster API")
		case telling && condition.Status == busy:
			return fmt.Errorf("another change is unfinished: %s is %s (%s)", condition.Type, condition.Status, condition.Reason)
		}
	}
	return nil
}

func (d *clusterAPI) find(ctx context.Context, name string) (found *managedCluster, err error) {
	for _, namespace := range d.namespaces {
		c, err := d.get(ctx, namespace, name)
		switch {
		case err != nil:
			return nil, err
		case c != nil && found != nil:
			return nil, fmt.Errorf("both %s and %s have a Cluster named %s", found.Namespace, namespace, name)
		case c != nil:
			found = c
		}
	}
	if found == nil {
		return nil, fmt.Errorf("no Cluster named %s is in %s", name, strings.Join(d.namespaces, " or "))
	}
	return found, nil
}

func (d *clusterAPI) get(ctx context.Context, namespace, name string) (*managedCluster, error) {
	for _, version := range []string{"v1beta2", "v1beta1"} {
		r := kube.Resource{Group: "cluster.x-k8s.io", Version: version, Kind: "Cluster", Plural: "clusters", Namespaced: true}
		object, err := d.client.Get(ctx, r, r.Key(namespace, name))
		if apierrors.IsNotFound(err) {
			continue // This version is not served.
		}
		if object == nil {
			return nil, err
		}
		c := &managedCluster{resource: r}
		return c, json.Unmarshal(object.JSON, c)
	}
	return nil, errors.New("the management cluster does not serve Cluster API at v1beta2 or v1beta1")
}
