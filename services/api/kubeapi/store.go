package kubeapi

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage"
)

var versioner storage.APIObjectVersioner

// store is the storage.Interface of one kind at one API version.
type store struct {
	backend Backend
	kind    schema.GroupKind
	prefix  string
	codec   objectCodec
	newFunc func() runtime.Object
	paged   pagedLists
}

// NewStore returns the storage of a Go-typed kind whose keys start with prefix.
func NewStore(b Backend, kind schema.GroupKind, prefix string, codec runtime.Codec, newFunc func() runtime.Object) storage.Interface {
	return &store{backend: b, kind: kind, prefix: prefix, codec: typedCodec{codec}, newFunc: newFunc}
}

// path returns what follows the kind's prefix in a key.
func (s *store) path(key string, recursive bool) (string, error) {
	key, err := storage.PrepareKey(s.prefix, key, recursive)
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(key[len(s.prefix):], "/"), nil
}

func (s *store) ref(path string) Ref {
	if namespace, name, ok := strings.Cut(path, "/"); ok {
		return Ref{Kind: s.kind, Namespace: namespace, Name: name}
	}
	return Ref{Kind: s.kind, Name: path}
}

// decode fills into with the record as clients see it, and returns that JSON.
func (s *store) decode(ctx context.Context, r *Record, into runtime.Object) ([]byte, error) {
	data, err := s.backend.Render(ctx, r)
	if err != nil {
		return nil, err
	}
	if err := s.codec.decode(data, into); err != nil {
		return nil, storage.NewInternalError(fmt.Errorf("decode %s %s: %w", r.Kind, r.path(), err))
	}
	return data, versioner.UpdateObject(into, r.Version)
}

func (s *store) Get(ctx context.Context, key string, opts storage.GetOptions, out runtime.Object) error {
	path, err := s.path(key, false)
	if err != nil {
		return err
	}
	r, current, err := s.backend.Get(ctx, s.ref(path))
	if err != nil {
		return err
	}
	if err := s.notAhead(opts.ResourceVersion, current); err != nil {
		return err
	}
	if r != nil {
		if _, err = s.decode(ctx, r, out); !errors.Is(err, ErrVanished) {
			return err
		}
	}
	if opts.IgnoreNotFound {
		return runtime.SetZeroValue(out)
	}
	return storage.NewKeyNotFoundError(key, 0)
}

func (s *store) Create(ctx context.Context, key string, obj, out runtime.Object, _ uint64) error {
	path, err := s.path(key, false)
	if err != nil {
		return err
	}
	if version, err := versioner.ObjectResourceVersion(obj); err == nil && version != 0 {
		return storage.ErrResourceVersionSetOnCreate
	}
	err = s.put(ctx, current{ref: s.ref(path)}, obj, out)
	if errors.Is(err, ErrConflict) {
		return storage.NewKeyExistsError(key, 0)
	}
	return err
}

func (s *store) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, tryUpdate storage.UpdateFunc, _ runtime.Object) error {
	return s.modify(ctx, key, ignoreNotFound, preconditions, func(cur current) error {
		var meta storage.ResponseMeta
		if cur.record != nil {
			meta.ResourceVersion = cur.record.Version
		}
		obj, _, err := tryUpdate(cur.object, meta)
		if err != nil {
			return err
		}
		return s.put(ctx, cur, obj, out)
	})
}

func (s *store) Delete(ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, _ runtime.Object, _ storage.DeleteOptions) error {
	return s.modify(ctx, key, false, preconditions, func(cur current) error {
		if err := validate(ctx, cur.object); err != nil {
			return err
		}
		r, err := s.backend.Write(ctx, Write{Ref: cur.ref, Old: cur.record})
		if err != nil {
			return err
		}
		if err := s.codec.decode(cur.served, out); err != nil {
			return err
		}
		return versioner.UpdateObject(out, r.Version)
	})
}

// current is an object as a writer read it. Without a record, object is empty.
type current struct {
	ref    Ref
	record *Record
	served []byte
	object runtime.Object
}

// modify reads an object and calls write, again for as long as it loses a race.
func (s *store) modify(ctx context.Context, key string, ignoreNotFound bool, preconditions *storage.Preconditions, write func(current) error) error {
	path, err := s.path(key, false)
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		cur := current{ref: s.ref(path), object: s.newFunc()}
		if cur.record, _, err = s.backend.Get(ctx, cur.ref); err != nil {
			return err
		}
		if cur.record != nil {
			if cur.served, err = s.decode(ctx, cur.record, cur.object); err != nil {
				return err
			}
		} else if !ignoreNotFound {
			return storage.NewKeyNotFoundError(key, 0)
		}
		if err := preconditions.Check(key, cur.object); err != nil {
			return err
		}
		if err := write(cur); !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return ctx.Err()
}

func (s *store) put(ctx context.Context, cur current, obj, out runtime.Object) error {
	if err := versioner.PrepareObjectForStorage(obj); err != nil {
		return err
	}
	data, err := s.codec.encode(obj, cur.served)
	if err != nil {
		return err
	}
	r, err := s.backend.Write(ctx, Write{Ref: cur.ref, Old: cur.record, Data: data})
	if err != nil || out == nil || ctx.Value(unreadKey{}) != nil {
		return err
	}
	_, err = s.decode(ctx, r, out)
	return err
}

// notAhead refuses a resourceVersion that the backend has not reached.
func (s *store) notAhead(resourceVersion string, current uint64) error {
	wanted, err := versioner.ParseResourceVersion(resourceVersion)
	if err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("invalid resource version: %v", err))
	}
	return s.backend.History().notAhead(wanted, current)
}

func (s *store) Stats(ctx context.Context) (storage.Stats, error) {
	records, _, err := s.backend.List(ctx, s.kind, "")
	return storage.Stats{ObjectCount: int64(len(records))}, err
}

func (s *store) GetCurrentResourceVersion(ctx context.Context) (uint64, error) {
	_, version, err := s.backend.Get(ctx, Ref{Kind: s.kind})
	return version, err
}

func (s *store) Versioner() storage.Versioner { return versioner }
func (s *store) ReadinessCheck() error        { return nil }

// These three serve only Kubernetes' watch cache, which is not used.
func (s *store) RequestWatchProgress(context.Context) error          { return nil }
func (s *store) EnableResourceSizeEstimation(storage.KeysFunc) error { return nil }
func (s *store) CompactRevision() int64                              { return 0 }
