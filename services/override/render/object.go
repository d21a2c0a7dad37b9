package render

import (
	"encoding/json"
	"fmt"
	"iter"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/jsonsize"
	"github.com/pennant-fleet/pennant/services/internal/kube/variables"
	"github.com/pennant-fleet/pennant/services/internal/splice"
)

// object is a manifest with the overrides that reach it, in order.
type object struct {
	ref       events.ManifestRef
	base      splice.Manifest
	overrides []*override
	// forms holds the result for each distinct input.
	forms map[string]form
	// stencils holds one for each set of rules that matches some cluster.
	stencils map[events.Digest]*stencil
}

// form is what becomes of an object. Without a manifest or an error, it is deleted.
type form struct {
	manifest splice.Manifest
	err      error
}

// rulesOn yields the rules that match a cluster, each as its override and index.
// They end at a Delete rule, which leaves nothing to patch.
func (o *object) rulesOn(c *state.Cluster) iter.Seq2[*override, int] {
	return func(yield func(*override, int) bool) {
		for _, override := range o.overrides {
			for i := range override.rules {
				if r := &override.rules[i]; r.matches(c) && (!yield(override, i) || r.deletes) {
					return
				}
			}
		}
	}
}

func (o *object) formOn(c *state.Cluster) form {
	inputs := inputsOf(o.overrides, c)
	f, known := o.forms[string(inputs)]
	if !known {
		f.manifest, f.err = o.patch(c)
		o.forms[string(inputs)] = f
	}
	return f
}

func (o *object) patch(c *state.Cluster) (splice.Manifest, error) {
	var rules []*rule
	for override, i := range o.rulesOn(c) {
		if override.rules[i].deletes {
			_, err := o.patchWith(c, expanded(c))
			return splice.Manifest{}, err
		}
		rules = append(rules, &override.rules[i])
	}
	if len(rules) == 0 {
		return o.base, nil
	}
	if manifest, ok := o.stencil(c, rules).fill(o.base.Whole, rules, c); ok {
		return manifest, nil
	}
	manifest, err := o.patchWith(c, expanded(c))
	if err != nil {
		return splice.Manifest{}, err
	}
	return splice.From(o.base.Whole, manifest), nil
}

// valuer gives the value of one of a rule's patches.
type valuer func(variables.Template) ([]byte, error)

func expanded(c *state.Cluster) valuer {
	return func(value variables.Template) ([]byte, error) { return value.Expand(c.Variables()) }
}

// patchWith applies the rules that match a cluster. It returns nil if one deletes the object.
func (o *object) patchWith(c *state.Cluster, value valuer) (*events.Manifest, error) {
	body := []byte(o.base.Manifest().Body)
	byTenant := events.TenantWritten(body)
	for override, i := range o.rulesOn(c) {
		r := &override.rules[i]
		if r.deletes {
			return nil, nil
		}
		byTenant = byTenant || override.byTenant
		var err error
		if body, err = r.apply(o.ref.Key, body, value); err != nil {
			return nil, override.blame(i, o.ref.Key, err)
		}
	}
	// Encoding afresh sorts the keys, so equal objects get one digest.
	var decoded unstructured.Unstructured
	if err := decoded.UnmarshalJSON(body); err != nil {
		return nil, fmt.Errorf("read %s after its patches: %w", o.ref.Key, err)
	}
	if byTenant {
		events.MarkTenantWritten(decoded.Object) // This comes last, so that no patch can remove it.
	}
	manifest, err := events.NewManifest(&decoded)
	return &manifest, err
}

func (r *rule) apply(key events.Key, body []byte, value valuer) (_ []byte, err error) {
	for i, patch := range r.patches {
		if patch.Value, err = value(r.values[i]); err != nil {
			return nil, err
		}
		patched, err := applyOne(body, patch)
		if err != nil {
			patched, err = applyOne(withFields(body, implied(key, patch.Path)), patch)
		}
		if err != nil {
			return nil, err
		}
		body = patched
		if len(body) > MaxObjectBytes {
			return nil, fmt.Errorf("the patched object passes the limit of %d MiB", MaxObjectBytes>>20)
		}
		if jsonsize.Depth(body) > jsonsize.MaxObjectDepth {
			return nil, fmt.Errorf("the patched object is nested deeper than the limit of %d levels", jsonsize.MaxObjectDepth)
		}
	}
	return body, nil
}

// withFields adds each field that is absent, as an empty object, if its parent is there.
func withFields(body []byte, fields []string) []byte {
	for _, path := range fields {
		if _, err := applyOne(body, placement.JSONPatch{Op: placement.PatchRemove, Path: path}); err == nil {
			continue
		}
		if filled, err := applyOne(body, placement.JSONPatch{Op: placement.PatchAdd, Path: path, Value: []byte("{}")}); err == nil {
			body = filled
		}
	}
	return body
}

func applyOne(body []byte, operation placement.JSONPatch) ([]byte, error) {
	text, err := json.Marshal([]placement.JSONPatch{operation})
	if err != nil {
		return nil, err
	}
	patch, err := jsonpatch.DecodePatch(text)
	if err != nil {
		return nil, err
	}
	return patch.Apply(body)
}
