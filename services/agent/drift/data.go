package drift

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/apply"
	"github.com/pennant-fleet/pennant/services/agent/keep"
	"github.com/pennant-fleet/pennant/services/agent/result"
)

// HoldLostData returns a result if the missing object held data and was deleted
// on the member. A new one would be empty, would look healthy, and would take
// the name from someone who is restoring it. So only a repair order makes one.
func (c *Checker) HoldLostData(d *apply.Desired) *result.Result {
	if c.Turn.Record.UID == "" || c.Turn.Repair != 0 || !keep.IsData(c.Turn.Key, &unstructured.Unstructured{Object: d.Object}) {
		return nil
	}
	c.Turn.Live.SetForeign(true) // A restored object may lack the label that the usual watch selects.
	r := result.Failed(result.ReasonDrifted, "it was deleted on the member, with its data; restore it there, or have `pennant drift repair` make an empty one")
	r.Drift = missing(d)
	c.noteDrift(events.DifferenceHeld, r.Drift, writers{})
	return r
}
