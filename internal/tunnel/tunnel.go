// Package tunnel opens a TCP connection through the proxy that HTTPS would use.
// The NATS client has no support for proxies of its own.
package tunnel

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/proxy"
)

// proxyTimeout bounds the talk with a proxy, which includes its own connecting.
const proxyTimeout = 30 * time.Second

// A Dialer connects directly or through a proxy.
type Dialer struct {
	// Timeout bounds the making of the first TCP connection.
	Timeout time.Duration
	// Proxy chooses as an [http.Transport]'s does. The default reads HTTPS_PROXY and NO_PROXY.
	Proxy func(*http.Request) (*url.URL, error)
}

// Dial is DialContext without a context, as a NATS client calls it.
func (d Dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

// DialContext connects to HOST:PORT. With a proxy, it is the proxy that resolves the host.
func (d Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if d.Proxy == nil {
		d.Proxy = http.ProxyFromEnvironment
	}
	via, err := d.Proxy(&http.Request{URL: &url.URL{Scheme: "https", Host: address}})
	if err != nil {
		return nil, err
	}
	direct := &net.Dialer{Timeout: d.Timeout}
	if via == nil {
		return direct.DialContext(ctx, network, address)
	}
	ctx, cancel := context.WithTimeout(ctx, proxyTimeout)
	defer cancel()
	conn, err := through(ctx, direct, via, address)
	if err != nil {
		// The local port would make each try look like a new trouble.
		if op := new(net.OpError); errors.As(err, &op) {
			err = op.Err
		}
		return nil, fmt.Errorf("the proxy %s: %w", via.Host, err)
	}
	return conn, nil
}

func through(ctx context.Context, direct *net.Dialer, via *url.URL, address string) (conn net.Conn, err error) {
	switch via.Scheme {
	case "http":
		conn, err = direct.DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "80")))
	case "https":
		conn, err = (&tls.Dialer{NetDialer: direct}).DialContext(ctx, "tcp", net.JoinHostPort(via.Hostname(), cmp.Or(via.Port(), "443")))
	default:
		socks, err := proxy.FromURL(via, direct)
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
	}
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	received := bufio.NewReader(conn)
	if err := connect(conn, received, via.User, address); err != nil {
		_ = conn.Close() // The first error is the one that explains.
		return nil, cmp.Or(ctx.Err(), err)
	}
	return buffered{conn, received}, nil
}

// connect asks an HTTP proxy for a tunnel.
func connect(conn net.Conn, received *bufio.Reader, user *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	response, err := http.ReadResponse(received, request) //nolint:bodyclose // The body is the tunnel.
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("it answered %q for %s; if that address needs no proxy, add it to NO_PROXY", response.Status, address)
	}
	return nil
}

// buffered keeps what arrived along with the proxy's answer, since a NATS server speaks first.
type buffered struct {
	net.Conn
	received *bufio.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.received.Read(p) }
