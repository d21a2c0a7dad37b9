// Package room counts how many pods of one shape fit on a cluster's nodes.
package room

import (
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
		if amount := AmountOf(string(name), quantity); amount > 0 {
			pod.requests = append(pod.requests, request{string(name), amount})
		}
	}
	return pod
}

// AmountOf converts a quantity to the units of events.FreeNodes.
func AmountOf(name string, quantity resource.Quantity) int64 {
	if name == string(corev1.ResourceCPU) {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

func (p *Pod) mayRunOn(group *events.NodeGroup) bool {
	for _, taint := range group.Taints {
		taint := &corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)}
		if !slices.ContainsFunc(p.tolerations, func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, taint, false) }) {
			return false
		}
	}
	matches, _ := p.affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: group.Labels}}) // An invalid term matches no node.
	return matches
}

// Cluster is the free room of a cluster.
type Cluster struct {
	// resources names the columns of each free.
	resources []string
	nodes     []nodes
}

// nodes are alike. group is nil if nothing is known of their labels and taints.
type nodes struct {
	group *events.NodeGroup
	count int64
	free  []int64
}

// Of returns the room that an agent has reported. Where it has reported only
// sums, they count as one node that takes any pod.
func Of(facts *events.Facts) *Cluster {
	c := new(Cluster)
	for i := range facts.Nodes {
		for _, free := range facts.Nodes[i].Free {
			c.add(&facts.Nodes[i], free)
		}
	}
	if len(facts.Nodes) == 0 {
		sums := make(map[string]int64, len(facts.Available))
		for name, quantity := range facts.Available {
			sums[name] = AmountOf(name, quantity)
		}
		c.add(nil, events.FreeNodes{Nodes: 1, Resources: sums})
	}
	return c
}

func (c *Cluster) add(group *events.NodeGroup, free events.FreeNodes) {
	for name := range free.Resources {
		if !slices.Contains(c.resources, name) {
			c.resources = append(c.resources, name)
		}
	}
	n := nodes{group: group, count: int64(free.Nodes), free: make([]int64, len(c.resources))}
	for i, name := range c.resources {
		n.free[i] = free.Resources[name]
	}
	c.nodes = append(c.nodes, n)
}

// Clone returns a copy from which pods can be taken without changing c.
func (c *Cluster) Clone() *Cluster {
	clone := &Cluster{resources: c.resources, nodes: slices.Clone(c.nodes)}
	for i := range clone.nodes {
		clone.nodes[i].free = slices.Clone(clone.nodes[i].free)
	}
	return clone
}

// fit returns how many of a pod fit on one of each of c.nodes, and on all together.
func (c *Cluster) fit(pod *Pod) (each []int64, all int64) {
	each = make([]int64, len(c.nodes))
	var group *events.NodeGroup
	admitted := true
	for i, n := range c.nodes {
		if n.group != group {
			group, admitted = n.group, pod.mayRunOn(n.group)
		}
		if admitted {
			each[i] = math.MaxInt32
		}
	}
	for _, r := range pod.requests {
		column := slices.Index(c.resources, r.name)
		for i, n := range c.nodes {
			if column < 0 || column >= len(n.free) {
				each[i] = 0
			} else {
				each[i] = max(0, min(each[i], n.free[column]/r.amount))
			}
		}
	}
	for i, n := range c.nodes {
		all = min(all+each[i]*n.count, math.MaxInt32)
	}
	return each, all
}

// Fits returns how many of a pod fit.
func (c *Cluster) Fits(pod *Pod) int32 {
	_, all := c.fit(pod)
	return int32(all)
}

// Take uses up the room of some more pods. It spreads them over the nodes, as Kubernetes does.
func (c *Cluster) Take(pod *Pod, pods int32) {
	each, room := c.fit(pod)
	owed := min(int64(pods), room)
	for i := range each {
		n := &c.nodes[i]
		fit := min(each[i]*n.count, room)
		if owed <= 0 || fit == 0 {
			continue
		}
		taken := (owed*fit + room - 1) / room
		owed, room = owed-taken, room-fit
		c.run(n.free, pod, taken/n.count)
		if fuller := taken % n.count; fuller > 0 {
			n.count -= fuller
			more := nodes{group: n.group, count: fuller, free: slices.Clone(n.free)}
			c.run(more.free, pod, 1)
			c.nodes = append(c.nodes, more)
		}
	}
}

func (c *Cluster) run(free []int64, pod *Pod, pods int64) {
	for _, r := range pod.requests {
		free[slices.Index(c.resources, r.name)] -= pods * r.amount
	}
}
