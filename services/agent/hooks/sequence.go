package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/wave"
	"github.com/pennant-fleet/pennant/services/internal/kube/hook"
)

var errReplaced = errors.New("the placement has another order")

// sequence is the work on one order of one placement.
type sequence struct {
	*Runner
	*inventory.Sequence
	// staying and leaving are the units whose hooks are due, sorted by name.
	staying, leaving []*unit
}

// unit is a set of hooks with a copy of what is stored of it.
type unit struct {
	inventory.Unit
	name string
	// hooks are in the order in which they run.
	hooks []definition
}

// definition is one hook.
type definition struct {
	*events.Manifest
	hook.Annotations
}

// stage is a phase, or in the phase During one wave of it.
type stage struct {
	phase hook.Phase
	wave  int
}

func (st stage) String() string {
	if st.phase == hook.During {
		return fmt.Sprint(st.phase, "/", st.wave)
	}
	return string(st.phase)
}

func (u *unit) in(st stage) []definition {
	return slices.DeleteFunc(slices.Clone(u.hooks), func(h definition) bool {
		return !h.RunsIn(u.Event, st.phase) || st.phase == hook.During && h.Weight() != st.wave
	})
}

func (s *sequence) run(ctx context.Context) error {
	for _, step := range []func(context.Context) error{s.load, s.before, s.write, s.remove, s.after, s.conclude} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// load reads the units, and settles the event of each before any object changes.
func (s *sequence) load(ctx context.Context) error {
	units, manifests := s.Units()
	for _, name := range slices.Sorted(maps.Keys(units)) {
		u := &unit{Unit: units[name], name: name}
		if u.State == inventory.Succeeded {
			continue
		}
		for _, ref := range u.Hooks {
			u.hooks = append(u.hooks, definition{manifests[ref.Digest], hook.Of(manifests[ref.Digest])})
		}
		// Within a weight, a Job comes after the accounts and roles that it may need.
		slices.SortFunc(u.hooks, func(a, b definition) int {
			return cmp.Or(cmp.Compare(a.Weight(), b.Weight()), cmp.Compare(rank(a.Key), rank(b.Key)),
				cmp.Compare(a.Key.Name(), b.Key.Name()), cmp.Compare(a.Key, b.Key))
		})
		if err := s.decide(ctx, u); err != nil {
			return err
		}
		if u.Leaving() {
			s.leaving = append(s.leaving, u)
		} else {
			s.staying = append(s.staying, u)
		}
	}
	return nil
}

func rank(key events.Key) wave.Wave {
	if runsToEnd(key) {
		return wave.Count
	}
	return wave.OfApply(key)
}

func (s *sequence) before(ctx context.Context) error {
	if err := s.runStage(ctx, s.staying, stage{phase: hook.Before}, s.AwaitTried); err != nil {
		return err
	}
	for _, u := range s.staying {
		if u.Installed {
			continue
		}
		if err := s.store(ctx, u, func(stored *inventory.Unit) { stored.Installed = true }); err != nil {
			return err
		}
	}
	return nil
}

// write lets each wave through once those before it are available.
func (s *sequence) write(ctx context.Context) error {
	waves := slices.Clone(s.Waves)
	for _, u := range s.staying {
		for _, h := range u.hooks {
			if h.RunsIn(u.Event, hook.During) {
				waves = append(waves, h.Weight())
			}
		}
	}
	slices.Sort(waves)
	for _, w := range slices.Compact(waves) {
		if err := s.AwaitAvailable(ctx, w-1); err != nil {
			return err
		}
		s.AllowWrites(w)
		written := func(ctx context.Context) error { return s.AwaitWritten(ctx, w) }
		if err := s.runStage(ctx, s.staying, stage{hook.During, w}, written); err != nil {
			return err
		}
	}
	s.AllowWrites(inventory.Any)
	return nil
}

// remove lets the unwanted objects go, the last wave first.
func (s *sequence) remove(ctx context.Context) error {
	if err := s.runStage(ctx, s.leaving, stage{phase: hook.Before}, s.AwaitTried); err != nil {
		return err
	}
	for _, w := range slices.Backward(s.Waves) {
		if err := s.AwaitRemoved(ctx, w+1); err != nil {
			return err
		}
		s.AllowRemovals(w)
	}
	s.AllowRemovals(-inventory.Any)
	return nil
}

func (s *sequence) after(ctx context.Context) error {
	// Helm's hooks do not wait for health, since an application may need one of them to become healthy.
	err := s.runStage(ctx, s.staying, stage{phase: hook.After}, func(ctx context.Context) error { return s.AwaitWritten(ctx, inventory.Any) })
	if err != nil {
		return err
	}
	err = s.runStage(ctx, s.staying, stage{phase: hook.Healthy}, func(ctx context.Context) error { return s.AwaitAvailable(ctx, inventory.Any) })
	if err != nil {
		return err
	}
	return s.runStage(ctx, s.leaving, stage{phase: hook.After}, func(ctx context.Context) error { return s.AwaitRemoved(ctx, -inventory.Any) })
}

// conclude deletes the objects of hooks that are no longer listed, and records each run as over.
func (s *sequence) conclude(ctx context.Context) error {
	for _, u := range slices.Concat(s.staying, s.leaving) {
		for _, key := range slices.Sorted(maps.Keys(u.Made)) {
			listed := slices.ContainsFunc(u.hooks, func(h definition) bool { return h.Key == key })
			// Objects that have moved to another placement may rely on a hook's Secret or account.
			if !listed || u.Event == hook.Delete {
				if err := s.discard(ctx, u, key); err != nil {
					return err
				}
			}
		}
		err := s.store(ctx, u, func(stored *inventory.Unit) {
			stored.State, stored.Steps, stored.Passed = inventory.Succeeded, nil, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// runStage runs the hooks that the units have in a stage, once ready has returned. It does not wait if there are none.
func (s *sequence) runStage(ctx context.Context, units []*unit, st stage, ready func(context.Context) error) error {
	for _, u := range units {
		hooks := u.in(st)
		var refs []events.ManifestRef
		for _, h := range hooks {
			refs = append(refs, h.Ref())
		}
		digest := events.SumRefs(refs)
		if len(hooks) == 0 || u.Passed[st.String()] == digest || u.Leaving() && !u.Installed {
			continue
		}
		if err := ready(ctx); err != nil {
			return err
		}
		failed, err := s.runHooks(ctx, u, st, hooks)
		if err != nil {
			return err
		}
		if failed != nil {
			return s.fail(ctx, u, failed)
		}
		if err := s.store(ctx, u, func(stored *inventory.Unit) { stored.Passed[st.String()] = digest }); err != nil {
			return err
		}
	}
	return nil
}

// runHooks runs hooks one by one until one fails, and then follows their delete policies.
func (s *sequence) runHooks(ctx context.Context, u *unit, st stage, hooks []definition) (failed *execution, err error) {
	var spent []events.Key
	for _, h := range hooks {
		e := &execution{sequence: s, unit: u, stage: st, definition: h}
		if err := e.run(ctx); err != nil {
			return nil, err
		}
		policy := hook.OnSuccess
		if e.step().State == inventory.Failed {
			failed, policy = e, hook.OnFailure
		}
		if h.Deletes(policy) {
			spent = append(spent, h.Key)
		}
		if failed != nil {
			break
		}
	}
	for _, key := range slices.Backward(spent) {
		if err := s.discard(ctx, u, key); err != nil {
			return nil, err
		}
	}
	return failed, nil
}

// fail runs the hooks that answer a failure, and reports the failure.
func (s *sequence) fail(ctx context.Context, u *unit, failed *execution) error {
	st := stage{phase: hook.Failure}
	if _, err := s.runHooks(ctx, u, st, u.in(st)); err != nil {
		return err
	}
	if err := s.store(ctx, u, func(stored *inventory.Unit) { stored.State = inventory.Failed }); err != nil {
		return err
	}
	r := failed.failure(failed.step().Message)
	s.Log.Warn("a hook failed", "placement", s.Placement, "hook", failed.Key, "message", r.Message)
	s.Tell(failed.Manifest, r)
	return errors.New(r.Message)
}

// store changes a unit, and returns once that is stored in the member.
func (s *sequence) store(ctx context.Context, u *unit, change func(*inventory.Unit)) error {
	current := s.Update(u.name, func(stored *inventory.Unit) {
		change(stored)
		u.Unit = *stored
	})
	if !current {
		return errReplaced
	}
	return s.insist(ctx, u.hooks[0].Manifest, func() error { return s.Saver.SaveAll(ctx) })
}
