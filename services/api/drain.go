package api

import (
	"context"

	"github.com/nats-io/nats.go"
)

// Leave tells load balancers and clients to use other replicas. Every request is still served.
func (s *Service) Leave() { s.server.Leave() }

// Drain takes no more requests or published events, and waits until those under
// way are answered or ctx ends. Call it once, after Started and while Run runs.
func (s *Service) Drain(ctx context.Context) error {
	close(s.draining)
	if err := s.server.Drain(ctx); err != nil {
		return err
	}
	select {
	case <-s.drained:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// unsubscribeOnDrain leaves new events to other replicas. Those that have arrived are still delivered.
func (s *Service) unsubscribeOnDrain(ctx context.Context, subscription *nats.Subscription) {
	select {
	case <-s.draining:
		_ = subscription.Drain() // It fails only once the connection has closed, which ends the subscription too.
	case <-ctx.Done():
	}
}
