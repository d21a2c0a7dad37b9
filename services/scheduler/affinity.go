package scheduler

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/match"
)

// required is a policy's required affinity. A cluster must match one of its
// terms, if it has any.
type required []term

// term numbers its conditions: those on labels, then those on properties.
type term struct {
	labels     match.Labels
	properties []comparison
	// reasons caches the description of each condition that has failed.
	reasons []string
}

type comparison struct {
	placement.PropertyRequirement
	value resource.Quantity
}

func newRequired(policy *placement.Policy) required {
	specs := policy.Required()
	terms := make(required, len(specs))
	for i, spec := range specs {
		terms[i].labels = match.NewLabels(spec.LabelSelector)
		if spec.PropertySelector == nil {
			continue
		}
		for _, expression := range spec.PropertySelector.MatchExpressions {
			value, _ := cluster.ParseProperty(strings.Join(expression.Values, "")) // admission saw one quantity
			terms[i].properties = append(terms[i].properties, comparison{expression, value})
		}
	}
	return terms
}

func (terms required) matches(c *state.Cluster) bool {
	for i := range terms {
		if terms[i].firstUnmet(c) < 0 {
			return true
		}
	}
	return len(terms) == 0
}

// unmet describes the first failing condition of each term, or returns "" if the cluster matches.
func (terms required) unmet(c *state.Cluster) string {
	return terms.describe(c, (*term).reason)
}

// found gives the cluster's own values for the conditions that unmet describes.
func (terms required) found(c *state.Cluster) string {
	return terms.describe(c, func(t *term, i int) string {
		if i < len(t.labels) {
			key := t.labels[i].Key
			if value, ok := c.Labels[key]; ok {
				return key + "=" + value
			}
			return "no label " + key
		}
		name := t.properties[i-len(t.labels)].Name
		if value, ok := property(c, name); ok {
			return name + "=" + value.String()
		}
		return "no quantity for " + name
	})
}

func (terms required) describe(c *state.Cluster, text func(t *term, condition int) string) string {
	parts := make([]string, 0, 4)
	for i := range terms {
		condition := terms[i].firstUnmet(c)
		if condition < 0 {
			return ""
		}
		if part := text(&terms[i], condition); !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ", and ")
}

// firstUnmet returns the number of the first condition that fails, or -1.
func (t *term) firstUnmet(c *state.Cluster) int {
	if i := t.labels.FirstUnmet(c.Labels); i >= 0 {
		return i
	}
	for i := range t.properties {
		wanted := &t.properties[i]
		if value, ok := property(c, wanted.Name); !ok || !wanted.Operator.Holds(value.Cmp(wanted.value)) {
			return len(t.labels) + i
		}
	}
	return -1
}

var operatorWords = map[placement.PropertyOperator]string{
	placement.PropertyGt: " is not above ", placement.PropertyGe: " is not at least ", placement.PropertyLt: " is not below ",
	placement.PropertyLe: " is not at most ", placement.PropertyEq: " is not ", placement.PropertyNe: " is unknown or ",
}

func (t *term) reason(condition int) string {
	if t.reasons == nil {
		for i := range t.labels {
			t.reasons = append(t.reasons, t.labels[i].Unmet())
		}
		for _, p := range t.properties {
			t.reasons = append(t.reasons, "property "+p.Name+operatorWords[p.Operator]+strings.Join(p.Values, ""))
		}
	}
	return t.reasons[condition]
}

// property returns a cluster's property. One that is not a quantity counts as absent.
func property(c *state.Cluster, name string) (value resource.Quantity, ok bool) {
	if rest, isResource := strings.CutPrefix(name, cluster.ResourcePropertyPrefix); isResource {
		switch amount, resourceName, _ := strings.Cut(rest, "-"); amount {
		case "total":
			value, ok = c.Facts.Capacity[resourceName]
		case "allocatable":
			value, ok = c.Facts.Allocatable[resourceName]
		case "available":
			value, ok = c.Facts.Available[resourceName]
		}
		return value, ok
	}
	text, ok := c.Facts.Properties[name]
	if !ok {
		return value, false
	}
	value, err := cluster.ParseProperty(text)
	return value, err == nil
}
