package properties

import (
	"encoding/json"
	"unique"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

// usage sums the container requests of scheduled, unfinished pods on each node.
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

type pod struct {
	Spec struct {
		NodeName   string `json:"nodeName"`
		Containers []struct {
			Resources struct {
				Requests quantities `json:"requests"`
			} `json:"resources"`
		} `json:"containers"`
	} `json:"spec"`
	Status struct {
		Phase string `json:"phase"`
	} `json:"status"`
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
	for _, container := range p.Spec.Containers {
		add(sums, container.Resources.Requests)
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
