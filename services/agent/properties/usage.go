package properties

import (
	"encoding/json"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	podresource "k8s.io/component-helpers/resource"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

// usage sums the requests of scheduled, unfinished pods on each node, as Kubernetes' scheduler counts them.
type usage struct {
	pods   map[events.Key]share
	byNode map[unique.Handle[string]]quantities
}

// share is what one pod takes of its node.
type share struct {
	node     unique.Handle[string]
	requests []request
}

type request struct {
	name     unique.Handle[string]
	quantity resource.Quantity
}

// pod has only the fields that count, since every change to every pod is decoded.
type pod struct {
	Spec struct {
		NodeName       string                       `json:"nodeName"`
		InitContainers []container                  `json:"initContainers"`
		Containers     []container                  `json:"containers"`
		Overhead       corev1.ResourceList          `json:"overhead"`
		Resources      *corev1.ResourceRequirements `json:"resources"`
	} `json:"spec"`
	Status struct {
		Phase string `json:"phase"`
	} `json:"status"`
}

type container struct {
	Resources     corev1.ResourceRequirements    `json:"resources"`
	RestartPolicy *corev1.ContainerRestartPolicy `json:"restartPolicy"`
}

func (p *pod) requests() corev1.ResourceList {
	whole := func(containers []container) (list []corev1.Container) {
		for _, c := range containers {
			list = append(list, corev1.Container{Resources: c.Resources, RestartPolicy: c.RestartPolicy})
		}
		return list
	}
	return podresource.PodRequests(&corev1.Pod{Spec: corev1.PodSpec{
		InitContainers: whole(p.Spec.InitContainers), Containers: whole(p.Spec.Containers), Overhead: p.Spec.Overhead, Resources: p.Spec.Resources,
	}}, podresource.PodResourcesOptions{})
}

func newUsage() usage {
	return usage{pods: map[events.Key]share{}, byNode: map[unique.Handle[string]]quantities{}}
}

func (u usage) set(item kube.Item) {
	u.drop(item.Key)
	var p pod
	if item.Gone || json.Unmarshal(item.JSON, &p) != nil ||
		p.Spec.NodeName == "" || p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" {
		return
	}
	sums := quantities{"pods": *resource.NewQuantity(1, resource.DecimalSI)}
	for name, quantity := range p.requests() {
		sums[string(name)] = quantity
	}
	node := unique.Make(p.Spec.NodeName)
	if u.byNode[node] == nil {
		u.byNode[node] = quantities{}
	}
	add(u.byNode[node], sums)
	requests := make([]request, 0, len(sums))
	for name, quantity := range sums {
		requests = append(requests, request{unique.Make(name), quantity})
	}
	u.pods[item.Key] = share{node, requests}
}

func (u usage) drop(key events.Key) {
	taken := u.pods[key]
	sums := u.byNode[taken.node]
	for _, r := range taken.requests {
		sum := sums[r.name.Value()]
		sum.Sub(r.quantity)
		sums[r.name.Value()] = sum
	}
	if left := sums["pods"]; left.IsZero() {
		delete(u.byNode, taken.node)
	}
	delete(u.pods, key)
}

func (u usage) keep(keys map[events.Key]bool) {
	for key := range u.pods {
		if !keys[key] {
			u.drop(key)
		}
	}
}
