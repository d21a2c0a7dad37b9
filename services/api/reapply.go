package api

import (
	"context"
	"fmt"

	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/utils/lru"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/schemas/placement"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

// applied holds the warnings of recent applies, by the sum of each one's input and result.
// Applying a manifest to its own result changes nothing, and a pipeline mostly does just
// that, so the slow merge can be left out.
var applied = lru.New(50_000)

// repeatable is false of the kinds whose apply depends on more than the manifest and the
// stored object: the hub's own, and those with secret values, which an apply may have to seal again.
func (it *item) repeatable() bool {
	group := it.kind().Group
	return group != pennant.Group && group != placement.Group && group != cluster.Group && !vault.Holds(it.kind())
}

// sumOfApply names an apply that has made, or would make, an object what it is.
func (b *batch) sumOfApply(it *item, stored []byte, placed []events.ManifestRef) events.Digest {
	var level int
	var schema uint64
	b.service.config.Runner.Read(func(s *state.State) {
		level = s.Features.Level()
		if crd := s.Objects[keyOf(kubeapi.Ref{Kind: kubeapi.CRDKind, Name: it.resource.Resource + "." + it.resource.Group})]; crd != nil {
			schema = crd.Seq
		}
	})
	return events.Sum(fmt.Appendf(nil, "%q %q %s %d %d %s %s", b.who.GetName(), it.key, it.sum, level, schema, events.Sum(stored), events.SumRefs(placed)))
}

func (b *batch) stored(it *item) (o *state.Object) {
	b.service.config.Runner.Read(func(s *state.State) { o = s.Objects[it.key] })
	return o
}

// applyAgain stages an item as unchanged if the object is the result of the same apply, and reports whether it is.
func (b *batch) applyAgain(ctx context.Context, it *item) bool {
	o := b.stored(it)
	if o == nil || !it.repeatable() {
		return false
	}
	warnings, known := applied.Get(b.sumOfApply(it, o.JSON, o.Placed))
	if !known || rpc.Authorize(request.WithUser(ctx, b.who), b.service.config.Authorizer, it.permission("patch")) != nil {
		return false
	}
	record := recordOf(o, 0)
	batchFrom(ctx).put(&change{key: it.key, old: record, record: record, placedAsBefore: true})
	it.action, it.warnings = events.Unchanged, warnings.([]string)
	return true
}

// rememberApply notes what an item's apply has given.
func (b *batch) rememberApply(it *item, c *change) {
	if !it.repeatable() || c.record == nil {
		return
	}
	var placed []events.ManifestRef
	if written, ok := c.data.(*events.ObjectApplied); ok {
		for _, manifest := range written.Placed {
			placed = append(placed, manifest.Ref())
		}
	} else if o := b.stored(it); o != nil && o.Version == c.record.Written {
		placed = o.Placed
	} else {
		return
	}
	applied.Add(b.sumOfApply(it, c.record.Data, placed), it.warnings)
}
