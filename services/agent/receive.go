package agent

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// Cursor implements link.Member.
func (a *Agent) Cursor() events.Cursor {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.cursor
}

// Holds implements link.Member.
func (a *Agent) Holds(digest events.Digest) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.manifests[digest] != nil
}

// Assigned implements link.Member.
func (a *Agent) Assigned() map[events.PlacementID]events.Digest {
	a.mu.Lock()
	defer a.mu.Unlock()
	assigned := map[events.PlacementID]events.Digest{}
	for id, p := range a.placements {
		if p.Assignment != nil {
			assigned[id] = p.Assignment.Digest
		}
	}
	return assigned
}

// Receive implements link.Member. An update that is not whole changes nothing.
func (a *Agent) Receive(_ context.Context, u *events.MemberUpdate) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !u.Snapshot && u.Cursor.Log == a.cursor.Log && u.Cursor.Seq < a.cursor.Seq {
		return nil // It came late, and its news is out of date.
	}
	manifests, err := a.resolve(u)
	if err != nil {
		return err
	}
	a.inherit(u)
	// Assignments go first, so that an object that moves is never without a claim.
	for _, assignment := range u.Assignments {
		a.obey(assignment.Placement, order{Assignment: &assignment, Received: time.Now()}, manifests)
	}
	for _, withdrawal := range u.Withdrawals {
		a.obey(withdrawal.Placement, order{Withdrawal: &withdrawal, Received: time.Now()}, nil)
	}
	a.takeRepairs(u.Orders.Repairs)
	if a.cursor != u.Cursor {
		a.cursor = u.Cursor
		a.unsaved.edits++
	}
	a.heard = true
	for key, reason := range a.retrying {
		if reason == events.ReasonAwaitingHandover || reason == reasonAhead {
			a.queue.Add(key)
		}
	}
	for id := range a.changed {
		a.advance(a.placements[id])
	}
	a.news.Raise()
	return nil
}

// resolve finds the manifest of every object that an update assigns.
func (a *Agent) resolve(u *events.MemberUpdate) (map[events.Digest]*events.Manifest, error) {
	manifests := map[events.Digest]*events.Manifest{}
	for _, m := range u.Manifests {
		manifests[m.Digest] = &m
	}
	for _, assignment := range u.Assignments {
		if events.SumRefs(assignment.Objects) != assignment.Digest {
			return nil, fmt.Errorf("placement %s: its list of objects does not match its digest", assignment.Placement)
		}
		for _, ref := range assignment.Objects {
			if held := a.manifests[ref.Digest]; held != nil {
				manifests[ref.Digest] = held
			}
			if m := manifests[ref.Digest]; m == nil || m.Key != ref.Key {
				return nil, fmt.Errorf("placement %s: the manifest of %s is missing", assignment.Placement, ref.Key)
			}
		}
	}
	return manifests, nil
}

// inherit keeps a new hub from deleting what it has never listed. Its first
// revisions may lack objects only because they have yet to be applied to it.
func (a *Agent) inherit(u *events.MemberUpdate) {
	mark := func(o *object, inherited bool) {
		if o != nil && o.record.Owner != "" {
			before := o.record
			o.record.Inherited = inherited
			a.recorded(o, before)
		}
	}
	if u.Cursor.Log != a.cursor.Log {
		for _, o := range a.objects {
			mark(o, o.wanted() || o.record.Inherited)
		}
	}
	for _, assignment := range u.Assignments {
		for _, ref := range assignment.Objects {
			if !observes(&assignment) {
				mark(a.objects[ref.Key], false)
			}
		}
	}
}

// obey replaces a placement's order. Only the objects that it affects are touched.
func (a *Agent) obey(id events.PlacementID, next order, manifests map[events.Digest]*events.Manifest) {
	p := a.placement(id)
	previous := p.order
	p.reported, a.changed[id] = "", true // A hub that repeats itself may have missed the answer.
	if reflect.DeepEqual(previous.Assignment, next.Assignment) && reflect.DeepEqual(previous.Withdrawal, next.Withdrawal) {
		return
	}
	p.order = next
	a.unsaved.placement(id)

	var settings *events.Settings
	if next.Assignment != nil {
		settings = new(next.Assignment.Settings)
	}
	sameSettings := settings != nil && previous.Assignment != nil && reflect.DeepEqual(*settings, previous.Assignment.Settings)
	listed := make(map[events.Key]bool, len(next.objects()))
	for _, ref := range next.objects() {
		listed[ref.Key] = true
		o := a.object(ref.Key)
		if c, ok := o.claims.of(id); !ok || !sameSettings || c.manifest.Digest != ref.Digest {
			a.claim(o, claim{id, manifests[ref.Digest], settings})
		}
	}
	if next.Withdrawal != nil {
		a.abandon(p, next.Withdrawal.Abandon)
	}
	// ReportDiff prunes nothing, neither when it starts nor when it ends.
	prunes := !observes(previous.Assignment) && !observes(next.Assignment)
	for _, ref := range previous.objects() {
		if o := a.objects[ref.Key]; o != nil && !listed[ref.Key] {
			a.unclaim(o, id, prunes)
		}
	}
}

func observes(assignment *events.Assignment) bool {
	return assignment != nil && assignment.Settings.Apply.Type == placement.ReportDiff
}

func (a *Agent) object(key events.Key) *object {
	if a.objects[key] == nil {
		a.objects[key] = &object{key: key}
	}
	return a.objects[key]
}

func (a *Agent) claim(o *object, c claim) {
	a.reclaim(o, c.placement, func() {
		if i := o.claims.index(c.placement); i >= 0 {
			o.claims[i] = c
		} else {
			o.claims = append(o.claims, c)
		}
		a.unsaved.manifest(c.manifest)
	})
}

func (a *Agent) unclaim(o *object, id events.PlacementID, prune bool) {
	a.reclaim(o, id, func() {
		o.claims = slices.DeleteFunc(o.claims, func(c claim) bool { return c.placement == id })
		if o.elect(); !prune && o.record.Owner == id {
			o.record = record{}
		}
	})
}

// reclaim changes one placement's claim on an object, and draws the consequences.
func (a *Agent) reclaim(o *object, id events.PlacementID, change func()) {
	before := o.record
	for _, c := range o.claims {
		delete(a.manifests, c.manifest.Digest)
	}
	change()
	for _, c := range o.claims {
		a.manifests[c.manifest.Digest] = c.manifest
	}
	o.elect()
	// Giving out tokens here lets one write record all the new objects of many placements.
	if o.wanted() && o.record.UID == "" && o.record.Token == "" {
		o.record.Token = newToken()
	}
	if o.record.Agreeing = ""; len(o.claims.rivals(o.record.Owner)) == 0 {
		o.record.Ahead = ""
	}
	a.recorded(o, before)
	o.generation++
	o.answer = unasked
	a.track(id, o)
	if before.Owner != o.record.Owner {
		a.track(before.Owner, o)
		a.track(o.record.Owner, o)
	}
	a.queue.Add(o.key)
}

// abandon marks all that a placement has applied, or only what it inherited, as
// never to be deleted, also by another placement that shares it.
func (a *Agent) abandon(p *placed, all bool) {
	keys := slices.Collect(maps.Keys(p.results))
	for _, pending := range p.pending {
		keys = slices.AppendSeq(keys, maps.Keys(pending))
	}
	for _, key := range keys {
		o := a.objects[key]
		if c, ok := o.claims.of(p.id); (all || o.record.Inherited) && (o.record.Owner == p.id || ok && !c.observes()) {
			a.reclaim(o, p.id, func() { o.record.Keep, o.record.Inherited = true, false })
		}
	}
}

func (a *Agent) takeRepairs(orders []events.RepairOrder) {
	a.repairs = map[events.Key]uint64{}
	for _, order := range orders {
		if o := a.objects[order.Key]; o != nil && o.record.Repaired != order.Seq {
			a.repairs[order.Key] = order.Seq
			a.queue.Add(order.Key)
		}
	}
}
