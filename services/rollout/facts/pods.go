package facts

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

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

// replacesPods reports whether going from one variant to another replaces long-running pods.
func replacesPods(s *state.State, from, to *state.Variant) bool {
	for _, ref := range to.Objects() {
		before := from.DigestOf(ref.Key)
		if before == "" || before == ref.Digest || ref.Key.Group() == "batch" {
			continue
		}
		next, runs := workloadOf(s.Manifests[ref.Digest])
		if group := ref.Key.Group(); !runs && strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io") &&
			!slices.Equal(software(s.Manifests[before]), software(s.Manifests[ref.Digest])) {
			return true
		}
		if !runs || next.Spec.Paused || next.Spec.UpdateStrategy.Type == "OnDelete" || next.Spec.Replicas != nil && *next.Spec.Replicas == "0" {
			continue
		}
		// Manifests have sorted keys, so equal parts have equal bytes. Lowering a
		// partition or ending a pause lets an earlier change of the template through.
		last, _ := workloadOf(s.Manifests[before])
		if !bytes.Equal(last.Spec.Template, next.Spec.Template) || !bytes.Equal(last.Spec.Containers, next.Spec.Containers) ||
			!bytes.Equal(last.Spec.UpdateStrategy.RollingUpdate.Partition, next.Spec.UpdateStrategy.RollingUpdate.Partition) ||
			last.Spec.Paused || last.Spec.UpdateStrategy.Type == "OnDelete" {
			return true
		}
	}
	return false
}

// owesPods reports whether a cluster has a workload that it has not applied, such as one that it
// is yet to adopt. A release may then replace pods although the manifest stays the same.
func (r *Rollout) owesPods(s *state.State, cluster string, variant *state.Variant) bool {
	for key, fault := range r.HealthOn(cluster).Faults {
		if fault.Phase != events.PhaseApplyFailed || key.Group() == "batch" {
			continue
		}
		if _, runs := workloadOf(s.Manifests[variant.DigestOf(key)]); runs {
			return true
		}
	}
	return false
}

// runsPods reports whether a variant has a long-running workload.
func runsPods(s *state.State, variant *state.Variant) bool {
	return slices.ContainsFunc(variant.Objects(), func(ref events.ManifestRef) bool {
		_, runs := workloadOf(s.Manifests[ref.Digest])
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
