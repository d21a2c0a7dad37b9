package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/warning"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/runner"
	"github.com/pennant-fleet/pennant/services/internal/state"
	"github.com/pennant-fleet/pennant/services/internal/status"
	"github.com/pennant-fleet/pennant/services/internal/vault"
)

// backend is the kubeapi.Backend on the fold.
type backend struct {
	runner    *runner.Runner
	vault     *vault.Vault
	history   *kubeapi.History
	committer *committer
	// userDefinition returns the CRD of a kind that a user defined, or nil.
	userDefinition func(schema.GroupKind) *kubeapi.CRD
}

func newBackend(r *runner.Runner, v *vault.Vault) *backend {
	return &backend{runner: r, vault: v, history: kubeapi.NewHistory(0), committer: newCommitter(r, v)}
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

// versionOf is above every version that the folded events gave out, and below all later ones.
func versionOf(s *state.State) uint64 { return (s.Cursor.Seq+1)<<state.VersionShift - 1 }

// observe feeds the history, which begins where the fold stood at the start.
func (b *backend) observe(s *state.State, change *state.Change) {
	if change == nil {
		b.history.Forget(versionOf(s))
		return
	}
	changes := make([]kubeapi.Change, len(change.Objects))
	for i, c := range change.Objects {
		changes[i] = kubeapi.Change{Version: c.Version, Old: recordOf(c.Old, 0), New: recordOf(c.New, c.Version)}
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
	b.runner.Read(read)
	return nil
}

func (b *backend) Get(ctx context.Context, ref kubeapi.Ref) (r *kubeapi.Record, version uint64, err error) {
	key := keyOf(ref)
	err = b.view(ctx, func(s *state.State) {
		r, version = recordOf(s.Objects[key], s.StatusVersions[key]), versionOf(s)
	})
	if tx := batchFrom(ctx); tx != nil {
		if staged := tx.get(key); staged != nil {
			r = staged.record
		}
	}
	return r, version, err
}

func (b *backend) List(ctx context.Context, kind schema.GroupKind, namespace string) (records []*kubeapi.Record, version uint64, err error) {
	err = b.view(ctx, func(s *state.State) {
		version = versionOf(s)
		var keys []events.Key
		if namespace == "" {
			keys = s.OfKind(kind.String())
		} else {
			keys = s.InNamespace(namespace)
		}
		groupKind := kind.String()
		for _, key := range keys {
			if key.GroupKind() == groupKind {
				records = append(records, recordOf(s.Objects[key], s.StatusVersions[key]))
			}
		}
	})
	return records, version, err
}

// Render opens an object's secret values and adds its present status.
func (b *backend) Render(ctx context.Context, r *kubeapi.Record) ([]byte, error) {
	render := b.addStatus
	if vault.Holds(r.Kind) {
		render = b.unseal
	}
	doc, err := render(ctx, r)
	if err == nil && batchFrom(ctx) != nil && callFrom(ctx).method == http.MethodPatch {
		return takeOverFromKubectl(doc)
	}
	return doc, err
}

func (b *backend) addStatus(ctx context.Context, r *kubeapi.Record) ([]byte, error) {
	var rendered json.RawMessage
	var err error
	b.runner.Read(func(s *state.State) {
		// The record may be of an object that has since been deleted and made anew.
		if o := s.Objects[keyOf(r.Ref)]; o != nil && (o.Version == r.Written || bytes.Contains(r.Data, []byte(o.UID))) {
			rendered, err = status.Of(s, o, callFrom(ctx).detail)
		}
	})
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
