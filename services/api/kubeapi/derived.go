package kubeapi

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
)

// derivedPause is the least time between two looks at a derived kind.
const derivedPause = 100 * time.Millisecond

// shown is a derived object as a watch last saw it. A sum of 0 is unknown.
type shown struct {
	record *Record
	sum    uint64
}

// followDerived watches a kind that has no history of its own. After each change
// to the source kind it lists again and sends the difference, and then rests
// long enough to take at most a tenth of a core.
func (w *watcher) followDerived(ctx context.Context, source schema.GroupKind, version uint64, known []*Record) error {
	history, seed := w.store.backend.History(), maphash.MakeSeed()
	before := map[Ref]shown{}
	for _, r := range known {
		if w.scope.mayMatch(r) {
			before[r.Ref] = shown{record: r}
		}
	}
	for {
		// An expired history only means that there were many changes.
		if changes, _, wake, err := history.since(source, version); err == nil && len(changes) == 0 {
			select {
			case <-wake:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		start := time.Now()
		records, now, err := w.store.snapshot(ctx, w.scope, 0)
		if err != nil {
			return err
		}
		rest := max(derivedPause, 9*time.Since(start))
		if before, err = w.emitDifference(ctx, seed, before, records, now); err != nil {
			return err
		}
		version = now
		select {
		case <-time.After(rest):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// emitDifference ends with the deletions, or else with the newest object.
func (w *watcher) emitDifference(ctx context.Context, seed maphash.Seed, before map[Ref]shown, records []*Record, now uint64) (map[Ref]shown, error) {
	slices.SortStableFunc(records, func(a, b *Record) int { return cmp.Compare(a.Version, b.Version) })
	after := make(map[Ref]shown, len(records))
	for _, r := range records {
		old, known := before[r.Ref]
		if !w.scope.mayMatch(r) {
			continue
		}
		if known && old.record.Version == r.Version {
			after[r.Ref] = old
			continue
		}
		data, err := w.store.backend.Render(ctx, r)
		if errors.Is(err, ErrVanished) {
			continue
		} else if err != nil {
			return nil, err
		}
		after[r.Ref] = shown{r, maphash.Bytes(seed, data)}
		if after[r.Ref].sum == old.sum {
			continue
		}
		if err := w.emitRendered(ctx, r, data, known); err != nil {
			return nil, err
		}
	}
	for ref, old := range before {
		if _, kept := after[ref]; !kept {
			if err := w.emitVanished(ctx, old.record, now); err != nil {
				return nil, err
			}
		}
	}
	return after, nil
}

func (w *watcher) emitRendered(ctx context.Context, r *Record, data []byte, known bool) error {
	obj := w.store.newFunc()
	if err := errors.Join(w.store.codec.decode(data, obj), versioner.UpdateObject(obj, r.Version)); err != nil {
		return err
	}
	if ok, err := w.scope.predicate.Matches(obj); !ok || err != nil {
		return err
	}
	if known {
		return w.send(ctx, watch.Modified, obj)
	}
	return w.send(ctx, watch.Added, obj)
}

// emitVanished reports a deletion. Only the metadata is left to send.
func (w *watcher) emitVanished(ctx context.Context, r *Record, now uint64) error {
	obj := w.store.newFunc()
	m := obj.(metav1.Object)
	m.SetNamespace(r.Namespace)
	m.SetName(r.Name)
	m.SetLabels(r.Labels)
	if err := versioner.UpdateObject(obj, now); err != nil {
		return err
	}
	if ok, err := w.scope.predicate.Matches(obj); !ok || err != nil {
		return err
	}
	return w.send(ctx, watch.Deleted, obj)
}

// derivedAt returns the derived objects at a version. That is possible only if
// their source has not changed since, nor at it: the objects derived from one
// source share its version, and the client may have seen only some.
func (s *store) derivedAt(ctx context.Context, sc scope, source schema.GroupKind, version uint64) ([]*Record, error) {
	records, _, err := s.snapshot(ctx, sc, 0)
	if err != nil {
		return nil, err
	}
	changes, _, _, err := s.backend.History().since(source, version-1)
	if err == nil && len(changes) > 0 {
		err = apierrors.NewResourceExpired("this kind is computed on request and has changed: list it again")
	}
	return records, err
}
