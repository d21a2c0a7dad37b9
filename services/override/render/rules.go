package render

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/match"
	"github.com/pennant-fleet/pennant/services/internal/kube/variables"
)

// override is an override of either kind, ready to apply.
type override struct {
	ref   events.OverrideRef
	uid   string
	named []named
	rules []rule
	// byTenant is set if a tenant wrote it. What it patches is then applied with a tenant's rights.
	byTenant bool
}

// named is an object that an override names.
type named struct {
	key     events.Key
	version string
}

type rule struct {
	// clusters holds alternatives; with none, the rule matches no cluster.
	clusters []match.Labels
	deletes  bool
	patches  []placement.JSONPatch
	// values holds the value of each patch, with its variables.
	values []variables.Template
	// sum names all that the rule does.
	sum events.Digest
	// last holds the values on the cluster that was last asked about, which all objects share.
	last filling
}

// document decodes both kinds of override.
type document struct {
	Spec struct {
		placement.OverrideSpec
		ClusterResourceSelectors, ResourceSelectors []placement.NamedResource
	}
}

func newOverride(stored *state.Override, level int) *override {
	spec := state.Decode[document](stored.Object).Spec
	o := &override{ref: stored.Ref(), uid: stored.UID, byTenant: events.TenantWritten(stored.JSON)}
	for _, s := range slices.Concat(spec.ClusterResourceSelectors, spec.ResourceSelectors) {
		o.named = append(o.named, named{events.NewKey(s.Group, s.Kind, stored.Key.Namespace(), s.Name), s.Version})
	}
	if spec.Policy != nil {
		for _, r := range spec.Policy.OverrideRules {
			o.rules = append(o.rules, newRule(r, level, o.byTenant))
		}
	}
	return o
}

// blame puts the override, one of its rules and the object in front of an error.
func (o *override) blame(rule int, object events.Key, err error) error {
	return fmt.Errorf("%s %s, rule %d, on %s: %w", o.ref.Key.Kind(), o.ref.Key.Name(), rule+1, object, err)
}

func newRule(spec placement.OverrideRule, level int, byTenant bool) rule {
	r := rule{deletes: spec.OverrideType == placement.OverrideDelete, patches: spec.JSONPatchOverrides}
	if selector := spec.ClusterSelector; selector != nil {
		for _, term := range selector.ClusterSelectorTerms {
			r.clusters = append(r.clusters, match.NewLabels(term.LabelSelector))
		}
		if len(r.clusters) == 0 {
			r.clusters = []match.Labels{nil}
		}
	}
	text := strconv.AppendBool(strconv.AppendInt(nil, int64(level), 10), byTenant)
	for _, patch := range r.patches {
		r.values = append(r.values, variables.Parse(patch.Value, level))
		text = fmt.Appendf(text, " %q %q %q", patch.Op, patch.Path, patch.Value)
	}
	r.sum = events.Sum(text)
	return r
}

func (r *rule) matches(c *state.Cluster) bool {
	return slices.ContainsFunc(r.clusters, func(term match.Labels) bool { return term.Matches(c.Labels) })
}

// reaches reports whether the override names the manifest, or its Namespace.
func (o *override) reaches(m *events.Manifest) bool {
	namespace := state.NamespaceKey(m.Key.Namespace())
	return slices.ContainsFunc(o.named, func(n named) bool {
		return n == named{m.Key, m.Version} || m.Key.Namespace() != "" && n == named{namespace, "v1"}
	})
}

// appendInputs appends all that the override reads of a cluster: which rules
// match, and the values of their variables. It appends nothing if none matches.
func (o *override) appendInputs(inputs []byte, c *state.Cluster) []byte {
	for i := range o.rules {
		if r := &o.rules[i]; r.matches(c) {
			inputs = append(inputs, byte(i))
			for _, value := range r.values {
				inputs = value.AppendInputs(inputs, c.Variables())
			}
		}
	}
	return inputs
}
