package wire

import (
	"cmp"
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// PodsRead asks for the pods that a placement's objects own, directly or not.
// The answer's body is a [PodList] in JSON.
type PodsRead struct {
	Placement events.PlacementID `json:"placement"`
	// Namespaces are those in which the user may list pods, and EventNamespaces
	// those of them in which the user may list events too.
	Namespaces      []string `json:"namespaces"`
	EventNamespaces []string `json:"eventNamespaces,omitempty"`
	// Limit is the most pods to send, and the most warnings about other objects.
	Limit int `json:"limit"`
}

// MaxBytes returns the size of the largest answer. An agent leaves out pods to keep to it.
func (r *PodsRead) MaxBytes() int { return min(max(r.Limit, 1)*(16<<10), MaxRequest) }

// PodList is a placement's pods on one member, troubled ones first.
type PodList struct {
	Pods []Pod `json:"pods,omitempty"`
	// More counts the pods past the limit.
	More int `json:"more,omitempty"`
	// Warnings are about the placement's other objects, and what those own.
	Warnings []Warning `json:"warnings,omitempty"`
}

// Pod is how one pod stands.
type Pod struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	UID       string `json:"uid"`
	// Owner is the placed object that the pod belongs to.
	Owner   events.Key `json:"owner"`
	Node    string     `json:"node,omitempty"`
	Created time.Time  `json:"created"`
	// Status is one word, such as Running or CrashLoopBackOff.
	Status string `json:"status"`
	// Troubled is set if the pod is neither ready nor finished nor being deleted.
	Troubled bool `json:"troubled,omitempty"`
	// Message says how a container last failed, or why the pod cannot run.
	Message string `json:"message,omitempty"`
	// Ready counts the ready containers, of Total that keep running.
	Ready      int         `json:"ready"`
	Total      int         `json:"total"`
	Restarts   int32       `json:"restarts"`
	Containers []Container `json:"containers"`
	// Warnings are the latest few, newest first.
	Warnings []Warning `json:"warnings,omitempty"`
}

// Container is one container of a pod, or an init container.
type Container struct {
	Name     string `json:"name"`
	Running  bool   `json:"running,omitempty"`
	Restarts int32  `json:"restarts,omitempty"`
	// HasLog is set once it has run, and HasPrevious once it has failed or restarted.
	HasLog      bool `json:"hasLog,omitempty"`
	HasPrevious bool `json:"hasPrevious,omitempty"`
}

// Warning is a Kubernetes Event of the type Warning.
type Warning struct {
	Object  events.Key `json:"object"`
	Reason  string     `json:"reason"`
	Message string     `json:"message"`
	Count   int32      `json:"count"`
	Last    time.Time  `json:"last"`
}

// Cut keeps at most so many pods, and so many warnings about other objects.
func (l *PodList) Cut(most int) {
	kept := min(len(l.Pods), most)
	l.More += len(l.Pods) - kept
	l.Pods, l.Warnings = l.Pods[:kept], l.Warnings[:min(len(l.Warnings), most)]
}

// CompareTrouble puts troubled pods first, and then those that have warnings or have restarted.
func (p *Pod) CompareTrouble(other *Pod) int { return cmp.Compare(other.trouble(), p.trouble()) }

func (p *Pod) trouble() int {
	switch {
	case p.Troubled:
		return 2
	case p.Restarts > 0 || len(p.Warnings) > 0:
		return 1
	}
	return 0
}
