package render

import (
	"slices"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// OpDelete is the Op of an edit that keeps the whole object off a cluster.
const OpDelete = "delete"

// Edit is one thing that an override does to an object. It shows its value
// only after Reveal, since not everyone may read overrides.
type Edit struct {
	Object   events.Key `json:"object"`
	Override events.Key `json:"override"`
	// Rule counts from 1.
	Rule int `json:"rule"`
	// Op is a patch operation or OpDelete.
	Op   string `json:"op"`
	Path string `json:"path,omitempty"`
	// Clusters is for how many of the clusters asked about it is made.
	Clusters int `json:"clusters"`
	// On names the first of those.
	On []string `json:"on,omitempty"`
	// Value is the patch's, as JSON and with its variables.
	Value string `json:"value,omitempty"`

	hidden string
}

// namedClusters bounds Edit.On.
const namedClusters = 10

// Unnamed counts the clusters that On leaves out.
func (e Edit) Unnamed() int { return e.Clusters - len(e.On) }

// Reveal fills in Value, unless that is secret.
func (e *Edit) Reveal() {
	e.Value = e.hidden
	if e.Value != "" && (e.Object.GroupKind() == "Secret" || strings.Contains(e.Value, events.SealedMarker)) {
		e.Value = "(secret)"
	}
}

// coverage counts some clusters, and names the first of them.
type coverage struct {
	count int
	first []string
}

func coverageOf(clusters []*state.Cluster) coverage {
	all := coverage{count: len(clusters)}
	for _, c := range clusters {
		all.first = append(all.first, c.Name)
	}
	return all.plus(coverage{})
}

// plus adds other clusters. It keeps only the first names, so that its cost does not grow with the fleet.
func (c coverage) plus(other coverage) coverage {
	names := slices.Concat(c.first, other.first)
	slices.Sort(names)
	return coverage{count: c.count + other.count, first: names[:min(len(names), namedClusters)]}
}

// Edits lists what the overrides do for some clusters, by object and then in order.
func (r *Renderer) Edits(clusters []*state.Cluster) (edits []Edit) {
	// A chart can give clusters different manifests of one object, which all have the same overrides.
	objects, reached := map[events.Key]*object{}, map[events.Key]map[*rule]coverage{}
	for _, group := range r.groupByRules(clusters) {
		covered := coverageOf(group)
		for _, o := range r.basisOf(group[0]).reached {
			if objects[o.ref.Key] == nil {
				objects[o.ref.Key], reached[o.ref.Key] = o, map[*rule]coverage{}
			}
			for override, i := range o.rulesOn(group[0]) {
				rule := &override.rules[i]
				reached[o.ref.Key][rule] = reached[o.ref.Key][rule].plus(covered)
			}
		}
	}
	for _, key := range state.SortedKeys(objects) {
		for _, override := range objects[key].overrides {
			for i := range override.rules {
				rule := &override.rules[i]
				if on := reached[key][rule]; on.count > 0 {
					edits = append(edits, rule.edits(Edit{Object: key, Override: override.ref.Key, Rule: i + 1, Clusters: on.count, On: on.first})...)
				}
			}
		}
	}
	return edits
}

// groupByRules puts together the clusters that have one basis and match the same rules.
func (r *Renderer) groupByRules(clusters []*state.Cluster) map[string][]*state.Cluster {
	groups := map[string][]*state.Cluster{}
	for _, c := range clusters {
		matched := []byte(r.basisOf(c).name)
		for _, o := range r.overrides {
			for i := range o.rules {
				if o.rules[i].matches(c) {
					matched = append(matched, byte(i))
				}
			}
			matched = append(matched, ';')
		}
		groups[string(matched)] = append(groups[string(matched)], c)
	}
	return groups
}

func (r *rule) edits(edit Edit) (edits []Edit) {
	if r.deletes {
		edit.Op = OpDelete
		return []Edit{edit}
	}
	for _, patch := range r.patches {
		edit.Op, edit.Path, edit.hidden = string(patch.Op), patch.Path, string(patch.Value)
		edits = append(edits, edit)
	}
	return edits
}

// Deletes reports whether a Delete rule keeps an object off a cluster.
func (r *Renderer) Deletes(c *state.Cluster, key events.Key) bool {
	ref, found := r.revision.Find(key)
	if found {
		r.reach(&basis{objects: []events.ManifestRef{ref}})
	}
	if r.objects[ref] == nil {
		return false
	}
	for override, i := range r.objects[ref].rulesOn(c) {
		if override.rules[i].deletes {
			return true
		}
	}
	return false
}
