package kubeapi

import (
	"bytes"
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
)

// Memory is a Backend that keeps nothing beyond its process.
type Memory struct {
	mu      sync.RWMutex
	version uint64
	kinds   map[schema.GroupKind]map[Ref]*Record
	history *History
}

// NewMemory returns an empty Memory.
func NewMemory() *Memory {
	return &Memory{version: 1, kinds: map[schema.GroupKind]map[Ref]*Record{}, history: NewHistory(1)}
}

// Get implements Backend.
func (m *Memory) Get(_ context.Context, ref Ref) (*Record, uint64, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.kinds[ref.Kind][ref], m.version, nil
}

// List implements Backend.
func (m *Memory) List(_ context.Context, kind schema.GroupKind, namespace string) ([]*Record, uint64, error) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var records []*Record
	for ref, r := range m.kinds[kind] {
		if namespace == "" || ref.Namespace == namespace {
			records = append(records, r)
		}
	}
	return records, m.version, nil
}

// Render implements Backend.
func (m *Memory) Render(_ context.Context, r *Record) ([]byte, error) { return r.Data, nil }

// DerivedFrom implements Backend.
func (m *Memory) DerivedFrom(kind schema.GroupKind) (schema.GroupKind, bool) { return kind, false }

// History implements Backend.
func (m *Memory) History() *History { return m.history }

// Write implements Backend.
func (m *Memory) Write(_ context.Context, w Write) (*Record, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.kinds[w.Kind][w.Ref] != w.Old:
		return nil, ErrConflict
	case w.Data == nil:
		return m.delete(w.Old)
	case w.Old != nil && bytes.Equal(w.Old.Data, w.Data):
		return w.Old, nil
	}
	var object metav1.PartialObjectMetadata
	if err := json.Unmarshal(w.Data, &object); err != nil {
		return nil, err
	}
	m.version++
	r := &Record{Ref: w.Ref, Version: m.version, Written: m.version, Labels: object.Labels, Data: w.Data}
	if m.kinds[w.Kind] == nil {
		m.kinds[w.Kind] = map[Ref]*Record{}
	}
	m.kinds[w.Kind][w.Ref] = r
	m.history.Append(Change{Version: m.version, Old: w.Old, New: r})
	return r, nil
}

func (m *Memory) delete(old *Record) (*Record, error) {
	switch old.Kind {
	case NamespaceKind:
		for _, records := range m.kinds {
			for ref, r := range records {
				if ref.Namespace == old.Name {
					m.remove(r)
				}
			}
		}
	case CRDKind:
		var crd CRD
		if err := json.Unmarshal(old.Data, &crd); err != nil {
			return nil, err
		}
		for _, r := range m.kinds[KindOf(&crd)] {
			m.remove(r)
		}
	}
	m.remove(old)
	gone := *old
	gone.Version = m.version
	return &gone, nil
}

func (m *Memory) remove(r *Record) {
	m.version++
	delete(m.kinds[r.Kind], r.Ref)
	m.history.Append(Change{Version: m.version, Old: r})
}
