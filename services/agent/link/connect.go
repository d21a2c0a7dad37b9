package link

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

var (
	errRefused    = errors.New("the hub refuses this agent")
	errBusy       = errors.New("no answer in time")
	errRenewalDue = errors.New("the certificate is due for renewal")
)

// connect returns a session with a valid certificate, which it first gets or
// renews if need be.
func (l *Link) connect(ctx context.Context) (s *session, err error) {
	var errs []error
	for _, id := range l.keys.candidates() {
		if s, err = l.connectAs(ctx, id); err == nil {
			if l.keys.Joining != nil {
				l.options.Log.Warn("keeping the present identity; the join file is not used",
					"cluster", s.agent.Cluster, "joinFileFor", l.keys.Joining.Cluster, "why", errors.Join(errs...))
			}
			return s, nil
		}
		errs = append(errs, err)
		sameHub := l.keys.Joining != nil && id.sharesCA(l.keys.Joining) && slices.Equal(id.URLs, l.keys.Joining.URLs)
		if id == l.keys.Current && sameHub && !errors.Is(err, errRefused) {
			break
		}
	}
	return nil, errors.Join(errs...)
}

func (l *Link) connectAs(ctx context.Context, id *identity) (*session, error) {
	s, err := l.dial(ctx, id)
	if err != nil || time.Now().Before(id.RenewAt) {
		return s, err
	}
	joining := id == l.keys.Joining
	enrolled, err := ask[wire.Enrolled](ctx, s, wire.KindEnrol, wire.Enrol{Key: s.key, Token: l.keys.pass(id).Token})
	s.close(nil)
	certified := id
	if err == nil {
		certified, err = l.keys.certify(ctx, id, enrolled)
	}
	switch {
	case err != nil && joining:
		return nil, fmt.Errorf("join: %w", err)
	case err != nil:
		// The present certificate may be good for a while yet.
		l.options.Log.Warn("cannot renew the certificate", "err", err)
		id.RenewAt, certified = time.Now().Add(time.Minute), id
	case joining:
		l.joined.Store(true)
		l.options.Log.Info("joined the hub", "cluster", id.Cluster)
	}
	return l.dial(ctx, certified)
}

func (l *Link) dial(ctx context.Context, id *identity) (*session, error) {
	s, err := openSession(ctx, id, l.keys.pass(id), l.id, l.spread)
	if errors.Is(err, nats.ErrAuthorization) {
		return nil, l.keys.refusal(id)
	} else if events.BusIsBusy(err) {
		return nil, fmt.Errorf("connect to %s: %w", strings.Join(id.URLs, ", "), errBusy)
	} else if errors.As(err, new(x509.UnknownAuthorityError)) {
		return nil, fmt.Errorf("connect to %s: %w; if the hub's CA was replaced while this agent was away, run `pennant join %s` for a new join file",
			strings.Join(id.URLs, ", "), err, id.Cluster)
	} else if err != nil {
		// Without the local port, which would make each try look like a new trouble.
		if op := new(net.OpError); errors.As(err, &op) {
			err = op.Err
		}
		return nil, fmt.Errorf("connect to %s: %w", strings.Join(id.URLs, ", "), err)
	}
	return s, nil
}
