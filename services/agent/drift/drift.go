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
	manager := blame(live, drift.Fields)
	if c.Turn.Repair == 0 {
		state := events.DifferenceHeld
		switch {
		case d.Strategy().WhenToApply == placement.ApplyIfNotDrifted:
			r = result.Failed(result.ReasonDrifted, "it was changed on the member, and whenToApply is IfNotDrifted")
		case repairable != nil:
			drift, manager = repairable, blame(live, repairable.Fields)
			r.Wake = c.Memory.contest.wait(time.Now(), manager, drift.Fields)
			if r.Wake == 0 {
				return c.repairDrift(ctx, d, live, drift, manager)
			}
			state = events.DifferenceContested
		}
		c.noteDrift(state, drift, manager)
		r.Drift = drift
		return r, nil
	}
	return c.repairDrift(ctx, d, live, drift, manager)
}

// RepairDeletion calls create for an object that was deleted on the member, unless something keeps deleting it.
func (c *Checker) RepairDeletion(d *apply.Desired, create func() (*result.Result, error)) (*result.Result, error) {
	drift := missing(d)
	if wait := c.Memory.contest.wait(time.Now(), "", drift.Fields); wait > 0 && c.Turn.Repair == 0 {
		c.noteDrift(events.DifferenceContested, drift, "")
		r := result.Failed(result.ReasonDrifted, "something on the member keeps deleting it")
		r.Drift, r.Wake = drift, wait
		return r, nil
	}
	r, err := create()
	if err == nil && r.Live != nil {
		c.noteRepair(drift, "")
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

func (c *Checker) repairDrift(ctx context.Context, d *apply.Desired, live *kube.Object, drift *events.ObjectDiff, manager string) (r *result.Result, err error) {
	ordered := c.Turn.Repair != 0
	// An operator who orders a repair also wants rid of the fields that people added.
	byHand := func(entry metav1.ManagedFieldsEntry) bool {
		return person(entry.Manager) && touched(entry, drift.Fields)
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
			c.noteDrift(events.DifferenceHeld, drift, manager)
		}
		return &result.Result{Drift: drift}, err
	}
	c.noteRepair(drift, manager)
	// Check again, to report what the apply could not undo. The recorded print now matches, so that check repairs nothing.
	return c.Check(ctx, d, live)
}

// noteRepair tells the hub of a repair. During a contest it stays silent, since the drift will come back.
func (c *Checker) noteRepair(drift *events.ObjectDiff, manager string) {
	c.Memory.contest.repaired(time.Now())
	if c.Turn.Repair != 0 {
		c.Memory.contest = contest{}
		c.closeRepair()
	}
	if !c.Memory.contest.on() {
		c.noteDrift(events.DifferenceRepaired, drift, manager)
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
		c.noteDrift(events.DifferenceGone, &events.ObjectDiff{Key: c.Turn.Key}, "")
	}
	if c.Turn.Repair != 0 {
		c.closeRepair()
	}
}

// Abandon tells the hub that an object's drift is over, because the agent no longer looks after the object.
func (c *Checker) Abandon() {
	if !c.Turn.Record.DriftSince.IsZero() {
		c.noteDrift(events.DifferenceGone, &events.ObjectDiff{Key: c.Turn.Key}, "")
	}
}

// noteDrift reports a difference. One that is not resolved is reported again only if it has changed.
func (c *Checker) noteDrift(state events.DifferenceState, drift *events.ObjectDiff, manager string) {
	drift.Since = cmp.Or(c.Turn.Record.DriftSince, time.Now().UTC().Truncate(time.Second))
	var since time.Time
	var noted events.Digest
	if state == events.DifferenceHeld || state == events.DifferenceContested {
		since, noted = drift.Since, inventory.SumOf([]any{state, manager, drift.Fields})
		// A contested value may change many times a second. So only the manager and the paths count as a change.
		if state == events.DifferenceContested {
			noted = inventory.SumOf([]any{state, manager, paths(drift.Fields)})
		}
		if noted == c.Memory.noted {
			return
		}
	}
	c.Memory.noted = noted
	c.Turn.Update(func(r *inventory.Record) { r.DriftSince = since })
	c.Hub.Report(events.MemberReport{Differences: []events.Difference{
		{Placement: c.Turn.Record.Owner, Object: *drift, State: state, Manager: manager},
	}})
}

// blame names the field manager that last wrote one of the fields. Removing a field leaves no trace of who did.
func blame(live *kube.Object, diffs []events.FieldDiff) (manager string) {
	var latest time.Time
	for _, entry := range live.GetManagedFields() {
		if entry.Manager != kube.Manager && entry.Time != nil && !entry.Time.Time.Before(latest) && touched(entry, diffs) {
			manager, latest = entry.Manager, entry.Time.Time
		}
	}
	return manager
}

func touched(entry metav1.ManagedFieldsEntry, diffs []events.FieldDiff) bool {
	return slices.ContainsFunc(diffs, func(diff events.FieldDiff) bool {
		path, err := fields.ParsePath(diff.Path)
		return err == nil && diff.Member != "" && fields.Owns(entry, path)
	})
}

// person reports whether a field manager is someone at a terminal.
func person(manager string) bool { return strings.HasPrefix(manager, "kubectl") }

func paths(diffs []events.FieldDiff) (pointers []string) {
	for _, diff := range diffs {
		pointers = append(pointers, diff.Path)
	}
	return pointers
}
