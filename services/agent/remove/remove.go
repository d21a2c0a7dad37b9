// Package remove deletes or releases the objects that no placement wants any more.
package remove

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/apply"
	"github.com/pennant-fleet/pennant/services/agent/health"
	"github.com/pennant-fleet/pennant/services/agent/inventory"
	"github.com/pennant-fleet/pennant/services/agent/keep"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/agent/persist"
	"github.com/pennant-fleet/pennant/services/agent/result"
	"github.com/pennant-fleet/pennant/services/agent/wave"
	"github.com/pennant-fleet/pennant/services/internal/kube/fields"
)

// Remover removes one object during one turn.
type Remover struct {
	Client    *kube.Client
	Catalog   *kube.Catalog
	Guard     *keep.Guard
	Inventory *inventory.Inventory
	Saver     *persist.Saver
	Log       *slog.Logger
	Turn      *inventory.Turn
	Drift     interface{ Abandon() }
}

// Remove deals with an object that no placement wants any more. The result is nil once it is off the record.
func (m *Remover) Remove(ctx context.Context) (*result.Result, error) {
	r, live, err := m.find(ctx)
	switch {
	case err != nil:
		return nil, err
	case live == nil:
		return m.forget(), nil
	case m.Turn.Recognize(live) && m.Turn.Record.Inherited:
		return waiting("it is from the cluster's former hub; apply it to this one, or delete it on the member", time.Hour), nil
	case !m.Turn.Recognize(live) || m.Turn.Record.Keep || m.Turn.Order.Disposal == events.DisposalForget || m.coOwned(live):
		if err := m.release(ctx, r, live); err != nil {
			return nil, err
		}
		return m.forget(), nil
	case live.GetDeletionTimestamp() != nil:
		return m.finalizing(live), nil
	}
	if held, err := m.hold(ctx, live); held != nil || err != nil {
		return held, err
	}
	// With the order stored, a restart does not make the object again. A webhook
	// goes regardless, as it may be what keeps the store from working.
	if err := m.Saver.SaveAll(ctx); err != nil && wave.OfRemoval(m.Turn.Key) != wave.RemoveWebhooks {
		return nil, err
	}
	if !m.Turn.Current() {
		return result.Superseded, nil
	}
	rights := kube.Rights{Namespace: m.Turn.Key.Namespace(), Role: m.Turn.Record.Role}
	if m.Turn.Record.LetGo && m.Turn.Order.Disposal == "" {
		rights.Role = ""
	}
	if err := m.Client.With(rights).Delete(ctx, r, m.Turn.Key, live.GetUID()); err != nil {
		return nil, err
	}
	m.Turn.Deleted()
	m.Log.Info("deleted an object", "placement", m.Turn.Record.Owner, "object", m.Turn.Key)
	m.Turn.Live.Distrust = true
	live, err = m.Turn.Live.Read(ctx, r)
	if err != nil {
		return nil, err
	}
	if live == nil || live.GetUID() != m.Turn.Record.UID {
		return m.forget(), nil
	}
	return m.finalizing(live), nil
}

// find returns the object at any version. It returns nil only when there is surely none.
func (m *Remover) find(ctx context.Context) (r kube.Resource, live *kube.Object, err error) {
	served := false
	if m.Turn.Previous != nil {
		r, served = m.Catalog.Served().Find(m.Turn.Key.GroupKind(), m.Turn.Previous.Version)
	}
	if !served {
		r, err = m.Catalog.Find(ctx, m.Turn.Key, "")
	}
	if _, unserved := errors.AsType[*kube.NotServedError](err); unserved && !m.Catalog.Defines(m.Turn.Record.Definition) {
		return r, nil, nil
	}
	if err != nil || apply.Addressable(r, m.Turn.Key) != nil {
		return r, nil, err
	}
	// If the watch fails, read from the server. The caller then retries in place of waiting for an event.
	m.Turn.Live.Distrust = m.Turn.Follow(ctx, r) != nil || m.Turn.Live.Distrust
	live, err = m.Turn.Live.Read(ctx, r)
	return r, live, err
}

// coOwned reports whether something on the member has made itself an owner of the object.
func (m *Remover) coOwned(live *kube.Object) bool {
	var manifest fields.Map
	if m.Turn.Previous != nil {
		manifest, _ = apply.Decode(m.Turn.Previous)
	}
	return apply.OtherOwner(manifest, live) != ""
}

// finalizing is the result for an object whose deletion is under way.
func (m *Remover) finalizing(live *kube.Object) *result.Result {
	r := &result.Result{State: result.Starting, Reason: events.ReasonHeldByFinalizer, Message: health.BeingDeleted(live)}
	if m.Turn.Record.Definition != "" && time.Since(m.Turn.Since) < wave.Linger {
		r.Pending, r.Wake = true, wave.Linger
	}
	if m.Turn.Live.Sighting(m.Turn.Live.Watched()) == nil || !kube.Labelled(live) {
		r.Retry = time.Minute
	}
	return r
}

// release takes the agent's marks off an object that stays, and leaves all else as it is.
func (m *Remover) release(ctx context.Context, r kube.Resource, live *kube.Object) error {
	entries := live.GetManagedFields()
	others := slices.DeleteFunc(slices.Clone(entries), func(e metav1.ManagedFieldsEntry) bool { return e.Manager == kube.Manager })
	marked := len(others) < len(entries) || kube.Labelled(live) && live.GetUID() == m.Turn.Record.UID
	if !marked || !m.Turn.Current() {
		return nil
	}
	metadata := kube.ManagedFieldsPatch(others)
	metadata["labels"] = fields.Map{kube.ManagedLabel: nil}
	metadata["annotations"] = fields.Map{kube.DigestAnnotation: nil, kube.TokenAnnotation: nil}
	_, err := m.Client.Merge(ctx, r, m.Turn.Key, kube.MetadataPatch(live, metadata))
	return err
}

func (m *Remover) forget() *result.Result {
	m.Drift.Abandon()
	return m.Turn.Forget()
}
