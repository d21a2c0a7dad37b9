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

// Edits lists what the overrides do for some clusters, by object and then in order.
func (r *Renderer) Edits(clusters []*state.Cluster) (edits []Edit) {
	// A chart can give clusters different manifests of one object, which all have the same overrides.
	objects, reached := map[events.Key]*object{}, map[events.Key]map[*rule][]*state.Cluster{}
	for _, group := range r.groupByRules(clusters) {
		for _, o := range r.basisOf(group[0]).reached {
			if objects[o.ref.Key] == nil {
				objects[o.ref.Key], reached[o.ref.Key] = o, map[*rule][]*state.Cluster{}
			}
			for override, i := range o.rulesOn(group[0]) {
				rule := &override.rules[i]
				reached[o.ref.Key][rule] = append(reached[o.ref.Key][rule], group...)
			}
		}
	}
	for _, key := range state.SortedKeys(objects) {
		o := objects[key]
		for _, override := range o.overrides {
			for i := range override.rules {
				rule := &override.rules[i]
				if on := reached[key][rule]; len(on) > 0 {
					edits = append(edits, rule.edits(Edit{Object: key, Override: override.ref.Key, Rule: i + 1, Clusters: len(on), On: firstNames(on)})...)
				}
			}
		}
	}
	return edits
}

func firstNames(clusters []*state.Cluster) (names []string) {
	for _, c := range clusters {
		names = append(names, c.Name)
	}
	slices.Sort(names)
	return names[:min(len(names), namedClusters)]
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
