package health

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

const (
	// lasting is how long a trouble must last to count as a failure.
	lasting = 30 * time.Second
	// lastingUnscheduled leaves time for other pods to make room.
	lastingUnscheduled = time.Minute
	// afterRestart is how long one restart keeps a workload unavailable. That is
	// long enough for the hub to hear of it, and so to end the healthy spell.
	afterRestart = 10 * time.Second
	// A container that ran for less than shortRun has kept its kubelet's back-off.
	shortRun = 10 * time.Minute
	// loopCrashes is how many crashes make a loop.
	loopCrashes = 3
)

// trouble is something that is wrong with a pod or a workload. It names no pod and
// counts nothing, so that it stays the same while the cause does, on every cluster.
type trouble struct {
	// what is in the agent's own words. detail is the member's, which may quote a manifest.
	what, detail string
	// after is how long it must last to be a failure, or 0 if it never is one.
	after time.Duration
	since time.Time
	// until is when a trouble that has passed stops counting, or zero while it goes on.
	until time.Time
	// crash is set if a container has exited, and unscheduled if the pod has no node.
	crash, unscheduled bool
}

// pod is the little that is kept of a pod that is not ready, or has restarted.
type pod struct {
	name string
	uid  types.UID
	// owner is the UID of its controller, ownerName that controller's name, and revision its template.
	owner               types.UID
	ownerName, revision string
	ready, everReady    bool
	restarts            int32
	// restarted is when the last restart happened.
	restarted time.Time
	trouble   trouble
}

// podStatus is the part of a pod that is decoded.
type podStatus struct {
	Metadata struct {
		Labels struct {
			Template   string `json:"pod-template-hash"`
			Rollout    string `json:"rollouts-pod-template-hash"`
			Revision   string `json:"controller-revision-hash"`
			Generation string `json:"pod-template-generation"`
		} `json:"labels"`
	} `json:"metadata"`
	Status corev1.PodStatus `json:"status"`
}

func conditionOf(status *corev1.PodStatus, name corev1.PodConditionType) corev1.PodCondition {
	for _, c := range status.Conditions {
		if c.Type == name {
			return c
		}
	}
	return corev1.PodCondition{}
}

// read fills in what a pod's status says. before is the pod as it was last seen, or nil.
func (p *pod) read(status *corev1.PodStatus, before *pod, listed bool, now time.Time) {
	ready := conditionOf(status, corev1.PodReady)
	p.ready = ready.Status == corev1.ConditionTrue
	// A pod that has never been ready has had its condition since it started.
	p.everReady = p.ready || before != nil && before.everReady ||
		status.StartTime != nil && ready.LastTransitionTime.Sub(status.StartTime.Time) > time.Second
	containers := slices.Concat(status.InitContainerStatuses, status.ContainerStatuses)
	for _, c := range containers {
		p.restarts += c.RestartCount
		if c.RestartCount > 0 && c.State.Running != nil && c.State.Running.StartedAt.After(p.restarted) {
			p.restarted = c.State.Running.StartedAt.Time
		}
	}
	// The node's clock is used only for what happened before the agent looked.
	if before != nil && before.restarts == p.restarts {
		p.restarted = before.restarted
	} else if p.restarts > 0 && (before != nil || !listed) {
		p.restarted = now
	}
	p.trouble = p.diagnose(status, containers)
	p.trouble.since = now
	if before != nil && before.trouble.goesOn(now) && before.trouble.crash == p.trouble.crash && before.trouble.unscheduled == p.trouble.unscheduled {
		p.trouble.since = before.trouble.since
		// The kubelet alternates between an error and backing off from it.
		if p.trouble.what == before.trouble.what && p.trouble.detail == "" {
			p.trouble.detail = before.trouble.detail
		}
	}
}

func (t trouble) goesOn(now time.Time) bool {
	return t.what != "" && (t.until.IsZero() || now.Before(t.until))
}

func (p *pod) diagnose(status *corev1.PodStatus, containers []corev1.ContainerStatus) (worst trouble) {
	if c := conditionOf(status, corev1.PodScheduled); c.Reason == corev1.PodReasonUnschedulable {
		return trouble{what: "a pod cannot be scheduled", detail: p.general(c.Message), after: lastingUnscheduled, unscheduled: true}
	}
	for _, c := range containers {
		if t := p.diagnoseContainer(c); t.what != "" && (worst.what == "" || t.outlasts(worst)) {
			worst = t
		}
	}
	return worst
}

func (t trouble) outlasts(other trouble) bool {
	if t.until.IsZero() && other.until.IsZero() {
		return t.after > other.after
	}
	return t.until.IsZero() || !other.until.IsZero() && t.until.After(other.until)
}

func (p *pod) diagnoseContainer(c corev1.ContainerStatus) trouble {
	if waiting := c.State.Waiting; waiting != nil {
		switch waiting.Reason {
		case "", "ContainerCreating", "PodInitializing", "CrashLoopBackOff", "RunContainerError":
		case "ImagePullBackOff":
			return trouble{what: "container " + c.Name + " cannot pull its image " + c.Image, after: lasting}
		case "ErrImagePull":
			return trouble{what: "container " + c.Name + " cannot pull its image " + c.Image, detail: p.general(waiting.Message), after: lasting}
		default:
			return trouble{what: "container " + c.Name + " cannot start (" + waiting.Reason + ")", detail: p.general(waiting.Message), after: lasting}
		}
	}
	exit, crashes := c.LastTerminationState.Terminated, c.RestartCount
	if c.State.Terminated != nil {
		exit = c.State.Terminated
	}
	// An init container that has done its work is no trouble, however many tries that took.
	if exit == nil || c.State.Terminated != nil && exit.ExitCode == 0 && (c.Ready || c.RestartCount == 0) {
		return trouble{}
	}
	t := trouble{what: fmt.Sprintf("container %s exited with code %d (%s)", c.Name, exit.ExitCode, exit.Reason), crash: true}
	// Any other message is the container's own output, which does not belong in the hub's log.
	run := exit.FinishedAt.Sub(exit.StartedAt.Time)
	if exit.Reason == "StartError" || exit.Reason == "ContainerCannotRun" {
		t.detail, run = p.general(exit.Message), 0
	}
	if c.State.Running == nil {
		crashes++
	}
	calm := afterRestart
	if crashes > 1 && run < shortRun {
		// A loop is over once the container has clearly outlived its last run.
		calm = max(lasting, min(2*run, shortRun))
		if crashes >= loopCrashes {
			t.after = lasting
		}
	}
	if c.State.Running != nil {
		t.until = p.restarted.Add(calm)
	}
	return t
}

// particular matches what differs from one try to the next: ids, ports, and the scheduler's notes on preemption.
var particular = regexp.MustCompile(`\b[0-9a-f]{64}\b|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[\d.]+:\d+->| (no new claims to deallocate, )?preemption: .*`)

// general shortens a member's message, and takes out what would make it differ for the same cause.
func (p *pod) general(message string) string {
	if p.owner != "" {
		message = strings.ReplaceAll(message, p.name, p.ownerName+"-*")
	}
	return fields.Clip(particular.ReplaceAllString(message, ""), 400)
}
