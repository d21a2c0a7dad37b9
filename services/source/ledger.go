package source

import (
	"context"
	"maps"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/sim"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/splice"
	"github.com/pennant-fleet/pennant/services/source/facts"
)

// storedBytes closes an event of manifests. With the largest object on top, it still fits in a message.
const storedBytes = 2 << 20

// ledger is where a job reads the state and records its results: the hub's log, or a plan's copy of the state.
type ledger interface {
	read(func(*state.State))
	open(context.Context, []events.SealedRef) (vault.Values, error)
	record(context.Context, *result) error
}

// result is what one step of a job has to record.
type result struct {
	bundle events.Key
	// wanted is false once another replica has done the same work.
	wanted func(*state.State) bool
	data   []events.Data
	// manifests are all that the data may name, and values are the secret values that are new.
	manifests map[events.Digest]splice.Manifest
	values    vault.Values
}

// events returns the commit, with the manifests that a state lacks ahead of the rest.
func (r *result) events(s *state.State) (commit []*events.Event) {
	if !r.wanted(s) {
		return nil
	}
	var stored *events.BundleStored
	size := 0
	for _, digest := range slices.Sorted(maps.Keys(r.manifests)) {
		if s.HasManifest(digest) {
			continue
		}
		if stored == nil || size > storedBytes {
			stored, size = &events.BundleStored{BundleRef: events.BundleRef{Bundle: r.bundle}}, 0
			commit = append(commit, &events.Event{Subject: string(r.bundle), Data: stored})
		}
		manifest := r.manifests[digest]
		if s.WholeManifests[manifest.Whole.Digest] == nil {
			manifest = splice.Of(manifest.Manifest())
		}
		manifest.AddTo(&stored.Manifests, &stored.Derived)
		size += manifest.Weight()
	}
	for _, data := range r.data {
		e := &events.Event{Subject: string(r.bundle), Data: data}
		if b := facts.Of(s).Bundles[r.bundle]; b != nil && b.Pending() {
			e.Cause = b.Asked
		}
		commit = append(commit, e)
	}
	return commit
}

// live is the hub's log.
type live struct{ *Service }

func (l live) read(read func(*state.State)) { l.runner.Read(read) }

func (l live) open(ctx context.Context, refs []events.SealedRef) (vault.Values, error) {
	return l.vault.Open(ctx, refs)
}

func (l live) record(ctx context.Context, r *result) error {
	if err := l.vault.Store(ctx, r.values); err != nil {
		return err
	}
	_, err := l.runner.Writer(Name).Write(ctx, func(s *state.State) ([]*events.Event, error) { return r.events(s), nil })
	return err
}

// trial is a plan's copy of the state. Its secret values never reach the vault.
type trial struct {
	*sim.Sim
	vault  *vault.Vault
	values vault.Values
}

func (t trial) read(read func(*state.State)) { read(t.State) }

func (t trial) open(ctx context.Context, refs []events.SealedRef) (vault.Values, error) {
	values, err := t.vault.Open(ctx, refs)
	for _, ref := range refs {
		if value, staged := t.values[ref]; staged && err == nil {
			values[ref] = value
		}
	}
	return values, err
}

func (t trial) record(_ context.Context, r *result) error {
	maps.Copy(t.values, r.values)
	if commit := r.events(t.State); len(commit) > 0 {
		return t.Append(Name, commit...)
	}
	return nil
}

// Settle is [sim.Sim.Settle] with this service too: it fetches and renders what a
// plan needs, and records it only in the simulation. Staged holds the secret
// values of the plan's own objects.
func (s *Service) Settle(ctx context.Context, hub *sim.Sim, staged vault.Values) error {
	t := trial{Sim: hub, vault: s.vault, values: vault.Values{}}
	maps.Copy(t.values, staged)
	jobs := map[events.Key]*job{}
	for seq := uint64(0); seq != hub.State.Cursor.Seq; {
		if err := hub.Settle(); err != nil {
			return err
		}
		seq = hub.State.Cursor.Seq
		for _, key := range affected(hub.State, nil) {
			if jobs[key] == nil {
				jobs[key] = s.newJob(key, t)
				jobs[key].planning = true
			}
			if _, err := jobs[key].run(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}
