package kubeapi

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// table prints a built-in kind for `kubectl get`.
type table struct{ kind builtin }

type cell struct{ column, value string }

// cells returns the columns between Name and Age.
func cells(obj runtime.Object) []cell {
	ready := func(have int32, want *int32) []cell {
		return []cell{{"Ready", fmt.Sprintf("%d/%d", have, ptr.Deref(want, 1))}}
	}
	updated := func(updated, available int32) []cell {
		return []cell{{"Up-to-date", fmt.Sprint(updated)}, {"Available", fmt.Sprint(available)}}
	}
	switch o := obj.(type) {
	case *corev1.Namespace:
		return []cell{{"Status", string(o.Status.Phase)}}
	case *corev1.ConfigMap:
		return []cell{{"Data", fmt.Sprint(len(o.Data) + len(o.BinaryData))}}
	case *corev1.Secret:
		return []cell{{"Type", string(cmp.Or(o.Type, corev1.SecretTypeOpaque))}, {"Data", fmt.Sprint(len(o.Data))}}
	case *corev1.Service:
		var ports []string
		for _, p := range o.Spec.Ports {
			ports = append(ports, fmt.Sprintf("%d/%s", p.Port, cmp.Or(p.Protocol, corev1.ProtocolTCP)))
		}
		var addresses []string
		for _, a := range o.Status.LoadBalancer.Ingress {
			addresses = append(addresses, cmp.Or(a.IP, a.Hostname))
		}
		return []cell{{"Type", string(cmp.Or(o.Spec.Type, corev1.ServiceTypeClusterIP))}, {"External-IP", few(addresses)}, {"Port(s)", strings.Join(ports, ",")}}
	case *networkingv1.Ingress:
		var addresses []string
		for _, a := range o.Status.LoadBalancer.Ingress {
			addresses = append(addresses, cmp.Or(a.IP, a.Hostname))
		}
		return []cell{{"Address", few(addresses)}}
	case *corev1.PersistentVolumeClaim:
		return []cell{{"Status", string(o.Status.Phase)}}
	case *appsv1.Deployment:
		return append(ready(o.Status.ReadyReplicas, o.Spec.Replicas), updated(o.Status.UpdatedReplicas, o.Status.AvailableReplicas)...)
	case *appsv1.DaemonSet:
		return append(ready(o.Status.NumberReady, &o.Status.DesiredNumberScheduled), updated(o.Status.UpdatedNumberScheduled, o.Status.NumberAvailable)...)
	case *batchv1.Job:
		return []cell{{"Status", jobState(&o.Status)}, {"Completions", fmt.Sprintf("%d/%d", o.Status.Succeeded, ptr.Deref(o.Spec.Completions, 1))}}
	case *appsv1.StatefulSet:
		return ready(o.Status.ReadyReplicas, o.Spec.Replicas)
	case *appsv1.ReplicaSet:
		return ready(o.Status.ReadyReplicas, o.Spec.Replicas)
	case *batchv1.CronJob:
		return []cell{{"Schedule", o.Spec.Schedule}}
	}
	return nil
}

// few shortens a list of addresses, of which a fleet has one for each cluster.
func few(addresses []string) string {
	const most = 3
	if len(addresses) > most {
		return fmt.Sprintf("%s,+%d", strings.Join(addresses[:most], ","), len(addresses)-most)
	}
	return cmp.Or(strings.Join(addresses, ","), "<none>")
}

func jobState(status *batchv1.JobStatus) string {
	for _, c := range status.Conditions {
		if c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) {
			return string(c.Type)
		}
	}
	if status.StartTime == nil {
		return "Pending"
	}
	return "Running"
}

func (t table) ConvertToTable(_ context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	out := &metav1.Table{}
	if o, ok := options.(*metav1.TableOptions); !ok || o == nil || !o.NoHeaders {
		out.ColumnDefinitions = []metav1.TableColumnDefinition{{Name: "Name", Type: "string", Format: "name"}}
		for _, c := range append(cells(t.kind.newObject()), cell{column: "Age"}) {
			out.ColumnDefinitions = append(out.ColumnDefinitions, metav1.TableColumnDefinition{Name: c.column, Type: "string"})
		}
	}
	if list, err := meta.ListAccessor(obj); err == nil {
		out.ResourceVersion, out.Continue, out.RemainingItemCount = list.GetResourceVersion(), list.GetContinue(), list.GetRemainingItemCount()
	} else if m, err := meta.CommonAccessor(obj); err == nil {
		out.ResourceVersion = m.GetResourceVersion()
	}
	var err error
	out.Rows, err = metatable.MetaToTableRow(obj, func(obj runtime.Object, _ metav1.Object, name, age string) ([]any, error) {
		row := []any{name}
		for _, c := range cells(obj) {
			row = append(row, c.value)
		}
		return append(row, age), nil
	})
	return out, err
}
