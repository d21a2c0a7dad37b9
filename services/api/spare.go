package api

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/storage"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/fleetstatus"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/statuskind"
)

// A change of an object's status across the fleet is no event, and still needs a
// resourceVersion. Each event leaves the upper half of its versions spare, and a replica
// gives those out until the next event. It starts at a point of its own, so that it can
// tell a version of another replica, which says nothing of what a client has seen here.
const (
	versionsPerEvent = 1 << state.VersionShift
	spareFrom        = versionsPerEvent / 2
	// spareStride leaves a version between two changes, at which views can be listed.
	spareStride = 2
	// maxSpans is how many events' spare versions a replica remembers to have given out.
	maxSpans = 1 << 14
)

func isSpare(version uint64) bool { return version%versionsPerEvent > spareFrom }

// beforeSpare is above every version that the folded events gave out, and below the last one's spare versions.
func beforeSpare(s *state.State) uint64 { return s.Restores.FirstVersion(s.Cursor.Seq) + spareFrom }

// spareVersions are those that this replica has given out.
type spareVersions struct {
	// start is how far above beforeSpare it begins.
	start uint64

	// mu is taken under the runner's lock.
	mu    sync.RWMutex
	byKey map[events.Key]uint64
	spans []span
}

// span is a run of versions, both ends included.
type span struct{ first, last uint64 }

func newSpareVersions() *spareVersions {
	return &spareVersions{start: 1 + rand.Uint64N(spareFrom/2), byKey: map[events.Key]uint64{}}
}

func (v *spareVersions) last() uint64 {
	if len(v.spans) == 0 {
		return 0
	}
	return v.spans[len(v.spans)-1].last
}

func (v *spareVersions) next(s *state.State) uint64 {
	return max(v.last()+spareStride, beforeSpare(s)+v.start)
}

func (v *spareVersions) give(s *state.State, key events.Key) uint64 {
	version := v.next(s)
	if version == v.last()+spareStride {
		v.spans[len(v.spans)-1].last = version
	} else {
		v.spans = append(v.spans[max(0, len(v.spans)-maxSpans):], span{version, version})
	}
	v.byKey[key] = version
	return version
}

// current returns an object's record, or nil. The caller holds the runner's lock and b.spare.mu.
func (b *backend) current(s *state.State, key events.Key) *kubeapi.Record {
	return recordOf(s.Objects[key], max(s.StatusVersions[key], b.spare.byKey[key]))
}

// Resumes implements kubeapi.Resumer.
func (b *backend) Resumes(kind schema.GroupKind, version uint64) bool {
	if !isSpare(version) || fleetstatus.KindOf(keyOf(kubeapi.Ref{Kind: kind})) == statuskind.None {
		return true
	}
	b.spare.mu.RLock()
	defer b.spare.mu.RUnlock()
	return slices.ContainsFunc(b.spare.spans, func(s span) bool { return s.first <= version && version <= s.last })
}

// overlookStatus lets an update through whose resourceVersion is out of date only because the fleet's status has changed.
func (b *backend) overlookStatus(ctx context.Context, a admission.Attributes) {
	stored := callFrom(ctx).stored.Load()
	obj, isObject := a.GetObject().(metav1.Object)
	old, isUpdate := a.GetOldObject().(metav1.Object)
	if stored == nil || !isObject || !isUpdate {
		return
	}
	read, err := storage.APIObjectVersioner{}.ParseResourceVersion(obj.GetResourceVersion())
	if err != nil || read < stored.Written || !isSpare(read) && !isSpare(stored.Version) {
		return
	}
	b.runner.Read(func(s *state.State) {
		if read <= versionOf(s) {
			obj.SetResourceVersion(old.GetResourceVersion())
		}
	})
}
