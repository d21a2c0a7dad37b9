package agent

import (
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/pennant-fleet/pennant/events"
)

// webhookConfiguration is the part that the mutating and validating kinds share.
type webhookConfiguration struct {
	Webhooks []struct {
		FailurePolicy string
		ClientConfig  struct {
			Service struct{ Namespace, Name string }
		}
		Rules []struct{ Resources []string }
	}
}

// awaitBackend holds back a new webhook that would refuse the pods of its own
// backend for as long as that backend has none.
func (t *task) awaitBackend(d *desired) *result {
	var configuration webhookConfiguration
	if applyWave(t.key) != applyWebhooks || json.Unmarshal(d.manifest.Body, &configuration) != nil {
		return nil
	}
	for _, webhook := range configuration.Webhooks {
		blocks := slices.ContainsFunc(webhook.Rules, func(rule struct{ Resources []string }) bool {
			return slices.ContainsFunc(rule.Resources, startsBackends)
		})
		if !blocks || webhook.FailurePolicy == "Ignore" {
			continue
		}
		service := events.NewKey("", "Service", webhook.ClientConfig.Service.Namespace, webhook.ClientConfig.Service.Name)
		if backend := t.startingBackend(d.placement, service); backend != "" {
			return &result{
				state: starting, reason: reasonStarting, retry: time.Second,
				message: "it is applied once its backend " + string(backend) + " is available, as it would refuse that backend's pods",
			}
		}
	}
	return nil
}

// startsBackends reports whether the resource is written on the way to a running
// backend: by Kubernetes, or by the agent as it stores its state.
func startsBackends(resource string) bool {
	return slices.Contains([]string{
		"*", "*/*", "pods", "pods/*", "replicasets", "controllerrevisions", "endpoints", "endpointslices", "secrets",
	}, resource)
}

// startingBackend names a workload of the placement that the Service selects and that is not available.
func (a *Agent) startingBackend(id events.PlacementID, service events.Key) (backend events.Key) {
	a.mu.Lock()
	defer a.mu.Unlock()
	var selecting struct {
		Spec struct{ Selector labels.Set }
	}
	if !a.decodeClaim(id, service, &selecting) || len(selecting.Spec.Selector) == 0 {
		return ""
	}
	for key, r := range a.placements[id].results {
		var workload struct {
			Spec struct {
				Template struct{ Metadata struct{ Labels labels.Set } }
			}
		}
		if r.state >= starting && key.Group() == "apps" && key.Namespace() == service.Namespace() && a.decodeClaim(id, key, &workload) &&
			selecting.Spec.Selector.AsSelector().Matches(workload.Spec.Template.Metadata.Labels) {
			backend = max(backend, key)
		}
	}
	return backend
}

func (a *Agent) decodeClaim(id events.PlacementID, key events.Key, into any) bool {
	o := a.objects[key]
	if o == nil {
		return false
	}
	c, ok := o.claims.of(id)
	return ok && json.Unmarshal(c.manifest.Body, into) == nil
}
