package kubeapi

import (
	"context"
	"errors"
	"slices"
	"sort"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
)

// scope is the part of a kind that a list or a watch covers.
type scope struct {
	path      string
	recursive bool
	predicate storage.SelectionPredicate
}

func (s *store) scope(key string, opts storage.ListOptions) (scope, error) {
	path, err := s.path(key, opts.Recursive)
	return scope{path: path, recursive: opts.Recursive, predicate: opts.Predicate}, err
}

func (sc scope) covers(ref Ref) bool {
	if sc.recursive {
		return sc.path == "" || strings.HasPrefix(ref.path(), sc.path)
	}
	return ref.path() == sc.path
}

// mayMatch is the part of the predicate that needs no decoding.
func (sc scope) mayMatch(r *Record) bool {
	return r != nil && (sc.predicate.Label == nil || sc.predicate.Label.Matches(labels.Set(r.Labels)))
}

// match decodes a record if it passes the predicate, and otherwise returns nil.
func (s *store) match(ctx context.Context, sc scope, r *Record) (runtime.Object, error) {
	if !sc.mayMatch(r) {
		return nil, nil
	}
	obj := s.newFunc()
	if _, err := s.decode(ctx, r, obj); errors.Is(err, ErrVanished) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if ok, err := sc.predicate.Matches(obj); !ok || err != nil {
		return nil, err
	}
	return obj, nil
}

// snapshot returns the records in scope, in key order, as they were at a
// version, and that version. Version 0 means now.
func (s *store) snapshot(ctx context.Context, sc scope, version uint64) ([]*Record, uint64, error) {
	records, now, err := s.read(ctx, sc)
	if err == nil {
		err = s.backend.History().notAhead(version, now)
	}
	switch {
	case err != nil:
		return nil, 0, err
	case version == 0:
		version = now
	case version < now:
		changes, _, _, err := s.backend.History().since(s.kind, version)
		if err != nil {
			return nil, 0, err
		}
		records = undo(records, changes)
	}
	records = slices.DeleteFunc(records, func(r *Record) bool { return !sc.covers(r.Ref) })
	slices.SortFunc(records, func(a, b *Record) int {
		if a.Namespace == b.Namespace {
			return strings.Compare(a.Name, b.Name)
		}
		return strings.Compare(a.path(), b.path())
	})
	return records, version, nil
}

func (s *store) read(ctx context.Context, sc scope) ([]*Record, uint64, error) {
	if sc.recursive {
		return s.backend.List(ctx, s.kind, s.ref(sc.path).Namespace)
	}
	r, now, err := s.backend.Get(ctx, s.ref(sc.path))
	if r == nil {
		return nil, now, err
	}
	return []*Record{r}, now, err
}

// undo returns the records as they were before the changes.
func undo(records []*Record, changes []Change) []*Record {
	before := map[Ref]*Record{}
	for _, c := range slices.Backward(changes) {
		before[c.ref()] = c.Old
	}
	records = slices.DeleteFunc(records, func(r *Record) bool { _, changed := before[r.Ref]; return changed })
	for _, r := range before {
		if r != nil {
			records = append(records, r)
		}
	}
	return records
}

func (s *store) GetList(ctx context.Context, key string, opts storage.ListOptions, list runtime.Object) error {
	sc, err := s.scope(key, opts)
	if err != nil {
		return err
	}
	root := strings.TrimSuffix(s.prefix, "/") + "/"
	at, from, err := storage.ValidateListOptions(root+sc.path, versioner, opts)
	if err != nil {
		return err
	}
	var all []*Record
	version := uint64(at)
	if from != "" {
		all = s.paged.find(sc.path, version)
	}
	kept := all != nil
	if !kept {
		all, version, err = s.snapshot(ctx, sc, version)
	}
	if apierrors.IsResourceExpired(err) {
		return expiredList(from, root+sc.path)
	}
	if err != nil {
		return err
	}
	if err := s.notAhead(opts.ResourceVersion, version); err != nil {
		return err
	}
	records := all[sort.Search(len(all), func(i int) bool { return root+all[i].path() >= from }):]
	items, read, err := s.page(ctx, sc, records)
	if err != nil {
		return err
	}
	if err := meta.SetList(list, items); err != nil {
		return err
	}
	if read == len(records) {
		return versioner.UpdateList(list, version, "", nil)
	}
	if _, derived := s.backend.DerivedFrom(s.kind); derived && !kept {
		s.paged.keep(sc.path, version, all)
	}
	next, remaining, err := storage.PrepareContinueToken(root+records[read-1].path(), root+sc.path, int64(version), int64(len(records)), true, opts)
	if err != nil {
		return err
	}
	return versioner.UpdateList(list, version, next, remaining)
}

// page decodes matching records up to the limit, and says how many it looked at.
func (s *store) page(ctx context.Context, sc scope, records []*Record) (items []runtime.Object, read int, err error) {
	for _, r := range records {
		if limit := sc.predicate.Limit; limit > 0 && int64(len(items)) == limit {
			break
		}
		if err := ctx.Err(); err != nil {
			return nil, 0, err
		}
		obj, err := s.match(ctx, sc, r)
		if err != nil {
			return nil, 0, err
		}
		read++
		if obj != nil {
			items = append(items, obj)
		}
	}
	return items, read, nil
}

// expiredList starts with the words that Kubernetes' clients know. To a paged
// list it offers a token that goes on from the same key at the newest version.
func expiredList(from, prefix string) error {
	if from == "" {
		return apierrors.NewResourceExpired("The resourceVersion for the provided list is too old.")
	}
	token, err := storage.EncodeContinue(from, prefix, -1)
	if err != nil {
		return err
	}
	expired := apierrors.NewResourceExpired("The provided continue parameter is too old to display a consistent list result. List again, or go on with the token in this answer.")
	expired.ErrStatus.Continue = token
	return expired
}
