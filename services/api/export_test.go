package api

import (
	"context"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner/runnertest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
)

// StartBackend returns the storage on a log, without the server in front of it.
func StartBackend(t *testing.T, r *runner.Runner, v *vault.Vault) kubeapi.Backend {
	b := newBackend(r, v)
	b.userDefinition = func(schema.GroupKind) *kubeapi.CRD { return nil }
	b.stageHelmHooks = func(context.Context, *transaction, *change, kubeapi.Write) error { return nil }
	b.markTenantWritten = func(context.Context, events.Key, *unstructured.Unstructured) {}
	t.Cleanup(r.Observe(b.observe))
	runnertest.Go(t, b.committer.run)
	return b
}

// SweepTwice erases what the passing of the vault's grace would.
func (s *Service) SweepTwice(ctx context.Context) error {
	if err := s.sweep(ctx, time.Now()); err != nil {
		return err
	}
	return s.sweep(ctx, time.Now().Add(vault.Grace))
}

// Expire removes the Events that would be too old at a time.
func (s *Service) Expire(ctx context.Context, now time.Time) error { return s.latest.expire(ctx, now) }

// UseUpVersions leaves the replica no spare resourceVersion until the next event.
func (s *Service) UseUpVersions() {
	s.backend.runner.Read(func(st *state.State) {
		s.backend.spare.mu.Lock()
		defer s.backend.spare.mu.Unlock()
		s.backend.spare.spans[len(s.backend.spare.spans)-1].last = versionOf(st) - 1
	})
}
