package facts

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/utils/lru"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// workload is the part of a manifest that says which pods it runs. Custom
// kinds that embed a pod template, such as Argo's Rollout, have the same shape.
type workload struct {
	Spec struct {
		Replicas *json.Number    `json:"replicas"`
		Template json.RawMessage `json:"template"`
		// Containers is set in a bare Pod.
		Containers     json.RawMessage `json:"containers"`
		UpdateStrategy struct {
			Type          string `json:"type"`
			RollingUpdate struct {
				Partition json.RawMessage `json:"partition"`
			} `json:"rollingUpdate"`
		} `json:"updateStrategy"`
		Paused bool `json:"paused"`
	} `json:"spec"`
}

// podVerdicts remembers changesPods by the digests of the two manifests, since many variants share their specs.
var podVerdicts = lru.New(4096)

// replacesPods reports whether going from one variant to another replaces long-running pods.
func replacesPods(s *state.State, from, to *state.Variant) bool {
	changed, _ := state.Delta(from.Objects(), to.Objects())
	return slices.ContainsFunc(changed, func(ref events.ManifestRef) bool {
		before := from.DigestOf(ref.Key)
		if before == "" || ref.Key.Group() == "batch" {
			return false
		}
		specs := [2]events.Digest{s.Stored(before).SpecOf(), s.Stored(ref.Digest).SpecOf()}
		if specs[0] == specs[1] {
			return false
		}
		verdict, known := podVerdicts.Get(specs)
		if !known {
			verdict = changesPods(ref.Key.Group(), s.Manifest(specs[0]), s.Manifest(specs[1]))
			podVerdicts.Add(specs, verdict)
		}
		return verdict.(bool)
	})
}

func changesPods(group string, before, after *events.Manifest) bool {
	next, runs := workloadOf(after)
	if !runs {
		return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") && !slices.Equal(software(before), software(after))
	}
	if next.Spec.Paused || next.Spec.UpdateStrategy.Type == "OnDelete" || next.Spec.Replicas != nil && *next.Spec.Replicas == "0" {
		return false
	}
	// Manifests have sorted keys, so equal parts have equal bytes. Lowering a
	// partition or ending a pause lets an earlier change of the template through.
	last, _ := workloadOf(before)
	return !bytes.Equal(last.Spec.Template, next.Spec.Template) || !bytes.Equal(last.Spec.Containers, next.Spec.Containers) ||
		!bytes.Equal(last.Spec.UpdateStrategy.RollingUpdate.Partition, next.Spec.UpdateStrategy.RollingUpdate.Partition) ||
		last.Spec.Paused || last.Spec.UpdateStrategy.Type == "OnDelete"
}

// owesPods reports whether a cluster has a workload that it has not applied, such as one that it
// is yet to adopt. A release may then replace pods although the manifest stays the same.
func (r *Rollout) owesPods(s *state.State, cluster string, variant *state.Variant) bool {
	for key, fault := range r.HealthOn(cluster).Faults {
		if fault.Phase != events.PhaseApplyFailed || key.Group() == "batch" {
			continue
		}
		if _, runs := workloadOf(s.Manifest(variant.DigestOf(key))); runs {
			return true
		}
	}
	return false
}

// runsPods reports whether a variant has a long-running workload.
func runsPods(s *state.State, variant *state.Variant) bool {
	return slices.ContainsFunc(variant.Objects(), func(ref events.ManifestRef) bool {
		_, runs := workloadOf(s.Manifest(ref.Digest))
		return runs && ref.Key.Group() != "batch"
	})
}

func workloadOf(m *events.Manifest) (w workload, runs bool) {
	containers := []byte(`"containers":`)
	if m == nil || !bytes.Contains(m.Body, containers) {
		return w, false
	}
	_ = json.Unmarshal(m.Body, &w) // A custom kind may use these names otherwise, and the other fields are still read.
	return w, w.Spec.Containers != nil || bytes.Contains(w.Spec.Template, containers)
}

// software lists the images and versions in a custom object's spec. Only its operator
// knows which changes replace pods, but a change of these nearly always does.
func software(m *events.Manifest) (names []string) {
	var object struct{ Spec any }
	if m == nil || json.Unmarshal(m.Body, &object) != nil {
		return nil
	}
	var visit func(field string, value any)
	visit = func(field string, value any) {
		switch v := value.(type) {
		case map[string]any:
			for _, key := range state.SortedKeys(v) {
				visit(key, v[key])
			}
		case []any:
			for _, item := range v {
				visit(field, item)
			}
		case string:
			if field == "image" || field == "imageName" || field == "tag" || field == "version" {
				names = append(names, v)
			}
		}
	}
	visit("", object.Spec)
	return names
}
