package api_test

import (
	"context"
	"errors"
	"testing"

	"github.com/pennant-fleet/pennant/services/api"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/api/kubeapi/storagetest"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner/runnertest"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/net/bus/bustest"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// anyNamespace creates each namespace as it is needed, which the conformance functions do not.
type anyNamespace struct{ kubeapi.Backend }

func (b anyNamespace) Write(ctx context.Context, w kubeapi.Write) (*kubeapi.Record, error) {
	if w.Old == nil && w.Namespace != "" {
		_, err := b.Backend.Write(ctx, kubeapi.Write{
			Ref:  kubeapi.Ref{Kind: kubeapi.NamespaceKind, Name: w.Namespace},
			Data: []byte(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"` + w.Namespace + `"}}`),
		})
		if err != nil && !errors.Is(err, kubeapi.ErrConflict) {
			return nil, err
		}
	}
	return b.Backend.Write(ctx, w)
}

func TestStorageConformance(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) kubeapi.Backend {
		conn := bustest.Start(t, 1)
		return anyNamespace{api.StartBackend(t, runnertest.Start(t, conn, 1), must(vault.New(t.Context(), conn, 1, must(pki.Throwaway())(t)))(t))}
	}, "List", "ConsistentList") // these two count on consecutive resourceVersions
}
