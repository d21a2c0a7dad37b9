package api

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/api/placed"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
	bundled "github.com/pennant-fleet/pennant/services/source/contents"
	sourcefacts "github.com/pennant-fleet/pennant/services/source/facts"
)

// effect is something that writing an override, an envelope or a bundle does to another object on members.
type effect struct {
	verb string
	key  events.Key
}

// checkEffects refuses a write that does to some object what its user may not do directly.
func (s *Service) checkEffects(ctx context.Context, a admission.Attributes) error {
	updated, _ := a.GetObject().(*unstructured.Unstructured)
	old, _ := a.GetOldObject().(*unstructured.Unstructured)
	if updated == nil && old == nil {
		return nil
	}
	// The request has no name if it deletes a collection.
	key := events.NewKey(a.GetKind().Group, a.GetKind().Kind, a.GetNamespace(), cmp.Or(updated, old).GetName())
	if !state.IsOverride(key) && !isEnvelope(key) && !key.IsBundle() {
		return nil
	}
	ctx = request.WithUser(ctx, a.GetUserInfo())
	// A tenant's first write in a namespace, however small, has members apply all that it reaches with a tenant's rights.
	if old != nil && updated != nil && sameReach(old, updated) &&
		(key.Namespace() == "" || old.GetAnnotations()[pennant.AnnotationTenantWritten] == "true" || s.fleetWide(ctx)) {
		return nil
	}
	var kinds *bundled.Kinds
	var effects []effect
	s.backend.runner.Read(func(st *state.State) {
		kinds = bundled.KindsOf(st, bundled.Hub{Builtin: kubeapi.Builtin}, "", nil)
		// What a bundle is about to hold is checked as it is read.
		if content := sourcefacts.Of(st).Current(key); content != nil {
			for _, ref := range slices.DeleteFunc(slices.Clone(content.Objects), events.ManifestRef.IsBareNamespace) {
				effects = append(effects, effect{removalVerb(updated), ref.Key})
			}
		}
	})
	switch {
	case isEnvelope(key):
		effects = envelopeEffects(old, updated)
	case state.IsOverride(key):
		// Taking an override away changes its objects as much as adding it.
		effects = append(overrideEffects(old), overrideEffects(updated)...)
	}
	for _, e := range effects {
		resource, _ := kinds.Of(schema.ParseGroupKind(e.key.GroupKind()))
		needs := []query.Permission{{Verb: e.verb, Group: e.key.Group(), Resource: resource, Namespace: e.key.Namespace(), Name: e.key.Name()}}
		if state.IsOverride(key) && e.key.GroupKind() == state.NamespaceKind {
			needs = append(needs, query.FleetWide) // It reaches every object in the namespace.
		}
		if err := rpc.Authorize(ctx, s.config.Authorizer, needs...); err != nil {
			return admission.NewForbidden(a, fmt.Errorf("it would %s %s: %w", e.verb, e.key, err))
		}
	}
	return nil
}

func isEnvelope(key events.Key) bool {
	return key.Group() == placement.Group && key.Kind() == placement.ScopedKind(placement.KindResourceEnvelope, key.Namespace())
}

// sameReach reports whether a write changes nothing that members get. Labels decide which placements select an object.
func sameReach(old, updated *unstructured.Unstructured) bool {
	return reflect.DeepEqual(old.Object["spec"], updated.Object["spec"]) && reflect.DeepEqual(old.Object["data"], updated.Object["data"]) &&
		reflect.DeepEqual(old.GetLabels(), updated.GetLabels())
}

// removalVerb says what becomes of a bundle's present objects when it is written or, with nil, deleted.
func removalVerb(updated *unstructured.Unstructured) string {
	if updated == nil {
		return "delete"
	}
	return "patch"
}

func envelopeEffects(old, updated *unstructured.Unstructured) (effects []effect) {
	before, after := envelopeKeys(old), envelopeKeys(updated)
	for _, key := range after {
		effects = append(effects, effect{"patch", key})
		if !slices.Contains(before, key) {
			effects = append(effects, effect{"create", key})
		}
	}
	for _, key := range before {
		if !slices.Contains(after, key) {
			effects = append(effects, effect{"delete", key})
		}
	}
	return effects
}

func envelopeKeys(envelope *unstructured.Unstructured) (keys []events.Key) {
	if envelope == nil {
		return nil
	}
	manifests, _ := placed.Contents(envelope) // An envelope that cannot be read is refused as it is stored.
	for _, m := range manifests {
		keys = append(keys, m.Key)
	}
	return keys
}

func overrideEffects(override *unstructured.Unstructured) (effects []effect) {
	if override == nil {
		return nil
	}
	var typed struct {
		Spec struct {
			Policy           placement.OverridePolicy  `json:"policy"`
			Selectors        []placement.NamedResource `json:"resourceSelectors"`
			ClusterSelectors []placement.NamedResource `json:"clusterResourceSelectors"`
		} `json:"spec"`
	}
	text, _ := override.MarshalJSON()    // It came from JSON,
	_ = utiljson.Unmarshal(text, &typed) // and its schema has been checked.
	verbs := map[string]bool{}
	for _, rule := range typed.Spec.Policy.OverrideRules {
		if rule.OverrideType == placement.OverrideDelete {
			verbs["delete"] = true
		} else {
			verbs["patch"] = true
		}
	}
	for _, target := range slices.Concat(typed.Spec.Selectors, typed.Spec.ClusterSelectors) {
		for _, verb := range state.SortedKeys(verbs) {
			effects = append(effects, effect{verb, events.NewKey(target.Group, target.Kind, override.GetNamespace(), target.Name)})
		}
	}
	return effects
}
