package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/warning"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/defaults"
	"github.com/pennant-fleet/pennant/services/api/fleetstatus"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/api/placed"
	"github.com/pennant-fleet/pennant/services/api/status"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
)

// backend is the kubeapi.Backend on the fold.
type backend struct {
	runner    *runner.Runner
	vault     *vault.Vault
	history   *kubeapi.History
	committer *committer
	commands  *commands
	fleet     *fleetstatus.Board
	spare     *spareVersions
	// version is that of the last change to an object. It changes with the state.
	version uint64
	// lastHeard returns when a cluster's agent last sent a heartbeat, which the log does not say.
	lastHeard func(cluster string) time.Time
	// userDefinition returns the CRD of a kind that a user defined, or nil.
	userDefinition func(schema.GroupKind) *kubeapi.CRD
	// stageHelmHooks adds to a write what follows from it, if it is that of a Helm release.
	stageHelmHooks func(context.Context, *transaction, *change, kubeapi.Write) error
	// markTenantWritten annotates an object if the request's user is a tenant.
	markTenantWritten func(context.Context, events.Key, *unstructured.Unstructured)
}

func newBackend(r *runner.Runner, v *vault.Vault) *backend {
	b := &backend{runner: r, vault: v, history: kubeapi.NewHistory(1), version: 1, committer: newCommitter(r, v), commands: &commands{runner: r}}
	b.fleet, b.spare = fleetstatus.New(b), newSpareVersions()
	return b
}

func keyOf(ref kubeapi.Ref) events.Key {
	return events.NewKey(ref.Kind.Group, ref.Kind.Kind, ref.Namespace, ref.Name)
}

func refOf(key events.Key) kubeapi.Ref {
	return kubeapi.Ref{Kind: schema.GroupKind{Group: key.Group(), Kind: key.Kind()}, Namespace: key.Namespace(), Name: key.Name()}
}

func recordOf(o *state.Object, version uint64) *kubeapi.Record {
	if o == nil {
		return nil
	}
	return &kubeapi.Record{Ref: refOf(o.Key), Version: max(version, o.Version), Written: o.Version, Labels: o.Labels, Data: o.JSON}
}

// versionAt returns the version to list a kind at. Views share their source's
// version, so theirs must lie beyond it to say that all have been seen.
func (b *backend) versionAt(s *state.State, kind schema.GroupKind) uint64 {
	if isView(kind) {
		return max(beforeSpare(s), b.spare.last()+1)
	}
	return max(b.version, b.spare.last())
}

// versionOf is above every version that the folded events gave out, and below all later ones.
func versionOf(s *state.State) uint64 { return s.Restores.FirstVersion(s.Cursor.Seq+1) - 1 }

// observe feeds the history, which begins where the fold stood at the start.
func (b *backend) observe(s *state.State, change *state.Change) {
	b.history.Reach(versionOf(s))
	b.fleet.Observe(s, change)
	if change == nil {
		// The two events that open a log change no object, so no history is missing yet.
		if s.Cursor.Seq > 2 || len(s.Objects) > 0 {
			b.version = beforeSpare(s)
			b.history.Forget(b.version)
		}
		return
	}
	changes := make([]kubeapi.Change, len(change.Objects))
	for i, c := range change.Objects {
		changes[i] = kubeapi.Change{Version: c.Version, Old: recordOf(c.Old, 0), New: recordOf(c.New, c.Version)}
		b.version = c.Version
		delete(b.spare.byKey, c.Key)
	}
	b.history.Append(changes...)
}

func (b *backend) History() *kubeapi.History { return b.history }

// view reads a state that has every write acknowledged before the request came.
func (b *backend) view(ctx context.Context, read func(*state.State)) error {
	if c := callFrom(ctx); !c.synced.Load() && batchFrom(ctx) == nil {
		if err := b.runner.Sync(ctx); err != nil {
			return apierrors.NewServiceUnavailable(err.Error())
		}
		c.synced.Store(true)
	}
	b.read(read)
	return nil
}

// read calls read with the state, while neither that nor any resourceVersion changes.
func (b *backend) read(read func(*state.State)) {
	b.runner.Read(func(s *state.State) {
		b.spare.mu.RLock()
		defer b.spare.mu.RUnlock()
		read(s)
	})
}

func (b *backend) Get(ctx context.Context, ref kubeapi.Ref) (r *kubeapi.Record, version uint64, err error) {
	key := keyOf(ref)
	err = b.view(ctx, func(s *state.State) {
		r, version = b.current(s, key), b.versionAt(s, ref.Kind)
		if isView(ref.Kind) && ref.Name != "" {
			if views := b.viewRecords(ref.Kind, display.Views(s, ref.Kind.Kind, ref.Namespace, ref.Name)); len(views) > 0 {
				r = views[0]
			}
		}
	})
	if tx := batchFrom(ctx); tx != nil {
		if staged := tx.get(key); staged != nil {
			r = staged.record
		}
	}
	return r, version, err
}

func (b *backend) List(ctx context.Context, kind schema.GroupKind, namespace string) (records []*kubeapi.Record, version uint64, err error) {
	if isView(kind) {
		return b.listViews(ctx, kind, namespace)
	}
	err = b.view(ctx, func(s *state.State) {
		version = b.versionAt(s, kind)
		var keys []events.Key
		if namespace == "" {
			keys = s.OfKind(kind.String())
		} else {
			keys = s.InNamespace(namespace)
		}
		groupKind := kind.String()
		for _, key := range keys {
			if key.GroupKind() == groupKind {
				records = append(records, b.current(s, key))
			}
		}
	})
	return records, version, err
}

// Render opens an object's secret values, and adds its defaults and its present status.
func (b *backend) Render(ctx context.Context, r *kubeapi.Record) ([]byte, error) {
	if isView(r.Kind) {
		return b.renderView(r)
	}
	if vault.Holds(r.Kind) {
		opened, err := b.unseal(ctx, r)
		if err != nil {
			return nil, err
		}
		r = new(*r)
		r.Data = opened
	}
	if call := callFrom(ctx); call.method != http.MethodGet {
		call.stored.Store(r)
	}
	doc, err := b.addStatus(ctx, r)
	if err == nil {
		doc, err = defaults.Add(r.Kind, doc)
	}
	if err == nil && r.Kind.String() == "Secret" && callFrom(ctx).style == placed.Apply {
		doc, err = ownStringDataAsData(doc)
	}
	if err == nil && batchFrom(ctx) != nil && callFrom(ctx).method == http.MethodPatch {
		return takeOverFromKubectl(doc)
	}
	return doc, err
}

func (b *backend) addStatus(ctx context.Context, r *kubeapi.Record) ([]byte, error) {
	var rendered, fromFleet json.RawMessage
	var err error
	b.runner.Read(func(s *state.State) {
		// The record may be of an object that has since been deleted and made anew.
		if o := s.Objects[keyOf(r.Ref)]; o != nil && (o.Version == r.Written || bytes.Contains(r.Data, []byte(o.UID))) {
			if name, isCluster := o.Key.Cluster(); isCluster && b.lastHeard != nil {
				rendered, err = status.ClusterHeardAt(s, o, b.lastHeard(name))
			} else {
				rendered, err = display.Status(s, o, callFrom(ctx).detail)
			}
			fromFleet = b.fleet.Status(s, o)
		}
	})
	if fromFleet != nil {
		callFrom(ctx).showedFleetStatus.Store(true)
		return withStatus(r.Data, fromFleet)
	}
	if err != nil || rendered == nil {
		return r.Data, err
	}
	return withStatus(r.Data, rendered)
}

func (b *backend) unseal(ctx context.Context, r *kubeapi.Record) ([]byte, error) {
	if tx := batchFrom(ctx); tx != nil {
		if staged := tx.get(keyOf(r.Ref)); staged != nil && staged.plain != nil {
			return staged.plain, nil // its values are not in the vault yet
		}
	}
	doc, complete, err := b.vault.Unseal(ctx, r.Data)
	if err != nil {
		return nil, apierrors.NewServiceUnavailable(err.Error())
	}
	if !complete {
		warning.AddWarning(ctx, "", fmt.Sprintf("%s has a secret value that cannot be opened and shows a placeholder; write the value again", keyOf(r.Ref)))
	}
	return doc, nil
}

func withStatus(doc []byte, status json.RawMessage) ([]byte, error) {
	if !bytes.Contains(doc, []byte(`"status":`)) {
		return slices.Concat(doc[:bytes.LastIndexByte(doc, '}')], []byte(`,"status":`), status, []byte("}")), nil
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(doc, &fields); err != nil {
		return nil, err
	}
	fields["status"] = status
	return json.Marshal(fields)
}
