package apply

import (
	"context"
	"encoding/base64"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// Desired is a claim with its manifest decoded and its resource found.
type Desired struct {
	inventory.Claim
	Resource kube.Resource
	Object   fields.Map
	// Ignored holds the fields that are left to the member.
	Ignored []fields.Path
	// Scaled is set if an autoscaler targets the object.
	Scaled bool
}

// Strategy returns the placement's apply strategy.
func (d *Desired) Strategy() placement.ApplyStrategy { return d.Settings.Apply }

// Full reports whether fields that the manifest lacks count as differences.
func (d *Desired) Full() bool { return d.Strategy().ComparisonOption == placement.FullComparison }

// Forces reports whether an apply takes fields away from other managers.
func (d *Desired) Forces() bool {
	s := d.Strategy()
	return s.Type != placement.ServerSideApply || s.ServerSideApplyConfig != nil && s.ServerSideApplyConfig.Force
}

// Comparison says which fields to compare with the manifest.
func (d *Desired) Comparison(full bool) fields.Comparison {
	return fields.Comparison{Manifest: d.Object, Full: full, Ignored: d.Ignored}
}

// Desire checks a claim's manifest and finds its resource.
func (w *Writer) Desire(ctx context.Context, c inventory.Claim) (*Desired, error) {
	if err := Outside(w.Namespace, w.Turn.Key); err != nil {
		return nil, err
	}
	obj, err := Decode(c.Manifest)
	if err != nil {
		return nil, err
	}
	d := &Desired{Claim: c, Object: obj, Ignored: ignoredFields(w.Turn.Key, c.Settings.Apply.IgnoreRules, obj)}
	d.Resource, err = w.Catalog.Find(ctx, w.Turn.Key, c.Manifest.Version)
	if err != nil {
		return nil, err
	}
	if err := Addressable(d.Resource, w.Turn.Key); err != nil {
		return nil, err
	}
	d.Scaled, err = w.autoscaled(ctx, obj)
	if d.Scaled {
		d.Ignored = append(d.Ignored, replicasPath)
	}
	return d, err
}

// Outside fails if a key is the agent's own namespace, or is in it.
func Outside(namespace string, key events.Key) error {
	if key.Namespace() == namespace || key == kube.Namespaces.Key("", namespace) {
		return result.Refuse(result.ReasonApplyFailed, "namespace "+namespace+" is the agent's own, and no placement may use it")
	}
	return nil
}

// Addressable fails if a key cannot name an object of the resource.
func Addressable(r kube.Resource, key events.Key) error {
	switch {
	case key.Name() == "" || len(rest.IsValidPathSegmentName(key.Name())) > 0 || len(rest.IsValidPathSegmentName(key.Namespace())) > 0:
		return result.Refuse(result.ReasonUndecodable, "its name is missing or not valid")
	case r.Namespaced && key.Namespace() == "":
		return result.Refuse(result.ReasonUndecodable, "it needs a namespace")
	case !r.Namespaced && key.Namespace() != "":
		return result.Refuse(result.ReasonUndecodable, "its kind is cluster-scoped on the member, but it has a namespace")
	}
	return nil
}

// Decode returns a fresh copy of a manifest's object.
func Decode(m *events.Manifest) (fields.Map, error) {
	var obj unstructured.Unstructured
	if utiljson.Unmarshal(m.Body, &obj.Object) != nil { // The error could quote a secret value.
		return nil, result.Refuse(result.ReasonUndecodable, "its manifest is not a JSON object")
	}
	kind := obj.GroupVersionKind()
	if key := events.NewKey(kind.Group, kind.Kind, obj.GetNamespace(), obj.GetName()); key != m.Key {
		return nil, result.Refuse(result.ReasonUndecodable, fmt.Sprintf("its manifest is that of %s", key))
	}
	// The server would move these values too, but could then never remove one that is dropped.
	if plain, ok := obj.Object["stringData"].(fields.Map); ok && m.Key.GroupKind() == kube.SecretKind {
		delete(obj.Object, "stringData")
		for key, value := range plain {
			text, ok := value.(string)
			if !ok {
				return nil, result.Refuse(result.ReasonUndecodable, fmt.Sprintf("stringData[%s] is not a string", key))
			}
			Set(obj.Object, base64.StdEncoding.EncodeToString([]byte(text)), "data", key)
		}
	}
	return obj.Object, nil
}

// Set sets a field, making the maps above it.
func Set(obj fields.Map, value any, path ...string) {
	for _, key := range path[:len(path)-1] {
		if _, ok := obj[key].(fields.Map); !ok {
			obj[key] = fields.Map{}
		}
		obj = obj[key].(fields.Map)
	}
	obj[path[len(path)-1]] = value
}
