// Package match tests a cluster's labels against a label selector and says
// which requirement failed. Unlike apimachinery's selectors it does not
// validate, which admission has done, so a decider can afford to build one for
// every placement on every change of the fleet.
package match

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Labels is a label selector's requirements, in a fixed order.
type Labels []Requirement

// Requirement is a condition on one label.
type Requirement metav1.LabelSelectorRequirement

// NewLabels prepares a selector. A nil one matches everything.
func NewLabels(selector *metav1.LabelSelector) Labels {
	if selector == nil {
		return nil
	}
	l := make(Labels, 0, len(selector.MatchLabels)+len(selector.MatchExpressions))
	for key, value := range selector.MatchLabels {
		l = append(l, Requirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	slices.SortFunc(l, func(a, b Requirement) int { return cmp.Compare(a.Key, b.Key) })
	for _, expression := range selector.MatchExpressions {
		l = append(l, Requirement(expression))
	}
	return l
}

// Matches reports whether the labels meet every requirement.
func (l Labels) Matches(labels map[string]string) bool { return l.FirstUnmet(labels) < 0 }

// FirstUnmet returns the index of the first requirement that fails, or -1.
func (l Labels) FirstUnmet(labels map[string]string) int {
	for i := range l {
		if !l[i].holds(labels) {
			return i
		}
	}
	return -1
}

func (r *Requirement) holds(labels map[string]string) bool {
	value, present := labels[r.Key]
	switch r.Operator {
	case metav1.LabelSelectorOpIn:
		return present && slices.Contains(r.Values, value)
	case metav1.LabelSelectorOpNotIn:
		return !present || !slices.Contains(r.Values, value)
	case metav1.LabelSelectorOpExists:
		return present
	case metav1.LabelSelectorOpDoesNotExist:
		return !present
	}
	return false
}

// Unmet describes the clusters that fail the requirement.
func (r *Requirement) Unmet() string {
	values := strings.Join(r.Values, " or ")
	switch r.Operator {
	case metav1.LabelSelectorOpIn:
		return "label " + r.Key + " is not " + values
	case metav1.LabelSelectorOpNotIn:
		return "label " + r.Key + " is " + values
	case metav1.LabelSelectorOpExists:
		return "label " + r.Key + " is absent"
	}
	return "label " + r.Key + " is present"
}
