package drift

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/drift/facts"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// patchesPerRule is the schema's limit.
const patchesPerRule = 20

// Override is either kind of override, as an object to apply.
type Override struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		placement.OverrideSpec `json:",inline"`
		// One of these is set.
		ClusterResourceSelectors []placement.NamedResource `json:"clusterResourceSelectors,omitempty"`
		ResourceSelectors        []placement.NamedResource `json:"resourceSelectors,omitempty"`
	} `json:"spec"`
}

// Overrides gives, for each episode, an override that keeps the member's
// values on that cluster. It holds only the new rules: one that exists is extended with them.
var Overrides = query.NewQuery(query.Query[Choice, []Override]{
	Name: "drift-overrides",
	Needs: func(choice Choice) []query.Permission {
		return []query.Permission{query.OnPlacement("get", choice.Placement)}
	},
	Answer: func(s *state.State, choice Choice, _ time.Time) (overrides []Override, _ error) {
		chosen, _, err := choice.find(s)
		for _, e := range chosen {
			override, err := overrideFor(s, e)
			if err != nil {
				return nil, fmt.Errorf("the drift of %s on %s cannot be accepted: %w", e.Object.Key, e.Cluster, err)
			}
			overrides = append(overrides, override)
		}
		return overrides, err
	},
})

// Extend puts the rules of the stored override before o's own, unless it ends with those already.
func (o *Override) Extend(stored *Override) {
	o.ObjectMeta = stored.ObjectMeta
	have, add := stored.Spec.Policy.OverrideRules, o.Spec.Policy.OverrideRules
	if len(have) >= len(add) && sameJSON(have[len(have)-len(add):], add) {
		add = nil
	}
	o.Spec.Policy.OverrideRules = slices.Concat(have, add)
}

func sameJSON(a, b any) bool {
	first, err := json.Marshal(a)
	second, err2 := json.Marshal(b)
	return err == nil && err2 == nil && bytes.Equal(first, second)
}

func overrideFor(s *state.State, e facts.Episode) (o Override, err error) {
	key := e.Object.Key
	manifest := s.ReleasedManifest(e.Placement, e.Cluster, key)
	switch {
	case manifest == nil:
		return o, errors.New("the object is no longer placed there")
	case e.AcceptedBy != "":
		return o, errors.New("it has been accepted already, by " + e.AcceptedBy)
	case key.GroupKind() == "Namespace":
		return o, errors.New("an override of a Namespace would change every object in it; list the fields under applyStrategy.ignoreRules")
	}
	rules, err := rulesFor(e, manifest)
	if err != nil {
		return o, err
	}
	o.APIVersion, o.Kind = placement.Group+"/"+placement.Version, placement.KindResourceOverride
	// Overrides apply in the order of their names, and this one must have the last word.
	o.Namespace, o.Name = key.Namespace(), "zz-drift-"+string(events.Sum(fmt.Appendf(nil, "%s %s %s", e.Placement, e.Cluster, key)))[:12]
	o.Annotations = map[string]string{"pennant.dev/accepted-drift": fmt.Sprintf("%s on %s", key, e.Cluster)}
	o.Spec.Policy = &placement.OverridePolicy{OverrideRules: rules}
	o.Spec.Placement = &placement.PlacementRef{Name: e.Placement.Name(), Scope: placement.ClusterScoped}
	if e.Placement.Namespace() != "" {
		o.Spec.Placement.Scope = placement.NamespaceScoped
	}
	selectors := []placement.NamedResource{{Group: key.Group(), Version: manifest.Version, Kind: key.Kind(), Name: key.Name()}}
	if key.Namespace() == "" {
		o.Kind, o.Spec.ClusterResourceSelectors = placement.KindClusterResourceOverride, selectors
	} else {
		o.Spec.ResourceSelectors = selectors
	}
	return o, nil
}

func rulesFor(e facts.Episode, manifest *events.Manifest) (rules []placement.OverrideRule, err error) {
	selector := &placement.ClusterSelector{ClusterSelectorTerms: []placement.ClusterSelectorTerm{
		{LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{cluster.NameLabel: e.Cluster}}},
	}}
	if len(e.Object.Fields) == 1 && e.Object.Fields[0].Path == "/" {
		return []placement.OverrideRule{{ClusterSelector: selector, OverrideType: placement.OverrideDelete}}, nil
	}
	var object fields.Map
	if err := json.Unmarshal(manifest.Body, &object); err != nil {
		return nil, err
	}
	var patches []placement.JSONPatch
	for _, field := range e.Object.Fields {
		more, err := patchesFor(object, field)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", field.Path, err)
		}
		patches = append(patches, more...)
	}
	if len(patches) == 0 {
		return nil, errors.New("the manifest has these values already")
	}
	for some := range slices.Chunk(patches, patchesPerRule) {
		rules = append(rules, placement.OverrideRule{ClusterSelector: selector, OverrideType: placement.OverrideJSONPatch, JSONPatchOverrides: some})
	}
	return rules, nil
}

// patchesFor gives object the member's value of a field. It adds to object the maps that its patches add.
func patchesFor(object fields.Map, field events.FieldDiff) (patches []placement.JSONPatch, err error) {
	path, err := fields.ParsePath(field.Path)
	var value any
	switch {
	case err != nil:
		return nil, err
	case field.Member == "" && path.In(object) == nil:
		return nil, nil
	case field.Member == "":
		return []placement.JSONPatch{{Op: placement.PatchRemove, Path: field.Path}}, nil
	case json.Unmarshal(field.Value, &value) != nil:
		return nil, errors.New("the member does not send a value that is secret or long; write the override by hand")
	case bytes.Contains(field.Value, []byte("${MEMBER-CLUSTER-")) || bytes.Contains(field.Value, []byte(events.SealedMarker)):
		return nil, errors.New("an override would take part of the member's value for a variable")
	case reflect.DeepEqual(path.In(object), value):
		return nil, nil
	case path.In(object) != nil:
		return []placement.JSONPatch{{Op: placement.PatchReplace, Path: field.Path, Value: field.Value}}, nil
	}
	for depth := 1; depth <= len(path); depth++ {
		if path[:depth].In(object) != nil {
			continue
		}
		parent, isMap := path[:depth-1].In(object).(fields.Map)
		if _, err := strconv.Atoi(path[depth-1]); !isMap || err == nil && len(parent) == 0 {
			return nil, errors.New("it is in a list element that the manifest does not have")
		}
		patch := placement.JSONPatch{Op: placement.PatchAdd, Path: path[:depth].String(), Value: field.Value}
		if depth < len(path) {
			parent[path[depth-1]], patch.Value = fields.Map{}, json.RawMessage("{}")
		}
		patches = append(patches, patch)
	}
	return patches, nil
}
