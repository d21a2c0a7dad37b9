// Package room counts how many pods of one shape fit on a cluster's nodes.
package room

import (
	"cmp"
	"maps"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/pennant-fleet/pennant/events"
)

// Pod is what a pod asks of a node.
type Pod struct {
	requests    []request
	affinity    nodeaffinity.RequiredNodeAffinity
	tolerations []corev1.Toleration
}

type request struct {
	name   string
	amount int64
}

// PodOf reads a pod's spec as it is written, without a server's defaults. It may change the spec.
func PodOf(spec *corev1.PodSpec) *Pod {
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			// Kubernetes takes a limit as the request where there is none.
			if resources := &containers[i].Resources; len(resources.Limits) > 0 {
				requests := maps.Clone(resources.Limits)
				maps.Copy(requests, resources.Requests)
				resources.Requests = requests
			}
		}
	}
	whole := &corev1.Pod{Spec: *spec}
	pod := &Pod{requests: []request{{string(corev1.ResourcePods), 1}}, affinity: nodeaffinity.GetRequiredNodeAffinity(whole), tolerations: spec.Tolerations}
	for name, quantity := range resourcehelper.PodRequests(whole, resourcehelper.PodResourcesOptions{}) {
		if amount := amountOf(string(name), quantity); amount > 0 {
			pod.requests = append(pod.requests, request{string(name), amount})
		}
	}
	return pod
}

// amountOf converts a quantity to the units of events.FreeNodes.
func amountOf(name string, quantity resource.Quantity) int64 {
	if name == string(corev1.ResourceCPU) {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

func (p *Pod) mayRunOn(group *events.NodeGroup) bool {
	if group == nil {
		return true
	}
	for _, taint := range group.Taints {
		taint := &corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)}
		if !slices.ContainsFunc(p.tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, taint, false) }) {
			return false
		}
	}
	matches, _ := p.affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: group.Labels}}) // An invalid term matches no node.
	return matches
}

// Cluster is the free room of a cluster. Its methods never change it.
type Cluster []nodes

// nodes are alike. group is nil if nothing is known of their labels and taints.
type nodes struct {
	group *events.NodeGroup
	count int64
	free  map[string]int64
}

// Of returns the room that an agent has reported. Where it has reported only
// sums, they count as one node that takes any pod.
func Of(facts *events.Facts) (c Cluster) {
	for i := range facts.Nodes {
		for _, free := range facts.Nodes[i].Free {
			c = append(c, nodes{&facts.Nodes[i], int64(free.Nodes), free.Resources})
		}
	}
	if len(facts.Nodes) > 0 {
		return c
	}
	sums := make(map[string]int64, len(facts.Available))
	for name, quantity := range facts.Available {
		sums[name] = amountOf(name, quantity)
	}
	return Cluster{{count: 1, free: sums}}
}

// each returns how many of a pod fit on each of the nodes.
func (n nodes) each(pod *Pod) int64 {
	fit := int64(math.MaxInt32)
	for _, r := range pod.requests {
		fit = min(fit, n.free[r.name]/r.amount)
	}
	if fit <= 0 || !pod.mayRunOn(n.group) {
		return 0
	}
	return fit
}

// Fits returns how many of a pod fit.
func (c Cluster) Fits(pod *Pod) int32 {
	var fit int64
	for _, n := range c {
		fit = min(fit+n.each(pod)*min(n.count, math.MaxInt32), math.MaxInt32)
	}
	return int32(fit)
}

// Without returns the room that is left once some more pods run. As Kubernetes
// spreads them, each kind of node gets its part, and the roomiest get what is over.
func (c Cluster) Without(pod *Pod, pods int32) (left Cluster) {
	room := int64(c.Fits(pod))
	owed := min(int64(pods), room)
	if owed <= 0 {
		return c
	}
	byRoom := slices.Clone(c)
	slices.SortStableFunc(byRoom, func(a, b nodes) int { return cmp.Compare(b.each(pod), a.each(pod)) })
	for _, n := range byRoom {
		var taken int64
		if fit := min(n.each(pod)*n.count, room); fit > 0 {
			taken = (owed*fit + room - 1) / room
			owed, room = owed-taken, room-fit
		}
		if taken == 0 {
			left = append(left, n)
			continue
		}
		each, fuller := taken/n.count, taken%n.count
		left = append(left, n.running(pod, each, n.count-fuller))
		if fuller > 0 {
			left = append(left, n.running(pod, each+1, fuller))
		}
	}
	return left
}

// running returns some of the nodes, with more pods on each.
func (n nodes) running(pod *Pod, pods, count int64) nodes {
	n.count, n.free = count, maps.Clone(n.free)
	for _, r := range pod.requests {
		n.free[r.name] -= pods * r.amount
	}
	return n
}
