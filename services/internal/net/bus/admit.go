package bus

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"errors"
	"fmt"
	"runtime"
	"time"

	fastjson "github.com/go-json-experiment/json/v1"
	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// Grant is what one connection may do.
type Grant struct {
	// Name identifies the connection to [Bus.Disconnect] and in NATS's monitoring.
	Name string
	// Publish and Subscribe list the subjects allowed. All others are denied.
	Publish, Subscribe []string
	// Expires is when the server closes the connection.
	Expires time.Time
}

// A MemberGate decides on an agent that has proved that it holds key, and
// shows a join token or a certificate.
type MemberGate func(ctx context.Context, key ed25519.PublicKey, token string) (Grant, error)

// ErrUndecided is a gate's answer when it cannot tell. The client is not
// refused: another hub process may know, or the client tries again.
var ErrUndecided = errors.New("the hub cannot tell at present")

// A UserGate returns an error if a login no longer counts.
type UserGate func(context.Context, pki.Login) error

// Admit answers the servers' questions about connecting agents and users until
// the bus is closed. Without a member gate it leaves agents to other hub processes.
//
// Every process that calls Admit answers every question and the first answer
// counts, so a process that hangs delays nobody.
func (b *Bus) Admit(members MemberGate, users UserGate) error {
	if err := b.awaitClients(); err != nil {
		return err
	}
	// More workers than cores, since a gate may wait for the log.
	for range 4 * runtime.GOMAXPROCS(0) {
		go func() {
			for msg := b.lobby.next(b.closed); msg != nil; msg = b.lobby.next(b.closed) {
				if err := b.answer(msg, members, users); err != nil && b.Log.IsConnected() {
					b.options.Logger.Warn("cannot answer NATS about a client", "err", err)
				}
			}
		}()
	}
	return nil
}

func (b *Bus) awaitClients() error {
	if b.lobby != nil {
		return nil
	}
	b.lobby = newLobby()
	if _, err := b.Log.Subscribe(server.AuthCalloutSubject, b.lobby.add); err != nil {
		return fmt.Errorf("admit clients to the bus: %w", err)
	}
	return b.Log.FlushTimeout(AdmitTimeout)
}

func (b *Bus) answer(msg *nats.Msg, members MemberGate, users UserGate) error {
	request, err := readQuestion(msg.Data)
	if err != nil {
		return err
	}
	signer, err := b.signerFor(request.Subject)
	if err != nil {
		return err
	}
	var grant Grant
	switch {
	case request.ConnectOptions.Nkey == "":
		grant, err = b.admitUser(request.ConnectOptions.Token, users)
	case members == nil:
		return nil
	default:
		grant, err = admitAgent(request, members)
	}
	if errors.Is(err, ErrUndecided) {
		return nil
	}
	response := jwt.NewAuthorizationResponseClaims(request.UserNkey)
	response.Audience = request.Server.ID
	if err != nil {
		b.refusals.Do(func() {
			b.options.Logger.Warn("refused a bus client", "from", request.ClientInformation.Host, "why", err)
		})
		response.Error = err.Error()
	} else if response.Jwt, err = grant.claims(request.UserNkey).Encode(signer); err != nil {
		return err
	}
	encoded, err := response.Encode(signer)
	if err != nil {
		return err
	}
	return msg.Respond([]byte(encoded))
}

// readQuestion leaves the JWT's signature unchecked, which saves much time when a fleet
// connects. A server signs with a key that it has made up, so that proves nothing. What
// counts is that only the servers and the hub can publish in the hub's account.
func readQuestion(token []byte) (request *jwt.AuthorizationRequestClaims, _ error) {
	parts := bytes.Split(token, []byte("."))
	if len(parts) != 3 {
		return nil, errors.New("the question is not a JWT")
	}
	payload, err := base64.RawURLEncoding.AppendDecode(nil, parts[1])
	if err != nil {
		return nil, err
	}
	request = new(jwt.AuthorizationRequestClaims)
	return request, fastjson.Unmarshal(payload, request)
}

// admitAgent checks that the client signed this connection's nonce. Unlike a
// TLS client certificate, that proof passes through an ingress.
func admitAgent(request *jwt.AuthorizationRequestClaims, gate MemberGate) (Grant, error) {
	options, nonce := request.ConnectOptions, request.ClientInformation.Nonce
	key, keyErr := nkeys.Decode(nkeys.PrefixByteUser, []byte(options.Nkey))
	signature, signatureErr := base64.RawURLEncoding.DecodeString(options.SignedNonce)
	if keyErr != nil || signatureErr != nil || nonce == "" || len(key) != ed25519.PublicKeySize ||
		!ed25519.Verify(key, []byte(nonce), signature) {
		return Grant{}, errors.New("the client does not hold the key that it names")
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return gate(ctx, key, options.Token)
}

func (g Grant) claims(userKey string) *jwt.UserClaims {
	claims := jwt.NewUserClaims(userKey)
	claims.Name, claims.Audience, claims.Expires = g.Name, fleetAccount, g.Expires.Unix()
	claims.Pub, claims.Sub = only(g.Publish), only(g.Subscribe)
	return claims
}

// only allows the given subjects. To NATS an empty list would allow all.
func only(subjects []string) jwt.Permission {
	if len(subjects) == 0 {
		return jwt.Permission{Deny: []string{">"}}
	}
	return jwt.Permission{Allow: subjects}
}

// cachedSigner signs with an expanded key. The library's key pair expands its
// seed at every use, which adds up when a whole fleet connects.
type cachedSigner struct {
	nkeys.KeyPair
	public  string
	private ed25519.PrivateKey
}

// signerFor returns the key that a server expects on the hub's verdicts. During a
// rotation the servers differ in that.
func (b *Bus) signerFor(issuer string) (nkeys.KeyPair, error) {
	for _, key := range b.credentials.Ring().Accepted(pki.Bus) {
		cached, known := b.signers.Load(key.ID)
		if !known {
			signer, err := newSigner(key)
			if err != nil {
				return nil, err
			}
			cached, _ = b.signers.LoadOrStore(key.ID, signer)
		}
		if signer := cached.(cachedSigner); signer.public == issuer {
			return signer, nil
		}
	}
	return nil, errors.New("the server's configuration is not from this process's keys")
}

func newSigner(key *pki.Key) (nkeys.KeyPair, error) {
	seed := key.Secret("bus issuer")
	pair, err := nkeys.FromRawSeed(nkeys.PrefixByteAccount, seed)
	public, err := publicKey(pair, err)
	return cachedSigner{pair, public, ed25519.NewKeyFromSeed(seed)}, err
}

func (s cachedSigner) PublicKey() (string, error)       { return s.public, nil }
func (s cachedSigner) Sign(data []byte) ([]byte, error) { return ed25519.Sign(s.private, data), nil }
