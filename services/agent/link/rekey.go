package link

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// held says which of the hub's CAs the identity trusts, and which signed its certificate.
func (id *identity) held() events.AgentKeys {
	held := events.AgentKeys{HubCAs: pki.IDsIn([]byte(id.CA))}
	if certificate, err := x509.ParseCertificate(id.Certificate); err == nil {
		held.MemberCA = pki.IssuerID(certificate)
	}
	return held
}

// sharesCA reports whether two identities are for one hub, which has two CAs during a rotation.
func (id *identity) sharesCA(other *identity) bool {
	own := id.held().HubCAs
	return id.CA == other.CA || slices.ContainsFunc(other.held().HubCAs, func(ca string) bool { return slices.Contains(own, ca) })
}

// rekey gets a new certificate and the hub's present CAs, if the hub wants the
// agent to hold others than it does. The next hello tells the hub of them.
func (f *follower) rekey(ctx context.Context, wanted events.AgentKeys) {
	before := f.s.identity.held()
	if wanted.MemberCA == "" || wanted.Equal(before) {
		return
	}
	enrolled, err := ask[wire.Enrolled](ctx, f.s, wire.KindEnrol, wire.Enrol{Key: f.s.key})
	var certified *identity
	if err == nil {
		certified, err = f.keys.certify(ctx, f.s.identity, enrolled)
	}
	if err != nil {
		f.options.Log.Warn("cannot take up the hub's new keys yet", "err", err)
		time.AfterFunc(blockedPause, f.s.stale.Send)
		return
	}
	f.s.identity = certified
	if !certified.held().Equal(before) {
		f.options.Log.Info("took up the hub's new keys", "hubCAs", wanted.HubCAs)
		f.s.stale.Send()
	}
}
