package reads

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

const maxMessage = 500

// describe says how a pod stands, in the words of `kubectl get pods`.
func describe(pod *corev1.Pod) wire.Pod {
	p := wire.Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID), Node: pod.Spec.NodeName, Created: pod.CreationTimestamp.UTC(),
		Message: pod.Status.Message, Total: len(pod.Spec.Containers), Containers: []wire.Container{},
	}
	sidecars := map[string]bool{}
	for _, c := range pod.Spec.InitContainers {
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			sidecars[c.Name] = true
			p.Total++
		}
	}
	stuck := ""
	for i, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		init, previous := i < len(pod.Status.InitContainerStatuses), c.LastTerminationState.Terminated != nil
		failed := c.State.Terminated != nil && c.State.Terminated.ExitCode != 0
		p.Containers = append(p.Containers, wire.Container{
			Name: c.Name, Running: c.State.Running != nil, Restarts: c.RestartCount,
			HasLog: c.State.Running != nil || c.State.Terminated != nil || previous, HasPrevious: previous || failed,
		})
		p.Restarts += c.RestartCount
		if c.Ready && (!init || sidecars[c.Name]) {
			p.Ready++
		}
		reason := stuckFor(c)
		if init && reason != "" {
			reason = "Init:" + reason
		}
		stuck, p.Message = cmp.Or(stuck, reason), cmp.Or(p.Message, lastFailure(c))
	}
	ready := false
	for _, c := range pod.Status.Conditions {
		ready = ready || c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			stuck, p.Message = c.Reason, c.Message
		}
	}
	switch {
	case pod.DeletionTimestamp != nil:
		p.Status = "Terminating"
	case pod.Status.Phase == corev1.PodSucceeded:
		p.Status = "Completed"
	default:
		p.Status, p.Troubled = cmp.Or(pod.Status.Reason, stuck, string(pod.Status.Phase), string(corev1.PodPending)), !ready
	}
	p.Message = fields.Clip(p.Message, maxMessage)
	return p
}

// stuckFor returns why a container neither runs nor has finished well, or "".
func stuckFor(c corev1.ContainerStatus) string {
	if waiting := c.State.Waiting; waiting != nil && waiting.Reason != "PodInitializing" {
		return waiting.Reason
	}
	if exit := c.State.Terminated; exit != nil && exit.ExitCode != 0 {
		return cmp.Or(exit.Reason, "Error")
	}
	return ""
}

// lastFailure leaves out a container's termination message, which may be the end of its log.
func lastFailure(c corev1.ContainerStatus) string {
	if waiting := c.State.Waiting; waiting != nil && waiting.Message != "" && waiting.Reason != "CrashLoopBackOff" {
		return fmt.Sprintf("container %s: %s", c.Name, waiting.Message)
	}
	// Any exit is a failure if the container had to be started again after it.
	exit := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
	if exit == nil || exit == c.State.Terminated && exit.ExitCode == 0 {
		return ""
	}
	return fmt.Sprintf("container %s last exited with code %d (%s)", c.Name, exit.ExitCode, cmp.Or(exit.Reason, "Error"))
}

// warningOf reads an Event in either of its forms. One written through events.k8s.io has a series or an eventTime.
func warningOf(about events.Key, event *corev1.Event) wire.Warning {
	w := wire.Warning{Object: about, Reason: event.Reason, Message: fields.Clip(event.Message, maxMessage), Count: max(event.Count, 1)}
	switch {
	case event.Series != nil:
		w.Count, w.Last = event.Series.Count, event.Series.LastObservedTime.UTC()
	case !event.LastTimestamp.IsZero():
		w.Last = event.LastTimestamp.UTC()
	default:
		w.Last = event.CreationTimestamp.UTC()
	}
	return w
}
