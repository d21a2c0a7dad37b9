package apply

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/wave"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// ignoredFields lists the fields that users' rules leave to the member, and
// those that a manifest asks one of the member's controllers to fill.
func ignoredFields(key events.Key, rules []placement.IgnoreRule, obj fields.Map) (paths []fields.Path) {
	for _, rule := range rules {
		if rule.Group != key.Group() || rule.Kind != key.Kind() ||
			rule.Namespace != "" && rule.Namespace != key.Namespace() || rule.Name != "" && rule.Name != key.Name() {
			continue
		}
		for _, pointer := range rule.Paths {
			if path, err := fields.ParsePath(pointer); err == nil { // The hub admits no other.
				paths = append(paths, path)
			}
		}
	}
	if key.GroupKind() == "ClusterRole.rbac.authorization.k8s.io" && obj["aggregationRule"] != nil {
		paths = append(paths, fields.Path{"rules"})
	}
	for _, path := range bundlePaths(key, obj) {
		if bundle, ok := path.In(obj).(string); ok && (injected(obj) || !isPEM(bundle)) {
			paths = append(paths, path)
		}
	}
	return paths
}

// bundlePaths lists the places where an object can hold a CA bundle.
func bundlePaths(key events.Key, obj fields.Map) (paths []fields.Path) {
	switch {
	case key.GroupKind() == kube.CRDKind:
		return []fields.Path{{"spec", "conversion", "webhook", "clientConfig", "caBundle"}}
	case wave.OfApply(key) == wave.ApplyAPIServices:
		return []fields.Path{{"spec", "caBundle"}}
	case wave.OfApply(key) == wave.ApplyWebhooks:
		webhooks, _ := obj["webhooks"].([]any)
		for i := range webhooks {
			paths = append(paths, fields.Path{"webhooks", fmt.Sprint(i), "clientConfig", "caBundle"})
		}
	}
	return paths
}

func injected(obj fields.Map) bool {
	return slices.ContainsFunc([]string{
		"cert-manager.io/inject-ca-from", "cert-manager.io/inject-ca-from-secret",
		"cert-manager.io/inject-apiserver-ca", "service.beta.openshift.io/inject-cabundle",
	}, func(key string) bool { return kube.Annotation(obj, key) != "" })
}

// isPEM tells a real bundle from a placeholder that waits for an injector.
func isPEM(bundle string) bool {
	text, _ := base64.StdEncoding.DecodeString(bundle)
	return strings.Contains(string(text), "-----BEGIN")
}
