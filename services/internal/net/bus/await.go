package bus

import (
	"context"
	"crypto/tls"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
)

// startWait is how long a hub waits for external servers that start along with it.
const startWait = time.Minute

// awaitConnection connects to an account, and tries again while no external
// server is up or has a name yet. A server with other keys is not waited for.
func (b *Bus) awaitConnection(ctx context.Context, account string) (*nats.Conn, error) {
	deadline := time.Now().Add(startWait)
	for try := 0; ; try++ {
		conn, err := b.connect(account)
		var untrusted *tls.CertificateVerificationError
		if err == nil || b.server != nil || errors.Is(err, nats.ErrAuthorization) || errors.As(err, &untrusted) || time.Now().After(deadline) {
			return conn, err
		}
		if try == 0 {
			b.options.Logger.Info("waiting for NATS", "for", startWait, "why", errors.Unwrap(err))
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(250 * time.Millisecond):
		}
	}
}
