package faults

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

const (
	appNamespace, appName = "shop", "web"
	maxUnavailable        = 1
	requestTimeout        = 3 * time.Second
)

var app = fmt.Sprintf(`
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Secret
metadata: {name: web, namespace: shop}
stringData: {password: swordfish}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:0"}]}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: shop}
spec:
  resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}]
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: %d, minHealthySeconds: 0}}
`, maxUnavailable)

func versionOf(d *appsv1.Deployment) int {
	version, _ := strconv.Atoi(strings.TrimPrefix(d.Spec.Template.Spec.Containers[0].Image, "web:"))
	return version
}

// load is the users: they write to every api process, and note what was acknowledged.
type load struct {
	apis []rig.API

	mu           sync.Mutex
	acknowledged []string
	failed       int
	// reads counts the reads that found the last acknowledged write, and stale names those that did not.
	reads int
	stale []string
	// last is when a write was last acknowledged, and stall the longest gap.
	last  time.Time
	stall time.Duration
	// version is the newest that the hub has acknowledged.
	version int
}

// run writes until ctx ends.
func (l *load) run(ctx context.Context) {
	l.last = time.Now()
	var users sync.WaitGroup
	for i, api := range l.apis {
		users.Go(func() { l.readBack(ctx, api) })
		users.Go(func() {
			for n := 0; sleep(ctx, 150*time.Millisecond); n++ {
				_ = l.write(ctx, api, fmt.Sprintf("write-%d-%d", i, n), requestTimeout) // it keeps count
			}
		})
	}
	users.Go(func() {
		for n := 0; sleep(ctx, 2*time.Second); n++ {
			_ = l.release(ctx, l.apis[n%len(l.apis)]) // faults make some fail
		}
	})
	users.Wait()
}

func (l *load) write(ctx context.Context, api rig.API, name string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	entry := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"name": name}}
	_, err := api.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).Create(ctx, entry, metav1.CreateOptions{})
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.failed++
		return err
	}
	l.acknowledged = append(l.acknowledged, name)
	if !l.last.IsZero() {
		l.stall, l.last = max(l.stall, time.Since(l.last)), time.Now()
	}
	return nil
}

// release starts the rollout of the next version. The update is conditional, so
// one that arrives late cannot take the version back.
func (l *load) release(ctx context.Context, api rig.API) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	deployments := api.Client.AppsV1().Deployments(appNamespace)
	d, err := deployments.Get(ctx, appName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	version := versionOf(d) + 1
	d.Spec.Template.Spec.Containers[0].Image = fmt.Sprint("web:", version)
	if _, err := deployments.Update(ctx, d, metav1.UpdateOptions{}); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.version = version
	return nil
}

// missing returns the acknowledged writes that an api process does not have.
func (l *load) missing(ctx context.Context, api rig.API) (names []string, err error) {
	list, err := api.Client.CoreV1().ConfigMaps(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	stored := map[string]bool{}
	for _, entry := range list.Items {
		stored[entry.Name] = entry.Data["name"] == entry.Name
	}
	for _, name := range l.acknowledged {
		if !stored[name] {
			names = append(names, name)
		}
	}
	return names, nil
}

// sleep reports whether the context is still alive.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
