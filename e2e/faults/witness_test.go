package faults

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// startupTime is how long a changed Deployment takes to become available.
const startupTime = 400 * time.Millisecond

// witness plays the members' controllers, and judges the hub by what happens on
// the members alone. It sees a Deployment go down late and come up early, so it
// never counts an overlap that did not happen.
type witness struct {
	t *testing.T

	mu sync.Mutex
	// down holds the generation that each member is starting.
	down map[string]int64
	// updates counts the changes that members have seen.
	updates int
}

func (w *witness) watch(m *member) {
	factory := informers.NewSharedInformerFactoryWithOptions(m.Client, 0, informers.WithNamespace(appNamespace))
	removed := func(obj any) {
		key, _ := cache.DeletionHandlingMetaNamespaceKeyFunc(obj)
		w.t.Errorf("%s: the %T %s was deleted", m.Name, obj, key)
	}
	rig.Must(factory.Core().V1().Secrets().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{DeleteFunc: removed}))(w.t)
	rig.Must(factory.Apps().V1().Deployments().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { go w.start(m, obj.(*appsv1.Deployment)) },
		UpdateFunc: func(old, obj any) { w.updated(m, old.(*appsv1.Deployment), obj.(*appsv1.Deployment)) },
		DeleteFunc: removed,
	}))(w.t)
	factory.Start(w.t.Context().Done())
	w.t.Cleanup(factory.Shutdown)
}

func (w *witness) updated(m *member, old, d *appsv1.Deployment) {
	if old.UID != d.UID {
		w.t.Errorf("%s: the Deployment was recreated", m.Name)
	}
	if old.Generation == d.Generation {
		return
	}
	if versionOf(d) < versionOf(old) {
		w.t.Errorf("%s went back from version %d to %d", m.Name, versionOf(old), versionOf(d))
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.updates++
	if w.down[m.Name] = d.Generation; len(w.down) > maxUnavailable {
		w.t.Errorf("at %s the budget of %d is exceeded: %v are unavailable",
			time.Now().Format(time.StampMilli), maxUnavailable, slices.Sorted(maps.Keys(w.down)))
	}
	go w.start(m, d)
}

// start makes a Deployment available after a while, unless it changes again.
func (w *witness) start(m *member, d *appsv1.Deployment) {
	ctx := w.t.Context()
	time.Sleep(startupTime)
	w.mu.Lock()
	if w.down[m.Name] == d.Generation {
		delete(w.down, m.Name)
	}
	w.mu.Unlock()
	deployments := m.Client.AppsV1().Deployments(appNamespace)
	// A member that stays unavailable fails the test's wait for convergence.
	_ = rig.Poll(ctx, func() error {
		live, err := deployments.Get(ctx, d.Name, metav1.GetOptions{})
		if err != nil || live.Generation != d.Generation {
			return err
		}
		live.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1,
			Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue},
				{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
			},
		}
		_, err = deployments.UpdateStatus(ctx, live, metav1.UpdateOptions{})
		return err
	})
}

func (w *witness) seen() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.updates
}

// runs returns nil if the member's Deployment is available at a version.
func (m *member) runs(ctx context.Context, version int) error {
	d, err := m.Client.AppsV1().Deployments(appNamespace).Get(ctx, appName, metav1.GetOptions{})
	if err == nil && (versionOf(d) != version || d.Status.ObservedGeneration != d.Generation) {
		return fmt.Errorf("%s is at version %d, and wants to be available at %d", m.Name, versionOf(d), version)
	}
	return err
}
