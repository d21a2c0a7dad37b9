package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/latest"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

var leaseKind = schema.GroupKind{Group: coordinationv1.GroupName, Kind: "Lease"}

// latestKinds are no part of history, so from feature level 2 they are kept out
// of the log. Leases come first, since controllers wait while they are moved.
var latestKinds = []schema.GroupKind{leaseKind, {Kind: "Event"}, {Group: eventsv1.GroupName, Kind: "Event"}}

// keptOutOfLog reports whether a state has a kind among the latest values. At
// level 1 it has not, because a replica of v0.1.0 may be serving it from the log.
func keptOutOfLog(s *state.State, kind schema.GroupKind) bool {
	return s.Features.Level() >= 2 && slices.Contains(latestKinds, kind)
}

// latestObject is an object among the latest values.
type latestObject struct {
	// Namespace is the UID of its namespace, which it does not outlive.
	Namespace string            `json:"namespace"`
	Labels    map[string]string `json:"labels,omitempty"`
	Object    json.RawMessage   `json:"object"`
}

type latestEntry = latest.Entry[latestObject]

func latestRecord(e *latestEntry) *kubeapi.Record {
	if e == nil {
		return nil
	}
	return &kubeapi.Record{Ref: refOf(events.Key(e.Key)), Version: e.Version, Written: e.Version, Labels: e.Value.Labels, Data: e.Value.Object}
}

// routedBackend is the backend with the latest kinds taken out of it.
type routedBackend struct {
	*backend
	latest *latestBackend
}

// For implements kubeapi.Router.
func (b routedBackend) For(kind schema.GroupKind) kubeapi.Backend {
	if slices.Contains(latestKinds, kind) {
		return b.latest
	}
	return b.backend
}

// latestBackend is the kubeapi.Backend of the latest kinds. Their resourceVersions
// are the store's, and at level 1 it leaves all to the log's backend.
type latestBackend struct {
	*backend
	bus *bus.Bus
	// raised is set once the fold is at level 2.
	raised atomic.Bool
	// moved has a channel for each kind, which closes once the log holds none of
	// it. Only then may mirror be used.
	moved  map[schema.GroupKind]chan struct{}
	mirror *latest.Mirror[latestObject]
	// changes is the store's history. Until the mirror has loaded, every version is too old for it.
	changes atomic.Pointer[kubeapi.History]
	// sweep wakes the upkeep.
	sweep wake.Signal
}

func newLatestBackend(log *backend, b *bus.Bus) *latestBackend {
	l := &latestBackend{backend: log, bus: b, moved: map[schema.GroupKind]chan struct{}{}, sweep: wake.New()}
	for _, kind := range latestKinds {
		l.moved[kind] = make(chan struct{})
	}
	l.changes.Store(kubeapi.NewHistory(math.MaxInt64))
	return l
}

// Loaded implements latest.Observer.
func (l *latestBackend) Loaded(version uint64) {
	l.changes.Swap(kubeapi.NewHistory(version)).Wake()
}

// Changed implements latest.Observer.
func (l *latestBackend) Changed(version uint64, before, after *latestEntry) {
	l.changes.Load().Append(kubeapi.Change{Version: version, Old: latestRecord(before), New: latestRecord(after)})
}

func (l *latestBackend) History() *kubeapi.History {
	if l.raised.Load() {
		return l.changes.Load()
	}
	return l.backend.History()
}

// outOfLog reports whether a request goes to the store, and waits until it can.
func (l *latestBackend) outOfLog(ctx context.Context, kind schema.GroupKind) (out bool, _ error) {
	if err := l.view(ctx, func(s *state.State) { out = keptOutOfLog(s, kind) }); err != nil || !out {
		return false, err
	}
	select {
	case <-l.moved[kind]:
		return true, nil
	case <-ctx.Done():
		return false, apierrors.NewServiceUnavailable("the hub has not finished moving this kind out of its log")
	}
}

// find returns the records of the entries that pick chooses, as of now.
func (l *latestBackend) find(ctx context.Context, pick func(map[string]*latestEntry) []*latestEntry) (records []*kubeapi.Record, version uint64, err error) {
	var found []*latestEntry
	for again := true; again; {
		if err = l.mirror.Sync(ctx); err == nil {
			l.mirror.Read(func(entries map[string]*latestEntry, at uint64) { found, version = pick(entries), at })
			again, err = l.removeOrphans(ctx, found)
		}
		if err != nil {
			return nil, 0, apierrors.NewServiceUnavailable(err.Error())
		}
	}
	for _, e := range found {
		records = append(records, latestRecord(e))
	}
	return records, version, nil
}

func (l *latestBackend) Get(ctx context.Context, ref kubeapi.Ref) (*kubeapi.Record, uint64, error) {
	if out, err := l.outOfLog(ctx, ref.Kind); err != nil {
		return nil, 0, err
	} else if !out {
		return l.backend.Get(ctx, ref)
	}
	records, version, err := l.find(ctx, func(entries map[string]*latestEntry) []*latestEntry {
		if e := entries[string(keyOf(ref))]; e != nil {
			return []*latestEntry{e}
		}
		return nil
	})
	if len(records) == 0 {
		return nil, version, err
	}
	return records[0], version, nil
}

func (l *latestBackend) List(ctx context.Context, kind schema.GroupKind, namespace string) ([]*kubeapi.Record, uint64, error) {
	if out, err := l.outOfLog(ctx, kind); err != nil {
		return nil, 0, err
	} else if !out {
		return l.backend.List(ctx, kind, namespace)
	}
	groupKind := kind.String()
	return l.find(ctx, func(entries map[string]*latestEntry) (found []*latestEntry) {
		for key, e := range entries {
			if key := events.Key(key); key.GroupKind() == groupKind && (namespace == "" || key.Namespace() == namespace) {
				found = append(found, e)
			}
		}
		return found
	})
}

func (l *latestBackend) Render(_ context.Context, r *kubeapi.Record) ([]byte, error) {
	return r.Data, nil
}

// Write stores an object at once. In a batch it only notes the change, which the
// batch makes after its commit.
func (l *latestBackend) Write(ctx context.Context, w kubeapi.Write) (*kubeapi.Record, error) {
	if out, err := l.outOfLog(ctx, w.Kind); err != nil {
		return nil, err
	} else if !out {
		return l.backend.Write(ctx, w)
	}
	c, err := latestChange(w)
	if err != nil {
		return nil, err
	}
	result := c.record
	if w.Data == nil {
		result = w.Old
	}
	tx := batchFrom(ctx)
	if tx != nil {
		tx.put(c)
	}
	if c.data == nil || tx != nil && !tx.committed {
		return result, nil
	}
	written := *result
	written.Version, err = l.store(ctx, c)
	written.Written = written.Version
	return &written, err
}

func latestChange(w kubeapi.Write) (*change, error) {
	c := &change{key: keyOf(w.Ref), old: w.Old, outOfLog: true, placedAsBefore: true}
	if w.Data == nil {
		c.data = &events.ObjectDeleted{Key: c.key}
		return c, nil
	}
	var obj unstructured.Unstructured
	if err := utiljson.Unmarshal(w.Data, &obj.Object); err != nil {
		return nil, err
	}
	doc, err := json.Marshal(obj.Object)
	if err != nil {
		return nil, err
	}
	if w.Old != nil && bytes.Equal(doc, w.Old.Data) {
		c.record = w.Old
		return c, nil
	}
	c.record, c.data = &kubeapi.Record{Ref: w.Ref, Version: 1, Labels: obj.GetLabels(), Data: doc}, &events.ObjectApplied{Key: c.key}
	return c, checkInput(c.key, doc)
}

// store makes a change, and returns its version.
func (l *latestBackend) store(ctx context.Context, c *change) (uint64, error) {
	var value *latestObject
	if c.record != nil {
		value = &latestObject{Labels: c.record.Labels, Object: c.record.Data}
		l.runner.Read(func(s *state.State) { value.Namespace = namespaceUID(s, c.key) })
		if value.Namespace == "" {
			return 0, kubeapi.NoNamespace(c.key.Namespace())
		}
	}
	var read uint64
	if c.old != nil {
		read = c.old.Written
	}
	version, err := l.mirror.Swap(ctx, string(c.key), read, value)
	if errors.Is(err, latest.ErrConflict) {
		return 0, kubeapi.ErrConflict
	}
	if err != nil {
		return 0, apierrors.NewServiceUnavailable(err.Error())
	}
	return version, nil
}

// namespaceUID returns the UID of an object's namespace, or nothing if that is gone or going.
func namespaceUID(s *state.State, key events.Key) string {
	if o := s.Objects[keyOf(kubeapi.Ref{Kind: kubeapi.NamespaceKind, Name: key.Namespace()})]; o != nil && !o.Deleting {
		return o.UID
	}
	return ""
}

// writeLatest makes the changes that a committed batch has staged to objects
// outside the log. It sends each request again, since a Lease may have been renewed meanwhile.
func (b *batch) writeLatest(ctx context.Context, staged *transaction) {
	ctx = withBatch(ctx, &transaction{author: staged.author, committed: true})
	for _, it := range b.items {
		switch c := staged.get(it.key); {
		case it.original != nil || c == nil || !c.outOfLog || c.data == nil:
		case b.deleting || it.pruned:
			// It may have gone with its namespace.
			if err := b.delete(ctx, it); !apierrors.IsNotFound(err) {
				it.err = err
			}
			it.action = events.Deleted
		default:
			it.err = b.apply(ctx, it)
		}
	}
}
