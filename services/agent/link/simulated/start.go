package simulated

import (
	"context"
	"log/slog"

	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/members/join"
)

// Start registers a cluster with the hub that config names, and runs a healthy
// member for it until ctx ends. It does not wait for the member to join.
func Start(ctx context.Context, config *rest.Config, name string, labels map[string]string) (*Member, error) {
	m := New(Options{})
	return m, m.Start(ctx, config, name, labels)
}

// Start is like the function [Start], for a member with options.
func (m *Member) Start(ctx context.Context, config *rest.Config, name string, labels map[string]string) error {
	file, err := join.Register(ctx, config, join.Options{Name: name, Labels: labels})
	if err != nil {
		return err
	}
	hub, err := m.link(ctx, link.Options{Join: file.Encode(), Read: m.options.Read, Log: slog.New(slog.DiscardHandler)})
	if err == nil {
		go func() {
			if err := hub.Run(ctx, m); err != nil {
				slog.Error("a simulated member has stopped", "cluster", name, "err", err)
			}
		}()
	}
	return err
}
