package properties

import (
	"encoding/json"
	"unique"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

// usage sums the container requests of scheduled, unfinished pods.
type usage struct {
	pods  map[events.Key][]request
	total quantities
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

func newUsage() usage { return usage{pods: map[events.Key][]request{}, total: quantities{}} }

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
	add(u.total, sums)
	requests := make([]request, 0, len(sums))
	for name, quantity := range sums {
		requests = append(requests, request{unique.Make(name), quantity})
	}
	u.pods[item.Key] = requests
}

func (u usage) drop(key events.Key) {
	for _, r := range u.pods[key] {
		sum := u.total[r.name.Value()]
		sum.Sub(r.quantity)
		u.total[r.name.Value()] = sum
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
