package inventory

import (
	"cmp"
	"maps"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/wave"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
)

// Unit is what is stored of one set of hooks: those of a Helm release, of a
// bundle, or the rest of a placement's. Hooks are never claimed as objects are.
type Unit struct {
	Hooks []events.ManifestRef `json:"hooks"`
	// Witnesses are the objects by whose presence the unit counts as installed: its workloads, if it has any.
	Witnesses []events.Key `json:"witnesses,omitempty"`
	// Installed is set once the unit's objects have been let through to the member.
	Installed bool `json:"installed,omitempty"`
	// Made holds the token of each hook object that may be on the member.
	Made map[events.Key]string `json:"made,omitempty"`
	Run
}

// Run is the progress of a unit's hooks for one revision, or for its removal.
type Run struct {
	// Digest identifies the revision. It is empty if the placement no longer has the unit.
	Digest events.Digest `json:"digest,omitempty"`
	// Release is the one under which the run last began.
	Release uint64 `json:"release,omitempty"`
	// Back is set if the revision is older than the one before it.
	Back bool `json:"back,omitempty"`
	// Event is empty until it has been decided.
	Event hook.Event `json:"event,omitempty"`
	// Passed holds, for each phase that is over, the digest of its hooks.
	Passed map[string]events.Digest `json:"passed,omitempty"`
	// Steps holds the hooks that have begun, by phase and key.
	Steps map[string]Step `json:"steps,omitempty"`
	State RunState        `json:"state,omitempty"`
}

// Step is one execution of one hook.
type Step struct {
	// Token is stored before the object is created, and put on it.
	Token   string   `json:"token"`
	State   RunState `json:"state,omitempty"`
	Message string   `json:"message,omitempty"`
}

// RunState is how far a run or a step has come. It is empty at first.
type RunState string

// The states.
const (
	Created   RunState = "Created"
	Succeeded RunState = "Succeeded"
	Failed    RunState = "Failed"
)

// Leaving reports whether the placement no longer has the unit.
func (u Unit) Leaving() bool { return u.Digest == "" }

// separateHooks takes the hooks out of an order's assignment and returns them, and notes each
// object's sync wave. Stored that way, an agent of v0.1.0 does not place them either.
func (inv *Inventory) separateHooks(id events.PlacementID, o *order, manifests map[events.Digest]*events.Manifest) (hooks []events.ManifestRef) {
	if o.Assignment == nil {
		return nil
	}
	assignment := *o.Assignment
	assignment.Objects = slices.DeleteFunc(slices.Clone(assignment.Objects), func(ref events.ManifestRef) bool {
		if known := inv.objects[ref.Key]; known != nil {
			if c, ok := known.claims.Of(id); ok && c.Manifest.Digest == ref.Digest {
				return false
			}
		}
		annotations := hook.Of(manifests[ref.Digest])
		if annotations.IsHook() {
			hooks = append(hooks, ref)
			return true
		}
		inv.object(ref.Key).syncWave = annotations.Wave()
		return false
	})
	o.Assignment = &assignment
	return hooks
}

// nextUnits returns a placement's units under its next order, whose hooks have been separated.
func nextUnits(previous, next order, hooks []events.ManifestRef, manifests map[events.Digest]*events.Manifest) map[string]Unit {
	switch {
	case observes(next.Assignment):
		return previous.Units
	case next.Withdrawal != nil && (next.Withdrawal.Abandon || observes(previous.Assignment)), len(hooks)+len(previous.Units) == 0:
		return nil
	}
	units := unitsOf(next.Assignment, hooks, manifests)
	// A new hub numbers revisions and releases from the start again.
	back := previous.Assignment != nil && next.Assignment != nil &&
		next.Assignment.Revision < previous.Assignment.Revision && next.release() > previous.release()
	for name, u := range units {
		old := previous.Units[name]
		u.Installed, u.Made = old.Installed && old.Event != hook.Delete, old.Made
		u.Release, u.Back = next.release(), back
		switch {
		case u.Digest == old.Digest && old.State == Failed && old.Release != u.Release:
			u.Event, u.Passed = old.Event, old.Passed
		case u.Digest == old.Digest:
			u.Run = old.Run
		case old.Event == hook.Install && old.State == "":
			// An install that a revision overtakes stays one, or its later hooks would never run.
			u.Event, u.Passed = old.Event, old.Passed
		}
		units[name] = u
	}
	for name, old := range previous.Units {
		if _, listed := units[name]; !listed {
			if !old.Leaving() {
				old.Run = Run{}
			}
			units[name] = old
		}
	}
	return units
}

// adoptHooks takes over the hooks that an agent of v0.1.0 has placed as objects. They count as run.
func (inv *Inventory) adoptHooks(p *placed, hooks []events.ManifestRef, manifests map[events.Digest]*events.Manifest) {
	p.Units = unitsOf(p.Assignment, hooks, manifests)
	for name, u := range p.Units {
		u = u.clone()
		u.Installed, u.State = !observes(p.Assignment), Succeeded
		for _, ref := range u.Hooks {
			if o := inv.objects[ref.Key]; o != nil && o.record.Owner == p.id {
				before := o.record
				u.Made[ref.Key], o.record = before.Token, Record{}
				inv.recorded(o, before)
				inv.discard(o)
			}
		}
		p.Units[name] = u
	}
	inv.unsaved.placement(p.id)
}

// unitsOf groups an assignment's hooks, and finds the objects that go with each group.
func unitsOf(assignment *events.Assignment, hooks []events.ManifestRef, manifests map[events.Digest]*events.Manifest) map[string]Unit {
	units := map[string]Unit{}
	if len(hooks) == 0 {
		return units
	}
	metadata := map[events.Key]hook.Metadata{}
	for _, ref := range slices.Concat(hooks, assignment.Objects) {
		if !isContainer(ref.Key) || slices.Contains(hooks, ref) {
			metadata[ref.Key] = hook.MetadataOf(manifests[ref.Digest])
		}
	}
	for _, ref := range hooks {
		annotations := metadata[ref.Key].Annotations
		name := cmp.Or(annotations.Release(), annotations[hook.BundleAnnotation])
		units[name] = Unit{Hooks: append(units[name].Hooks, ref)}
	}
	for name, u := range units {
		first, members := metadata[u.Hooks[0].Key], assignment.Objects
		u.Digest = cmp.Or(assignment.Undivided, assignment.Digest) // New shares alone run no hook.
		if release := first.Annotations.Release(); release != "" {
			members = slices.DeleteFunc(slices.Clone(members), func(ref events.ManifestRef) bool { return metadata[ref.Key].Annotations.Release() != release })
			u.Digest = events.SumRefs(u.Hooks) // As on a cluster, only Helm's commands run these, and no other edit.
		}
		u.Witnesses = witnesses(members, metadata, first.Labels[instanceLabel])
		units[name] = u
	}
	return units
}

// instanceLabel tells the objects of one rendered chart from others in the same placement.
const instanceLabel = "app.kubernetes.io/instance"

func witnesses(members []events.ManifestRef, metadata map[events.Key]hook.Metadata, instance string) (keys []events.Key) {
	for _, ref := range members {
		if !isContainer(ref.Key) {
			keys = append(keys, ref.Key)
		}
	}
	prefer := func(better func(events.Key) bool) {
		if slices.ContainsFunc(keys, better) {
			keys = slices.DeleteFunc(keys, func(key events.Key) bool { return !better(key) })
		}
	}
	prefer(func(key events.Key) bool { return instance != "" && metadata[key].Labels[instanceLabel] == instance })
	prefer(func(key events.Key) bool { return key.Group() == "apps" })
	return keys
}

func isContainer(key events.Key) bool { return wave.OfRemoval(key) == wave.RemoveContainers }

// keepHooks holds on to the manifests of all units' hooks, and to no others. New ones are taken from manifests.
func (inv *Inventory) keepHooks(manifests map[events.Digest]*events.Manifest) {
	kept := map[events.Digest]*events.Manifest{}
	for _, p := range inv.placements {
		for _, u := range p.Units {
			for _, ref := range u.Hooks {
				kept[ref.Digest] = inv.hooks[ref.Digest]
				if kept[ref.Digest] == nil {
					kept[ref.Digest] = manifests[ref.Digest]
					inv.unsaved.manifest(manifests[ref.Digest])
				}
			}
		}
	}
	inv.hooks = kept
}

// clone returns a copy that can be changed while the stored one is being encoded. None of its maps is nil.
func (u Unit) clone() Unit {
	u.Made, u.Passed, u.Steps = cloned(u.Made), cloned(u.Passed), cloned(u.Steps)
	return u
}

func cloned[K comparable, V any](m map[K]V) map[K]V {
	c := make(map[K]V, len(m))
	maps.Copy(c, m)
	return c
}
