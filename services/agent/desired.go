package agent

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

const (
	// managedLabel selects the objects to watch. It never justifies a deletion.
	managedLabel = "pennant.dev/managed"
	// digestAnnotation names the manifest that an object was last given.
	digestAnnotation = "pennant.dev/manifest"
	// tokenAnnotation holds the token under which an object was created.
	tokenAnnotation = "pennant.dev/created"
	// recreateAnnotation, set to "true" in a manifest, allows replacing the object to change an immutable field.
	recreateAnnotation = "pennant.dev/recreate"
)

func labelled(live *kube.Object) bool {
	return fields.Path{"metadata", "labels", managedLabel}.In(live.Object) == "true"
}

func annotation(obj fields.Map, key string) string {
	value, _ := fields.Path{"metadata", "annotations", key}.In(obj).(string)
	return value
}

// desired is a claim made ready for use.
type desired struct {
	claim
	resource kube.Resource
	object   fields.Map
	// ignored holds the fields that are left to the member.
	ignored []fields.Path
	// scaled is set if an autoscaler targets the object.
	scaled bool
}

func (d *desired) strategy() placement.ApplyStrategy { return d.settings.Apply }

func (d *desired) full() bool { return d.strategy().ComparisonOption == placement.FullComparison }

func (d *desired) forces() bool {
	s := d.strategy()
	return s.Type != placement.ServerSideApply || s.ServerSideApplyConfig != nil && s.ServerSideApplyConfig.Force
}

func (d *desired) comparison(full bool) fields.Comparison {
	return fields.Comparison{Manifest: d.object, Full: full, Ignored: d.ignored}
}

// desire checks a claim's manifest and finds its resource.
func (t *task) desire(ctx context.Context, c claim) (*desired, error) {
	if t.key.Namespace() == t.namespace || t.key == kube.Namespaces.Key("", t.namespace) {
		return nil, refusal{reasonApplyFailed, "namespace " + t.namespace + " is the agent's own, and no placement may use it"}
	}
	obj, err := decode(c.manifest)
	if err != nil {
		return nil, err
	}
	d := &desired{claim: c, object: obj, ignored: ignoredFields(t.key, c.settings.Apply.IgnoreRules, obj)}
	if d.resource, err = t.catalog.Find(ctx, t.key, c.manifest.Version); err != nil {
		return nil, err
	}
	if err := addressable(d.resource, t.key); err != nil {
		return nil, err
	}
	if d.scaled, err = t.autoscaled(ctx, obj); d.scaled {
		d.ignored = append(d.ignored, replicasPath)
	}
	return d, err
}

// addressable fails if a key cannot name an object of the resource.
func addressable(r kube.Resource, key events.Key) error {
	switch {
	case key.Name() == "" || len(rest.IsValidPathSegmentName(key.Name())) > 0 || len(rest.IsValidPathSegmentName(key.Namespace())) > 0:
		return refusal{reasonUndecodable, "its name is missing or not valid"}
	case r.Namespaced && key.Namespace() == "":
		return refusal{reasonUndecodable, "it needs a namespace"}
	case !r.Namespaced && key.Namespace() != "":
		return refusal{reasonUndecodable, "its kind is cluster-scoped on the member, but it has a namespace"}
	}
	return nil
}

// decode returns a fresh copy of a manifest's object.
func decode(m *events.Manifest) (fields.Map, error) {
	var obj unstructured.Unstructured
	if utiljson.Unmarshal(m.Body, &obj.Object) != nil { // The error could quote a secret value.
		return nil, refusal{reasonUndecodable, "its manifest is not a JSON object"}
	}
	kind := obj.GroupVersionKind()
	if key := events.NewKey(kind.Group, kind.Kind, obj.GetNamespace(), obj.GetName()); key != m.Key {
		return nil, refusal{reasonUndecodable, fmt.Sprintf("its manifest is that of %s", key)}
	}
	// The server would move these values too, but could then never remove one that is dropped.
	if plain, ok := obj.Object["stringData"].(fields.Map); ok && m.Key.GroupKind() == secretKind {
		delete(obj.Object, "stringData")
		for key, value := range plain {
			text, ok := value.(string)
			if !ok {
				return nil, refusal{reasonUndecodable, fmt.Sprintf("stringData[%s] is not a string", key)}
			}
			set(obj.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", key)
		}
	}
	return obj.Object, nil
}

// set sets a field, making the maps above it.
func set(obj fields.Map, value any, path ...string) {
	for _, key := range path[:len(path)-1] {
		if _, ok := obj[key].(fields.Map); !ok {
			obj[key] = fields.Map{}
		}
		obj = obj[key].(fields.Map)
	}
	obj[path[len(path)-1]] = value
}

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
	case key.GroupKind() == crdKind:
		return []fields.Path{{"spec", "conversion", "webhook", "clientConfig", "caBundle"}}
	case applyWave(key) == applyAPIServices:
		return []fields.Path{{"spec", "caBundle"}}
	case applyWave(key) == applyWebhooks:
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
	}, func(key string) bool { return annotation(obj, key) != "" })
}

// isPEM tells a real bundle from a placeholder that waits for an injector.
func isPEM(bundle string) bool {
	text, _ := base64.StdEncoding.DecodeString(bundle)
	return strings.Contains(string(text), "-----BEGIN")
}
