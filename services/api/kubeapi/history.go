package kubeapi

import (
	"fmt"
	"slices"
	"sort"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage"
)

// What a History keeps of each kind.
const (
	historyChanges = 16384
	historyBytes   = 16 << 20
)

// Change is one step in an object's life. Old is nil for a creation, New for a deletion.
type Change struct {
	Version  uint64
	Old, New *Record
}

func (c Change) ref() Ref {
	if c.New != nil {
		return c.New.Ref
	}
	return c.Old.Ref
}

// written reports whether the stored object changed, not just its rendering.
func (c Change) written() bool {
	return c.Old == nil || c.New == nil || c.Old.Written != c.New.Written
}

// weight is the memory that only the history keeps alive.
func (c Change) weight() int {
	if c.Old == nil || !c.written() {
		return 0
	}
	return len(c.Old.Data)
}

// History holds the recent changes that watches and paged lists read. Each kind
// has its own bounded ring, so a busy kind neither wakes nor expires the others.
type History struct {
	mu    sync.Mutex
	floor uint64
	head  uint64
	// reached is at or above head, with no change in between.
	reached uint64
	rings   map[schema.GroupKind]*ring
}

type ring struct {
	floor   uint64 // every change after this version is held
	changes []Change
	bytes   int
	wake    chan struct{} // nil while nobody waits
}

// NewHistory returns a History that starts after the given version.
func NewHistory(version uint64) *History {
	return &History{floor: version, head: version, rings: map[schema.GroupKind]*ring{}}
}

// Append adds changes, which come in the order of their versions.
func (h *History) Append(changes ...Change) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, c := range changes {
		r := h.ring(c.ref().Kind)
		r.changes = append(r.changes, c)
		r.bytes += c.weight()
		for len(r.changes) > historyChanges || r.bytes > historyBytes {
			r.dropOldest()
		}
		r.notify()
		h.head = c.Version
	}
}

// Reach notes that no further change will have a version up to this one. Another
// replica may have given out such a version, which is then not in the future.
func (h *History) Reach(version uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reached = version
}

// notAhead refuses a version that the backend, now at current, has yet to reach.
func (h *History) notAhead(version, current uint64) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if version > max(current, h.reached) {
		return storage.NewTooLargeResourceVersionError(version, current, 0)
	}
	return nil
}

// Forget drops the changes up to a version. Readers behind it get 410 Gone.
func (h *History) Forget(version uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.floor, h.head = max(h.floor, version), max(h.head, version)
	for _, r := range h.rings {
		for len(r.changes) > 0 && r.changes[0].Version <= version {
			r.dropOldest()
		}
		r.floor = max(r.floor, version)
		r.notify()
	}
}

// Wake makes every watch look again, so that it finds its backend's new History.
func (h *History) Wake() { h.Forget(0) }

// since returns a kind's changes after a version, the version up to which that
// is complete, and a channel that closes at the kind's next change.
func (h *History) since(kind schema.GroupKind, version uint64) ([]Change, uint64, <-chan struct{}, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.ring(kind)
	if version < r.floor {
		return nil, 0, nil, apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", version, r.floor))
	}
	if r.wake == nil {
		r.wake = make(chan struct{})
	}
	first := sort.Search(len(r.changes), func(i int) bool { return r.changes[i].Version > version })
	return slices.Clone(r.changes[first:]), max(h.head, version), r.wake, nil
}

func (h *History) ring(kind schema.GroupKind) *ring {
	r := h.rings[kind]
	if r == nil {
		r = &ring{floor: h.floor}
		h.rings[kind] = r
	}
	return r
}

func (r *ring) dropOldest() {
	r.floor = r.changes[0].Version
	r.bytes -= r.changes[0].weight()
	r.changes[0] = Change{}
	r.changes = r.changes[1:]
}

func (r *ring) notify() {
	if r.wake != nil {
		close(r.wake)
		r.wake = nil
	}
}
