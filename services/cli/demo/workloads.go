package demo

import (
	"context"
	"log/slog"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"
)

// startTime is how long pretended pods take to start, so that a rollout can be seen.
const startTime = 300 * time.Millisecond

// pretendWorkloads stands in for the Deployment controller and the kubelets. A
// Deployment becomes ready, unless an image's name holds "broken".
func pretendWorkloads(ctx context.Context, client kubernetes.Interface) error {
	start := func(obj any) {
		d := obj.(*appsv1.Deployment).DeepCopy()
		if d.Status.ObservedGeneration == d.Generation {
			return
		}
		time.AfterFunc(startTime, func() {
			d.Status = statusOf(d)
			_, err := client.AppsV1().Deployments(d.Namespace).UpdateStatus(ctx, d, metav1.UpdateOptions{})
			// After a conflict, the newer version has its own turn.
			if err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) && ctx.Err() == nil {
				slog.Warn("cannot pretend that a Deployment runs", "name", d.Name, "err", err)
			}
		})
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	_, err := factory.Apps().V1().Deployments().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: start, UpdateFunc: func(_, obj any) { start(obj) },
	})
	factory.Start(ctx.Done())
	return err
}

func statusOf(d *appsv1.Deployment) appsv1.DeploymentStatus {
	n := ptr.Deref(d.Spec.Replicas, 1)
	status := appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n}
	for _, container := range d.Spec.Template.Spec.Containers {
		if strings.Contains(container.Image, "broken") {
			status.UnavailableReplicas = n
			status.Conditions = []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Reason: "ProgressDeadlineExceeded"},
			}
			return status
		}
	}
	status.ReadyReplicas, status.AvailableReplicas = n, n
	status.Conditions = []appsv1.DeploymentCondition{
		{Type: appsv1.DeploymentAvailable, Status: corev1.ConditionTrue, Reason: "MinimumReplicasAvailable"},
		{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, Reason: "NewReplicaSetAvailable"},
	}
	return status
}
