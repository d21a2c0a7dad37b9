package apply

import (
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/agent/wave"
)

// webhookConfiguration is the part that the mutating and validating kinds share.
type webhookConfiguration struct {
	Webhooks []struct {
		FailurePolicy string
		ClientConfig  struct {
			Service struct{ Namespace, Name string }
		}
		Rules []webhookRule
	}
}

type webhookRule struct{ APIGroups, Resources []string }

// awaitBackend holds back a new webhook that would refuse the pods of its own
// backend for as long as that backend has none.
func (w *Writer) awaitBackend(d *Desired) *result.Result {
	var configuration webhookConfiguration
	if wave.OfApply(w.Turn.Key) != wave.ApplyWebhooks || json.Unmarshal(d.Manifest.Body, &configuration) != nil {
		return nil
	}
	for _, webhook := range configuration.Webhooks {
		if !slices.ContainsFunc(webhook.Rules, webhookRule.blocksBackends) || webhook.FailurePolicy == "Ignore" {
			continue
		}
		service := events.NewKey("", "Service", webhook.ClientConfig.Service.Namespace, webhook.ClientConfig.Service.Name)
		if backend := w.startingBackend(d.Placement, service); backend != "" {
			return &result.Result{
				State: result.Starting, Reason: result.ReasonStarting, Retry: time.Second,
				Message: "it is applied once its backend " + string(backend) + " is available, as it would refuse that backend's pods",
			}
		}
	}
	return nil
}

// onTheWay lists, by API group, what is written on the way to a running backend:
// by Kubernetes, or by the agent as it stores its state.
var onTheWay = map[string][]string{
	"":                 {"pods", "pods/*", "endpoints", "secrets"},
	"apps":             {"replicasets", "controllerrevisions"},
	"discovery.k8s.io": {"endpointslices"},
}

// blocksBackends reports whether the rule covers any of those. A wildcard within an operator's own group does not.
func (r webhookRule) blocksBackends() bool {
	for group, resources := range onTheWay {
		covers := func(resource string) bool {
			return resource == "*" || resource == "*/*" || slices.Contains(resources, resource)
		}
		if (slices.Contains(r.APIGroups, "*") || slices.Contains(r.APIGroups, group)) && slices.ContainsFunc(r.Resources, covers) {
			return true
		}
	}
	return false
}

// startingBackend names a workload of the placement that the Service selects and that is not available.
func (w *Writer) startingBackend(id events.PlacementID, service events.Key) (backend events.Key) {
	var selecting struct {
		Spec struct{ Selector labels.Set }
	}
	if !w.decodeClaim(id, service, &selecting) || len(selecting.Spec.Selector) == 0 {
		return ""
	}
	for _, key := range w.Inventory.Unavailable(id) {
		var workload struct {
			Spec struct {
				Template struct{ Metadata struct{ Labels labels.Set } }
			}
		}
		if key.Group() == "apps" && key.Namespace() == service.Namespace() && w.decodeClaim(id, key, &workload) &&
			selecting.Spec.Selector.AsSelector().Matches(workload.Spec.Template.Metadata.Labels) {
			backend = max(backend, key)
		}
	}
	return backend
}

func (w *Writer) decodeClaim(id events.PlacementID, key events.Key, into any) bool {
	m := w.Inventory.Manifest(id, key)
	return m != nil && json.Unmarshal(m.Body, into) == nil
}
