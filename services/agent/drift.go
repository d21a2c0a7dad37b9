package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// checkDrift looks at an object that has been given its manifest, and repairs or reports what has changed since.
func (t *task) checkDrift(ctx context.Context, d *desired, live *kube.Object) (*result, error) {
	drift, repairable, err := t.findDrift(ctx, d, live)
	if err != nil {
		return nil, err
	}
	r := t.judge(d, live)
	if drift == nil {
		return r, nil
	}
	manager := blame(live, drift.Fields)
	if t.repair == 0 {
		state := events.DifferenceHeld
		switch {
		case d.strategy().WhenToApply == placement.ApplyIfNotDrifted:
			r = failed(reasonDrifted, "it was changed on the member, and whenToApply is IfNotDrifted")
		case repairable != nil:
			drift, manager = repairable, blame(live, repairable.Fields)
			if r.wake = t.memory.contest.wait(time.Now(), manager, drift.Fields); r.wake == 0 {
				return t.repairDrift(ctx, d, live, drift, manager)
			}
			state = events.DifferenceContested
		}
		t.noteDrift(state, drift, manager)
		r.drift = drift
		return r, nil
	}
	return t.repairDrift(ctx, d, live, drift, manager)
}

// findDrift returns the differences that the strategy counts, and those that an
// apply would undo. While the object's print is unchanged it makes no request.
func (t *task) findDrift(ctx context.Context, d *desired, live *kube.Object) (drift, repairable *events.ObjectDiff, err error) {
	find := func(full bool, matching func(*record) *events.Digest) (*events.ObjectDiff, error) {
		now := d.comparison(full).Print(live.Object)
		if now == *matching(&t.record) {
			delete(t.memory.findings, findingKey{d.placement, full})
			return nil, nil
		}
		found, err := t.compare(ctx, d, live, full)
		if err != nil {
			return nil, err
		}
		if len(found.fields) == 0 {
			t.update(func(r *record) { *matching(r) = now })
		}
		return found.of(d, live), nil
	}
	if repairable, err = find(false, func(r *record) *events.Digest { return &r.Print }); err == nil && d.full() {
		drift, err = find(true, func(r *record) *events.Digest { return &r.FullPrint })
	}
	return cmp.Or(drift, repairable), repairable, err
}

func (t *task) repairDrift(ctx context.Context, d *desired, live *kube.Object, drift *events.ObjectDiff, manager string) (r *result, err error) {
	ordered := t.repair != 0
	// An operator who orders a repair also wants rid of the fields that people added.
	byHand := func(entry metav1.ManagedFieldsEntry) bool {
		return person(entry.Manager) && touched(entry, drift.Fields)
	}
	if entries, changed := fields.Annex(live.GetManagedFields(), kube.Manager, byHand); changed && ordered && d.full() {
		live, err = t.patch(ctx, d.resource, metadataPatch(live, managedFieldsPatch(entries)))
	}
	if err == nil {
		live, err = t.apply(ctx, d, live, ordered || d.forces())
	}
	if err != nil {
		if kube.Refused(err) {
			t.noteDrift(events.DifferenceHeld, drift, manager)
		}
		return &result{drift: drift}, err
	}
	t.noteRepair(drift, manager)
	// What an apply cannot undo is a drift of its own. The print now matches, so this goes no deeper.
	return t.checkDrift(ctx, d, live)
}

// noteRepair tells the hub of a repair. One in the course of a contest does not end it.
func (t *task) noteRepair(drift *events.ObjectDiff, manager string) {
	t.memory.contest.repaired(time.Now())
	if t.repair != 0 {
		t.memory.contest = contest{}
		t.closeRepair()
	}
	if !t.memory.contest.on() {
		t.noteDrift(events.DifferenceRepaired, drift, manager)
	}
}

func (t *task) closeRepair() {
	seq := t.repair
	t.repair = 0
	t.update(func(r *record) { r.Repaired = seq })
}

// concludeDrift tells the hub when a drift that it knows of is over.
func (t *task) concludeDrift(r *result) {
	if compared := r.live != nil || r.state < starting; !compared || r.drift != nil {
		return
	}
	if wait := t.memory.contest.truce(time.Now()); wait > 0 && t.repair == 0 {
		r.wake = wait
		return
	}
	if t.repair != 0 || !t.record.DriftSince.IsZero() {
		t.noteDrift(events.DifferenceGone, &events.ObjectDiff{Key: t.key}, "")
	}
	if t.repair != 0 {
		t.closeRepair()
	}
}

// noteDrift reports a difference, unless it stands and the hub has been told just that.
func (t *task) noteDrift(state events.DifferenceState, drift *events.ObjectDiff, manager string) {
	drift.Since = cmp.Or(t.record.DriftSince, time.Now().UTC().Truncate(time.Second))
	var since time.Time
	var noted events.Digest
	if state == events.DifferenceHeld || state == events.DifferenceContested {
		since, noted = drift.Since, sumOf([]any{state, manager, drift.Fields})
		// A contested value may change many times a second. Who and where is the news.
		if state == events.DifferenceContested {
			noted = sumOf([]any{state, manager, paths(drift.Fields)})
		}
		if noted == t.memory.noted {
			return
		}
	}
	t.memory.noted = noted
	t.update(func(r *record) { r.DriftSince = since })
	t.hub.Report(events.MemberReport{Differences: []events.Difference{
		{Placement: t.record.Owner, Object: *drift, State: state, Manager: manager},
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

func sumOf(value any) events.Digest {
	data, _ := json.Marshal(value) // Callers pass plain data.
	return events.Sum(data)
}
