package events

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/internal/tunnel"
)

const (
	// CredentialPath is where the hub's API serves a [Credential]. Each query
	// parameter "cluster" names a member stream that the caller wants to read.
	CredentialPath = "/pennant/bus"
	// CredentialHeader carries the credential's token in each request on the
	// bus. The subject names the user; the token adds their groups.
	CredentialHeader = "Pennant-Credential"

	connectTimeout = 30 * time.Second
)

// Credential is all that a NATS client needs to reach the hub for a short while.
type Credential struct {
	// URLs are the NATS servers, and CA, in PEM, signed their certificates.
	URLs []string `json:"urls"`
	CA   string   `json:"ca"`
	// Token is the NATS authentication token. The server closes the connection
	// when it ends, ValidSeconds after it was issued.
	Token        string `json:"token"`
	ValidSeconds int    `json:"validSeconds"`
	// User is who the hub takes the caller for.
	User           string `json:"user"`
	PublishSubject string `json:"publishSubject"`
	InboxPrefix    string `json:"inboxPrefix"`
}

// Conn is a user's connection to the bus. It renews its credential and
// reconnects until it is closed.
type Conn struct {
	*nats.Conn

	client   *http.Client
	endpoint string
	user     string

	mu               sync.Mutex
	credential       Credential
	fetched, renewAt time.Time
}

// Dial connects to the bus of the hub that config names. The connection can
// read the streams of the given clusters; Dial fails if one is forbidden.
// It uses config's proxy, or else that of HTTPS_PROXY and NO_PROXY.
func Dial(ctx context.Context, config *rest.Config, clusters ...string) (*Conn, error) {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	endpoint := base.JoinPath(CredentialPath)
	endpoint.RawQuery = url.Values{"cluster": clusters}.Encode()
	c := &Conn{client: client, endpoint: endpoint.String()}
	credential, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	c.user = credential.User
	servers := strings.Join(credential.URLs, ",")
	options := []nats.Option{nats.ClientTLSConfig(nil, c.roots),
		nats.Name("pennant client"), nats.CustomInboxPrefix(credential.InboxPrefix), nats.TokenHandler(c.token),
		nats.Timeout(connectTimeout), nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.IgnoreAuthErrorAbort(),
		// Of several addresses, one that does not answer must leave time for the next.
		nats.SetCustomDialer(tunnel.Dialer{Timeout: connectTimeout / 3, Proxy: config.Proxy}), nats.SkipHostLookup(),
		// The library's default prints every expiry of the credential.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}
	for start := time.Now(); ; {
		c.Conn, err = nats.Connect(servers, options...)
		if !BusIsBusy(err) || ctx.Err() != nil || time.Since(start) > connectTimeout {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("connect to the hub's bus at %s: %w", servers, err)
	}
	return c, nil
}

// BusIsBusy reports whether a connection failed only because it was not admitted
// in time. A server pings a client that has waited two seconds, and the NATS
// library takes that for a fault.
func BusIsBusy(err error) bool {
	var timeout net.Error
	return errors.As(err, &timeout) && timeout.Timeout() || err != nil && strings.Contains(err.Error(), "got 'PING'")
}

// TrustBus returns the option that makes a NATS client verify the bus at urls.
// Over WebSocket it trusts the system's authorities beside the hub's, because
// an ingress in front of the bus shows a certificate of its own.
func TrustBus(caPEM []byte, urls []string) (nats.Option, error) {
	roots, err := busRoots(caPEM, urls)
	return nats.Secure(&tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}), err
}

func busRoots(caPEM []byte, urls []string) (*x509.CertPool, error) {
	roots := x509.NewCertPool()
	if len(urls) > 0 && strings.HasPrefix(urls[0], "wss://") {
		if system, err := x509.SystemCertPool(); err == nil {
			roots = system
		}
	}
	if !roots.AppendCertsFromPEM(caPEM) {
		return nil, errors.New("the hub's CA is not a certificate in PEM")
	}
	return roots, nil
}

// User returns the name under which the hub knows this connection.
func (c *Conn) User() string { return c.user }

// Ask sends a request as this user and waits for the hub's answer. A request
// with no subject goes to the user's [PublishSubject].
func (c *Conn) Ask(ctx context.Context, request *nats.Msg) (*nats.Msg, error) {
	credential, err := c.current(ctx)
	if err != nil {
		return nil, err
	}
	if request.Subject == "" {
		request.Subject = credential.PublishSubject
	}
	if request.Header == nil {
		request.Header = nats.Header{}
	}
	request.Header.Set(CredentialHeader, credential.Token)
	return c.RequestMsgWithContext(ctx, request)
}

// roots starts each connection. It gets a new credential, since the hub's keys may
// have been rotated. If the hub's API is away it goes by the last one, and the
// client tries again when that is refused.
func (c *Conn) roots() (*x509.CertPool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	c.distrust()
	credential, _ := c.current(ctx)
	return busRoots([]byte(credential.CA), credential.URLs)
}

func (c *Conn) token() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.credential.Token
}

// distrust has the credential renewed at its next use, unless it has just been.
func (c *Conn) distrust() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.fetched) > time.Second {
		c.renewAt = time.Time{}
	}
}

// current returns the credential, renewed if half its life has passed.
func (c *Conn) current(ctx context.Context) (Credential, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().Before(c.renewAt) {
		return c.credential, nil
	}
	credential, err := c.fetch(ctx)
	if err != nil {
		return c.credential, fmt.Errorf("get a bus credential from the hub: %w", err)
	}
	c.credential, c.fetched = credential, time.Now()
	// Round(0) picks the wall clock, which keeps running while a laptop sleeps.
	c.renewAt = time.Now().Round(0).Add(time.Duration(credential.ValidSeconds) * time.Second / 2)
	return credential, nil
}

func (c *Conn) fetch(ctx context.Context) (credential Credential, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.endpoint, nil)
	if err != nil {
		return credential, err
	}
	response, err := c.client.Do(request)
	if err != nil {
		return credential, err
	}
	defer func() { _ = response.Body.Close() }()
	body := json.NewDecoder(io.LimitReader(response.Body, 1<<20))
	if response.StatusCode != http.StatusOK {
		var status metav1.Status
		if body.Decode(&status) != nil || status.Message == "" {
			return credential, fmt.Errorf("%s answered %s; is it a Pennant hub?", request.URL.Host, response.Status)
		}
		return credential, &apierrors.StatusError{ErrStatus: status}
	}
	err = body.Decode(&credential)
	return credential, err
}
