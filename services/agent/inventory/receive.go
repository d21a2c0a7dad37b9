package inventory

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/result"
)

// Receive takes an update from the hub. An update that is not whole changes nothing.
func (inv *Inventory) Receive(_ context.Context, u *events.MemberUpdate) error {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if !u.Snapshot && u.Cursor.Log == inv.cursor.Log && u.Cursor.Seq < inv.cursor.Seq {
		return nil // It came late, and its news is out of date.
	}
	manifests, err := inv.resolve(u)
	if err != nil {
		return err
	}
	inv.inherit(u)
	// Assignments go first, so that an object that moves is never without a claim.
	for _, assignment := range u.Assignments {
		inv.obey(assignment.Placement, order{Assignment: &assignment, Received: time.Now()}, manifests)
	}
	for _, withdrawal := range u.Withdrawals {
		inv.obey(withdrawal.Placement, order{Withdrawal: &withdrawal, Received: time.Now()}, nil)
	}
	inv.takeRepairs(u.Orders.Repairs)
	inv.takeDisposals(u.Orders.Disposals)
	if inv.cursor != u.Cursor {
		inv.cursor = u.Cursor
		inv.unsaved.edits++
	}
	inv.heard = true
	for key, reason := range inv.retrying {
		if reason == events.ReasonAwaitingHandover || reason == result.ReasonAhead {
			inv.queue.Add(key)
		}
	}
	for id := range inv.changed {
		inv.advance(inv.placements[id])
	}
	inv.News.Send()
	return nil
}

// resolve finds the manifest of every object that an update assigns.
func (inv *Inventory) resolve(u *events.MemberUpdate) (map[events.Digest]*events.Manifest, error) {
	manifests := map[events.Digest]*events.Manifest{}
	for _, m := range u.Manifests {
		manifests[m.Digest] = &m
	}
	for _, assignment := range u.Assignments {
		if events.SumRefs(assignment.Objects) != assignment.Digest {
			return nil, fmt.Errorf("placement %s: its list of objects does not match its digest", assignment.Placement)
		}
		for _, ref := range assignment.Objects {
			if held := inv.held(ref.Digest); held != nil {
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
func (inv *Inventory) inherit(u *events.MemberUpdate) {
	mark := func(o *object, inherited bool) {
		if o != nil && o.record.Owner != "" {
			before := o.record
			o.record.Inherited = inherited
			inv.recorded(o, before)
		}
	}
	if u.Cursor.Log != inv.cursor.Log {
		for _, o := range inv.objects {
			mark(o, o.wanted() || o.record.Inherited)
		}
	}
	for _, assignment := range u.Assignments {
		for _, ref := range assignment.Objects {
			if !observes(&assignment) {
				mark(inv.objects[ref.Key], false)
			}
		}
	}
}

// obey replaces a placement's order. Only the objects that it affects are touched.
func (inv *Inventory) obey(id events.PlacementID, next order, manifests map[events.Digest]*events.Manifest) {
	p := inv.placement(id)
	previous := p.order
	p.reported, inv.changed[id] = "", true // A hub that repeats itself may have missed the answer.
	hooks := inv.separateHooks(id, &next, manifests)
	if reflect.DeepEqual(previous.Assignment, next.Assignment) && reflect.DeepEqual(previous.Withdrawal, next.Withdrawal) {
		return
	}
	next.Units = nextUnits(previous, next, hooks, manifests)
	next.Tenancy = previous.Tenancy
	if next.Assignment != nil {
		next.Tenancy = next.Assignment.Settings.Tenancy
	}
	p.order = next
	if len(previous.Units)+len(next.Units) > 0 {
		inv.keepHooks(manifests)
	}
	inv.unsaved.placement(id)

	var settings *events.Settings
	if next.Assignment != nil {
		settings = new(next.Assignment.Settings)
	}
	sameSettings := settings != nil && previous.Assignment != nil && reflect.DeepEqual(*settings, previous.Assignment.Settings)
	listed := make(map[events.Key]bool, len(next.objects()))
	for _, ref := range next.objects() {
		listed[ref.Key] = true
		o := inv.object(ref.Key)
		if c, ok := o.claims.Of(id); !ok || !sameSettings || c.Manifest.Digest != ref.Digest {
			inv.claim(o, NewClaim(id, manifests[ref.Digest], settings))
		}
	}
	if next.Withdrawal != nil {
		inv.abandon(p, next.Withdrawal.Abandon)
	}
	// ReportDiff prunes nothing, neither when it starts nor when it ends.
	prunes := !observes(previous.Assignment) && !observes(next.Assignment)
	for _, ref := range previous.objects() {
		if o := inv.objects[ref.Key]; o != nil && !listed[ref.Key] {
			// An object that has become a hook is left for that hook to replace.
			inv.unclaim(o, id, prunes && !slices.ContainsFunc(hooks, func(hook events.ManifestRef) bool { return hook.Key == ref.Key }))
		}
	}
	inv.resequence(p)
}

// claim sets a placement's claim on an object.
func (inv *Inventory) claim(o *object, c Claim) {
	inv.reclaim(o, c.Placement, func() {
		if i := o.claims.index(c.Placement); i >= 0 {
			o.claims[i] = c
		} else {
			o.claims = append(o.claims, c)
		}
		inv.unsaved.manifest(c.Manifest)
	})
}

// unclaim ends a placement's claim. Unless prune is set, an object that nobody else wants is forgotten and not removed.
func (inv *Inventory) unclaim(o *object, id events.PlacementID, prune bool) {
	inv.reclaim(o, id, func() {
		o.claims = slices.DeleteFunc(o.claims, func(c Claim) bool { return c.Placement == id })
		platforms := o.record.Owner == id && o.record.Role == "" && !o.record.Keep
		o.elect()
		if prune && platforms && o.record.Role != "" {
			// Without the digest, the tenant has to apply the object with its own rights to make it its own.
			o.record.LetGo, o.record.Digest = true, ""
		}
		if !prune && o.record.Owner == id {
			o.record = Record{}
		}
	})
}

// reclaim changes one placement's claim on an object. It then elects the owner, and has the object worked on anew.
func (inv *Inventory) reclaim(o *object, id events.PlacementID, change func()) {
	before := o.record
	for _, c := range o.claims {
		delete(inv.manifests, c.Manifest.Digest)
	}
	change()
	for _, c := range o.claims {
		inv.manifests[c.Manifest.Digest] = c.Manifest
	}
	o.elect()
	// Giving out tokens here lets one write record all the new objects of many placements.
	if o.wanted() && o.record.UID == "" && o.record.Token == "" {
		o.record.Token = NewToken()
	}
	if o.wanted() || o.record.Keep {
		o.record.Retained = false
	}
	o.record.Agreeing = ""
	if len(o.claims.Rivals(o.record.Owner)) == 0 {
		o.record.Ahead = ""
	}
	inv.recorded(o, before)
	o.generation++
	o.answer = Unasked
	inv.track(id, o)
	if before.Owner != o.record.Owner {
		inv.track(before.Owner, o)
		inv.track(o.record.Owner, o)
	}
	inv.queue.Add(o.key)
}

// abandon marks all that a placement has applied, or only what it inherited, as
// never to be deleted, also by another placement that shares it.
func (inv *Inventory) abandon(p *placed, all bool) {
	for _, key := range slices.Collect(p.keys()) {
		o := inv.objects[key]
		if c, ok := o.claims.Of(p.id); (all && !o.record.LetGo || o.record.Inherited) && (o.record.Owner == p.id || ok && o.claims.decides(c)) {
			inv.reclaim(o, p.id, func() { o.record.Keep, o.record.Inherited = true, false })
		}
	}
}

func (inv *Inventory) takeRepairs(orders []events.RepairOrder) {
	inv.repairs = map[events.Key]uint64{}
	for _, order := range orders {
		if o := inv.objects[order.Key]; o != nil && o.record.Repaired != order.Seq {
			inv.repairs[order.Key] = order.Seq
			inv.queue.Add(order.Key)
		}
	}
}
