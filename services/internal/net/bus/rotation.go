package bus

import (
	"context"
	"crypto/x509"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// stampName is the entry in a server's metadata that says which keys its
// configuration was made from.
const stampName = "pennant_keys"

func stampOf(keys *pki.Ring) string { return keys.Stamp(pki.HubCA, pki.Bus) }

// StaleServers names the external servers whose configuration is not from the
// present keys, and counts those that do not answer.
func (b *Bus) StaleServers(ctx context.Context) (stale []string, silent int, err error) {
	if b.server != nil {
		return nil, 0, nil
	}
	silent, want := b.servers, stampOf(b.options.Keys.Ring())
	err = askServers(ctx, b, "VARZ", nil, func(info server.ServerInfo, v server.Varz) error {
		silent--
		if v.Metadata[stampName] != want {
			stale = append(stale, info.Name)
		}
		return nil
	})
	slices.Sort(stale)
	return stale, silent, err
}

// login lets each reconnection to an account use the keys as they are then.
type login struct {
	keys    *pki.Keys
	account string
	conn    atomic.Pointer[nats.Conn]
	user    nkeys.KeyPair
}

// choose takes up the bus key that is in use, and returns the account's public key.
func (l *login) choose() (_ string, err error) {
	l.user, err = accountUser(l.keys.Ring().InUse(pki.Bus), l.account)
	return publicKey(l.user, err)
}

func (l *login) sign(nonce []byte) ([]byte, error) { return l.user.Sign(nonce) }

// beforeHandshake returns the CAs to trust. The NATS library has no hook for the
// public key, so this one sets that too: it runs under the connection's lock,
// just before the library reads the key.
func (l *login) beforeHandshake() (_ *x509.CertPool, err error) {
	if conn := l.conn.Load(); conn != nil {
		conn.Opts.Nkey, err = l.choose()
	}
	return l.keys.Pool(), err
}
