// Package bus connects the hub to NATS: a server embedded in the process, or
// an external cluster that runs the configuration from [Node.Files].
//
// The hub is in two accounts. Its own has JetStream, and no other client. The
// fleet's is where it meets agents and users, whom it admits one by one through
// auth callout, each to the few subjects that name them.
package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

// Options say which NATS server to run or to use.
type Options struct {
	Keys *pki.Keys
	// URL names external servers, separated by commas. If it is empty, a server
	// runs in this process, set up by the next four fields.
	URL string

	StoreDir string
	// Listen and WebSocketListen are HOST:PORT. The second may be empty.
	Listen, WebSocketListen string
	// Hosts are further names and addresses for the server's certificate.
	Hosts []string

	// Advertise lists the URLs that agents and users dial, if they are not
	// those of the listeners: tls://HOST:PORT or wss://HOST:PORT.
	Advertise []string
	// Logger defaults to slog.Default.
	Logger *slog.Logger
}

// Bus is a hub process's access to NATS.
type Bus struct {
	// Log is the connection in the hub's own account, which has JetStream.
	Log *nats.Conn
	// Fleet is the connection in the account of agents and users.
	Fleet *nats.Conn
	// Replicas is the number of copies that a stream should have.
	Replicas int

	options Options
	// credentials open the servers' accounts and sign the verdicts on clients.
	credentials *pki.Keys
	// signers holds a cachedSigner for each bus key, by its id.
	signers sync.Map
	server  *embedded // nil with an external NATS
	system  *nats.Conn
	servers int
	lobby   *lobby
	room    room
	// listening is closed once the embedded server has its port.
	listening chan struct{}
	closed    chan struct{}
	close     sync.Once
	// refusals keeps clients that try again and again from flooding the log.
	refusals rate.Sometimes
}

// Open starts the embedded server or connects to the external ones. It refuses
// external servers whose settings could lose an acknowledged write.
func Open(ctx context.Context, o Options) (*Bus, error) {
	if o.Logger == nil {
		o.Logger = slog.Default()
	}
	if len(o.Advertise) > 0 {
		if err := wire.CheckURLs(o.Advertise); err != nil {
			return nil, err
		}
	}
	b := &Bus{options: o, Replicas: 1, servers: 1, listening: make(chan struct{}), closed: make(chan struct{}), refusals: rate.Sometimes{First: 10, Interval: time.Minute}}
	if err := b.open(ctx); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

func (b *Bus) open(ctx context.Context) (err error) {
	b.credentials = b.options.Keys
	if b.options.URL == "" {
		// No other process needs the embedded server's accounts, and the server could
		// not change their credentials without a restart. So those are in no file.
		if b.credentials, err = pki.Throwaway(); err != nil {
			return err
		}
		if b.server, err = startServer(ctx, b.options, b.credentials.Ring()); err != nil {
			return err
		}
	}
	if b.Log, err = b.awaitConnection(ctx, hubAccount); err != nil {
		return err
	}
	if b.Fleet, err = b.awaitConnection(ctx, fleetAccount); err != nil {
		return err
	}
	if b.system, err = b.awaitConnection(ctx, systemAccount); err != nil {
		return err
	}
	if b.server == nil {
		if err = b.checkServers(ctx); err == nil {
			go b.watchServers()
		}
		return err
	}
	// A client that the server asks about in vain waits long for nothing. So the
	// questions are kept for Admit: the port for WebSocket is open already.
	return b.awaitClients()
}

// Listen opens the embedded server's port, and returns its address. Call it once, when
// the hub is ready: a fleet that connected sooner would slow the start that it waits for.
func (b *Bus) Listen() (net.Addr, error) {
	defer close(b.listening)
	err := b.server.listen()
	return b.server.Addr(), err
}

func (b *Bus) connect(account string) (*nats.Conn, error) {
	login := &login{keys: b.credentials, account: account}
	public, err := login.choose()
	if err != nil {
		return nil, err
	}
	log := b.options.Logger.With("account", account)
	complaints := rate.Sometimes{First: 10, Interval: 10 * time.Second}
	options := []nats.Option{
		nats.Name("pennant hub"), nats.Nkey(public, login.sign), nats.Timeout(10 * time.Second),
		nats.MaxReconnects(-1), nats.ReconnectWait(250 * time.Millisecond), nats.IgnoreAuthErrorAbort(),
		// A write fails while the server is away, and is not sent behind the caller's back later.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			complaints.Do(func() { log.Warn("bus error", "err", err) })
		}),
	}
	if account == systemAccount {
		// Each read of the API asks the servers on a subscription of its own, and the
		// default queue for their answers takes half a megabyte.
		options = append(options, nats.SyncQueueLen(64))
	}
	if b.server != nil {
		options = append(options, nats.InProcessServer(b.server))
	} else {
		options = append(options,
			nats.ClientTLSConfig(nil, login.beforeHandshake),
			nats.PingInterval(3*time.Second), nats.NoCallbacksAfterClientClose(),
			nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { log.Warn("lost NATS, reconnecting", "err", err) }))
	}
	conn, err := nats.Connect(b.options.URL, options...)
	if err != nil {
		return nil, fmt.Errorf("connect to NATS %s (it must run the configuration made from this hub's keys): %w", b.options.URL, err)
	}
	login.conn.Store(conn)
	return conn, nil
}

// Ready returns why the bus cannot be used at present, or nil.
func (b *Bus) Ready() error {
	if !b.Log.IsConnected() || !b.Fleet.IsConnected() {
		return errors.New("not connected to NATS")
	}
	return nil
}

// Close closes the connections and stops the embedded server.
func (b *Bus) Close() {
	b.close.Do(func() {
		close(b.closed)
		for _, conn := range []*nats.Conn{b.Fleet, b.Log, b.system} {
			conn.Close()
		}
		if b.server != nil {
			b.server.Shutdown()
			b.server.WaitForShutdown()
		}
	})
}

// URLs returns where agents and users reach the bus. A listener on all
// interfaces is named by apiHost, the host by which the caller reached the API.
func (b *Bus) URLs(apiHost string) []string {
	if len(b.options.Advertise) > 0 {
		return slices.Clone(b.options.Advertise)
	}
	if b.server == nil {
		return strings.Split(strings.ReplaceAll(b.options.URL, " ", ""), ",")
	}
	// A NATS client cannot mix the two kinds, and WebSocket is asked for on purpose.
	if b.options.WebSocketListen != "" {
		return []string{reachable("wss", b.options.WebSocketListen, b.server.WebsocketURL(), apiHost)}
	}
	select {
	case <-b.listening:
	case <-b.closed:
	}
	return []string{reachable("tls", b.options.Listen, b.server.ClientURL(), apiHost)}
}

// reachable joins the host that was asked for with the port that was bound.
func reachable(scheme, listen, bound, apiHost string) string {
	host, _, _ := net.SplitHostPort(listen)
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = (&url.URL{Host: apiHost}).Hostname()
	}
	return scheme + "://" + net.JoinHostPort(host, bound[strings.LastIndex(bound, ":")+1:])
}

func advertisedHosts(o Options) []string {
	hosts := slices.Clone(o.Hosts)
	for _, text := range o.Advertise {
		if u, err := url.Parse(text); err == nil {
			hosts = append(hosts, u.Hostname())
		}
	}
	return hosts
}
