// Package drift compares live objects with their manifests, and repairs or reports changes made on the member.
package drift

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/agent/apply"
	"github.com/pennant-fleet/pennant/services/agent/health"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// Hub is told of drifts.
type Hub interface{ Report(events.MemberReport) }

// Memory is what one turn leaves for the next on the same object. The zero value is ready for use.
type Memory struct {
	// findings holds the last comparison of each kind, so that it is not repeated.
	findings map[findingKey]*finding
	// noted is the digest of the drift that the hub was last told of.
	noted   events.Digest
	contest contest
}

// Checker looks for drift in one object during one turn.
type Checker struct {
	Turn   *inventory.Turn
	Writer *apply.Writer
	Hub    Hub
	Memory *Memory

	// unrepaired is set once an ordered repair has left a drift standing.
	unrepaired bool
}

// Check looks at an object that has been given its manifest, repairs or reports
// what has changed since, and judges its health.
func (c *Checker) Check(ctx context.Context, d *apply.Desired, live *kube.Object) (*result.Result, error) {
	drift, repairable, err := c.findDrift(ctx, d, live)
	if err != nil {
		return nil, err
	}
	r := health.Judge(c.Turn, d.Settings, live)
	if drift == nil {
		return r, nil
	}
	by := blame(d, live, drift.Fields)
	if c.Turn.Repair == 0 {
		state := events.DifferenceHeld
		switch {
		case d.Strategy().WhenToApply == placement.ApplyIfNotDrifted:
			r = result.Failed(result.ReasonDrifted, "it was changed on the member, and whenToApply is IfNotDrifted")
		case repairable != nil:
			drift, by = repairable, blame(d, live, repairable.Fields)
			r.Wake = c.Memory.contest.wait(time.Now(), by.last(), drift.Fields)
			if r.Wake == 0 {
				return c.repairDrift(ctx, d, live, drift, by)
			}
			state = events.DifferenceContested
		}
		c.noteDrift(state, drift, by)
		r.Drift = drift
		return r, nil
	}
	return c.repairDrift(ctx, d, live, drift, by)
}

// RepairDeletion calls create for an object that was deleted on the member, unless something keeps deleting it.
func (c *Checker) RepairDeletion(d *apply.Desired, create func() (*result.Result, error)) (*result.Result, error) {
	drift := missing(d)
	if wait := c.Memory.contest.wait(time.Now(), "", drift.Fields); wait > 0 && c.Turn.Repair == 0 {
		c.noteDrift(events.DifferenceContested, drift, writers{})
		r := result.Failed(result.ReasonDrifted, "something on the member keeps deleting it")
		r.Drift, r.Wake = drift, wait
		return r, nil
	}
	r, err := create()
	if err == nil && r.Live != nil {
		c.noteRepair(drift, writers{})
	}
	return r, err
}

// findDrift returns the differences that the strategy counts, and those that an
// apply would undo. While the object's print is unchanged it makes no request.
func (c *Checker) findDrift(ctx context.Context, d *apply.Desired, live *kube.Object) (drift, repairable *events.ObjectDiff, err error) {
	check := func(full bool, matching func(*inventory.Record) *events.Digest) (*events.ObjectDiff, error) {
		now := d.Comparison(full).Print(live.Object)
		if now == *matching(&c.Turn.Record) {
			delete(c.Memory.findings, findingKey{d.Placement, full})
			return nil, nil
		}
		found, err := c.find(ctx, d, live, full)
		if err != nil {
			return nil, err
		}
		if len(found.fields) == 0 {
			c.Turn.Update(func(r *inventory.Record) { *matching(r) = now })
		}
		return found.of(d, live), nil
	}
	repairable, err = check(false, func(r *inventory.Record) *events.Digest { return &r.Print })
	if err == nil && d.Full() {
		drift, err = check(true, func(r *inventory.Record) *events.Digest { return &r.FullPrint })
	}
	return cmp.Or(drift, repairable), repairable, err
}

func (c *Checker) repairDrift(ctx context.Context, d *apply.Desired, live *kube.Object, drift *events.ObjectDiff, by writers) (r *result.Result, err error) {
	ordered := c.Turn.Repair != 0
	// An operator who orders a repair also wants rid of the fields that people added.
	byHand := func(entry metav1.ManagedFieldsEntry) bool {
		return person(entry.Manager) && slices.ContainsFunc(drift.Fields, func(diff events.FieldDiff) bool { return wrote(entry, d, diff) })
	}
	if entries, changed := fields.Annex(live.GetManagedFields(), kube.Manager, byHand); changed && ordered && d.Full() {
		live, err = c.Writer.Patch(ctx, d.Resource, kube.MetadataPatch(live, kube.ManagedFieldsPatch(entries)))
	}
	if err == nil {
		var replacing *result.Result
		live, replacing, err = c.Writer.Repair(ctx, d, live)
		if replacing != nil {
			return replacing, nil // Making it anew counts as the repair.
		}
	}
	if err != nil {
		if kube.Refused(err) {
			c.noteDrift(events.DifferenceHeld, drift, by)
		}
		return &result.Result{Drift: drift}, err
	}
	if ordered {
		left, _, err := c.findDrift(ctx, d, live)
		if err != nil {
			return &result.Result{Drift: drift}, err
		}
		c.unrepaired = left != nil
	}
	c.noteRepair(drift, by)
	// Check again, to report what the apply could not undo. The recorded print now matches, so that check repairs nothing.
	return c.Check(ctx, d, live)
}

// noteRepair tells the hub of a repair. It stays silent if the drift still stands, or will come back in a contest.
func (c *Checker) noteRepair(drift *events.ObjectDiff, by writers) {
	c.Memory.contest.repaired(time.Now())
	if c.Turn.Repair != 0 {
		c.Memory.contest = contest{}
		c.closeRepair()
	}
	if !c.Memory.contest.on() && !c.unrepaired {
		c.noteDrift(events.DifferenceRepaired, drift, by)
	}
}

func (c *Checker) closeRepair() {
	seq := c.Turn.Repair
	c.Turn.Repair = 0
	c.Turn.Update(func(r *inventory.Record) { r.Repaired = seq })
}

// Conclude tells the hub when a drift that it knows of is over.
func (c *Checker) Conclude(r *result.Result) {
	if compared := r.Live != nil || r.State < result.Starting; !compared || r.Drift != nil {
		return
	}
	if wait := c.Memory.contest.truce(time.Now()); wait > 0 && c.Turn.Repair == 0 {
		r.Wake = wait
		return
	}
	if c.Turn.Repair != 0 || !c.Turn.Record.DriftSince.IsZero() {
		c.noteDrift(events.DifferenceGone, &events.ObjectDiff{Key: c.Turn.Key}, writers{})
	}
	if c.Turn.Repair != 0 {
		c.closeRepair()
	}
}

// Abandon tells the hub that an object's drift is over, because the agent no longer looks after the object.
func (c *Checker) Abandon() {
	if !c.Turn.Record.DriftSince.IsZero() {
		c.noteDrift(events.DifferenceGone, &events.ObjectDiff{Key: c.Turn.Key}, writers{})
	}
}

// noteDrift reports a difference. One that is not resolved is reported again only if it has changed.
func (c *Checker) noteDrift(state events.DifferenceState, drift *events.ObjectDiff, by writers) {
	manager := strings.Join(by.names, ", ")
	drift.Since = cmp.Or(c.Turn.Record.DriftSince, time.Now().UTC().Truncate(time.Second))
	var since time.Time
	var noted events.Digest
	if state == events.DifferenceHeld || state == events.DifferenceContested {
		since, noted = drift.Since, inventory.SumOf([]any{state, manager, drift.Fields})
		// A contested value may change many times a second. So only the manager and the paths count as a change.
		if state == events.DifferenceContested {
			noted = inventory.SumOf([]any{state, manager, paths(drift.Fields)})
		}
		if noted == c.Memory.noted && !c.unrepaired {
			return
		}
	}
	c.Memory.noted = noted
	c.Turn.Update(func(r *inventory.Record) { r.DriftSince = since })
	c.Hub.Report(events.MemberReport{Differences: []events.Difference{{
		Placement: c.Turn.Record.Owner, Object: *drift, State: state, Manager: manager,
		DriftDetail: events.DriftDetail{Writers: by.byPath, Unrepaired: c.unrepaired},
	}}})
}

func paths(diffs []events.FieldDiff) (pointers []string) {
	for _, diff := range diffs {
		pointers = append(pointers, diff.Path)
	}
	return pointers
}
