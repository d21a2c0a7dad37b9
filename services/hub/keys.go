package hub

import (
	"bytes"
	"context"
	"log/slog"
	"path/filepath"
	"time"

	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/pennant-fleet/pennant/services/api/users"
	"github.com/pennant-fleet/pennant/services/hub/rotation"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

const (
	adminLifetime = 365 * 24 * time.Hour
	// recordWait bounds how long a start waits to put the administrator's certificate on record.
	recordWait = 10 * time.Second
)

// prepareKeys checks the keys against the log, and sets up what depends on both.
func (h *Hub) prepareKeys(ctx context.Context) (err error) {
	h.Runner.Read(func(s *state.State) { err = rotation.CheckStart(s, h.keys.Ring()) })
	if err != nil {
		return err
	}
	h.gate = users.NewGate(h.Runner, h.keys, h.Bus)
	h.rotation = &rotation.Follower{Process: h.name, Keys: h.keys, Runner: h.Runner, Bus: h.Bus, Vault: h.vault, Changed: h.keysChanged}
	if !h.options.runs(runner.API) {
		return nil
	}
	h.spawn(ctx, "users", h.gate.Run)
	h.Kubeconfig = filepath.Join(h.options.Data, KubeconfigFile)
	return h.writeKubeconfig(ctx)
}

func (h *Hub) followKeys(ctx context.Context) error {
	if err := h.rotation.Start(ctx); err != nil {
		return err
	}
	h.spawn(ctx, "follow the keys", func(ctx context.Context) error { return h.rotation.Run(ctx, h.options.runs(runner.API)) })
	return nil
}

func (h *Hub) keysChanged(ctx context.Context) error {
	h.gate.Review()
	if h.members != nil {
		h.members.KeysChanged()
	}
	if h.Kubeconfig == "" || bytes.Equal(h.kubeconfigCAs, h.keys.CAPEM()) {
		return nil
	}
	return h.writeKubeconfig(ctx)
}

func (h *Hub) writeKubeconfig(ctx context.Context) error {
	pair, err := h.keys.User("admin", []string{user.SystemPrivilegedGroup}, adminLifetime)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, recordWait)
	defer cancel()
	// A hub whose log takes no writes must still let its administrator in.
	if err := h.gate.Record(ctx, pair.Cert, ""); err != nil {
		slog.Warn("cannot put the certificate of "+KubeconfigFile+" on record", "err", err)
	}
	cas := h.keys.CAPEM()
	kubeconfig, err := pki.Kubeconfig(h.URL, cas, "admin", pair)
	if err == nil {
		err = pki.WriteFile(h.Kubeconfig, kubeconfig)
	}
	if err == nil {
		h.kubeconfigCAs = cas
	}
	return err
}
