// Package status shows what the source service has recorded as the status of bundles.
package status

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/source/facts"
)

func init() {
	for _, kind := range []string{pennant.KindClusterBundle, pennant.KindBundle} {
		display.RegisterStatus(kind+"."+pennant.Group, func(s *state.State, o *state.Object, _ display.Detail) pennant.BundleStatus {
			return Of(s, o)
		})
	}
}

// Of returns the status of a stored bundle.
func Of(s *state.State, o *state.Object) pennant.BundleStatus {
	b, content := facts.Of(s).Bundles[o.Key], facts.Of(s).Current(o.Key)
	status := pennant.BundleStatus{ObservedFetch: b.Request}
	ready := display.Condition("Ready", metav1.ConditionTrue, "Rendered", "", o.Generation, b.Time)
	if content != nil {
		status.Objects = len(content.Objects)
		ready.Message = prose.Count(status.Objects, "object")
		if content.Origin.Revision != "" {
			status.Origin = new(content.Origin)
			ready.Message += " from " + content.Origin.String()
		}
		if content.Chart != nil {
			describeChart(s, facts.NewChart(s, content), &status, &ready)
		}
	}
	switch {
	case b.Pending():
		ready.Status, ready.Reason, ready.Message = metav1.ConditionUnknown, "Fetching", "the hub is working out the latest change"
	case b.Failure != "" && b.Tried.Revision == "" && facts.Spec(o).Source != nil:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "FetchFailed", b.Problem()
	case b.Failure != "":
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, "RenderFailed", b.Problem()
	}
	status.Conditions = []metav1.Condition{ready}
	return status
}

func describeChart(s *state.State, chart *facts.Chart, status *pennant.BundleStatus, ready *metav1.Condition) {
	used := map[*events.Rendering]bool{}
	var failed []string
	waiting := 0
	for _, name := range chart.Wanted() {
		switch r := chart.For(s.Clusters[name]); {
		case r == nil:
			waiting++
		case r.Failure != "":
			failed = append(failed, name)
		default:
			used[r] = true
		}
	}
	outputs := map[events.Digest]bool{}
	for r := range used {
		outputs[r.Output()] = true
	}
	status.Renderings = len(outputs)
	switch {
	case waiting > 0:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionUnknown, "Rendering", "rendering for "+prose.Count(waiting, "cluster")
	case len(failed) > 0:
		ready.Status, ready.Reason = metav1.ConditionFalse, "RenderFailed"
		ready.Message = fmt.Sprintf("%s%s: %s", failed[0], prose.AndMore(len(failed)-1), chart.For(s.Clusters[failed[0]]).Failure)
	}
}

// Explanation says where a revision's objects from one bundle come from.
type Explanation struct {
	events.BundleVersion
	// Values lists the layers of a chart's values that apply to some of the clusters asked about, in order.
	Values []AppliedValues `json:"values,omitempty"`
}

// AppliedValues names a layer of values by its field in the spec. It holds no value, since that may be secret.
type AppliedValues struct {
	Field    string `json:"field"`
	Clusters int    `json:"clusters"`
}

// Explain describes a revision's bundles for some clusters.
func Explain(s *state.State, revision *state.Revision, clusters []*state.Cluster) (list []Explanation) {
	for _, bundle := range revision.Bundles {
		e := Explanation{BundleVersion: bundle}
		if content := facts.Of(s).Contents[bundle.Chart]; content != nil {
			for _, layer := range facts.LayersOf(content.Chart) {
				matching := slices.DeleteFunc(slices.Clone(clusters), func(c *state.Cluster) bool { return !layer.Matches(c) })
				if len(matching) > 0 {
					e.Values = append(e.Values, AppliedValues{Field: layer.Field, Clusters: len(matching)})
				}
			}
		}
		list = append(list, e)
	}
	return list
}
