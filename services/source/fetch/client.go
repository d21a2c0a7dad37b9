package fetch

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/source/address"
)

// Credentials is the data of the Secret that a source names.
type Credentials map[string][]byte

// Client makes the requests of one fetch. They share its limits, and it is not
// for concurrent use.
type Client struct {
	allowed     Allowed
	limits      Limits
	credentials Credentials
	// home is the source's host and port. No other is sent the credentials.
	home      string
	transport *http.Transport

	downloaded, unpacked int64
}

// NewClient prepares to fetch a source and what it depends on. Close it afterwards.
func NewClient(source *pennant.BundleSource, allowed Allowed, credentials Credentials, limits Limits) (*Client, error) {
	u, err := address.Parse(URLOf(source))
	if err != nil {
		return nil, fmt.Errorf("the source's url %w", err)
	}
	c := &Client{allowed: allowed, limits: limits, credentials: credentials, home: address.Origin(u)}
	if u.Scheme == "oci" {
		c.home = address.Origin(&url.URL{Scheme: allowed.registryScheme(u), Host: registryHost(u)})
	}
	c.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true}
	if certificates := credentials["ca.crt"]; certificates != nil {
		pool, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		if !pool.AppendCertsFromPEM(certificates) {
			return nil, errors.New("the Secret's ca.crt holds no PEM certificate")
		}
		c.transport.TLSClientConfig = &tls.Config{RootCAs: pool, MinVersion: tls.VersionTLS12}
	}
	return c, nil
}

// Close drops the client's connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// guarded sends the requests that permit accepts. A redirect is a request like any other.
func (c *Client) guarded(permit func(*url.URL) bool) roundTripper {
	return func(r *http.Request) (*http.Response, error) {
		if !permit(r.URL) {
			return nil, &ForbiddenError{address.Shown(r.URL)}
		}
		// Go would keep the header on a redirect to another port or to a subdomain.
		if r.Response != nil && address.Origin(r.URL) != c.home {
			r = r.Clone(r.Context())
			r.Header.Del("Authorization")
		}
		response, err := c.transport.RoundTrip(r)
		if err == nil {
			response.Body = c.metered(response.Body)
		}
		return response, err
	}
}

// web returns the HTTP client for Git and Helm repositories.
func (c *Client) web() *http.Client {
	send := c.guarded(c.allowed.covers)
	return &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
		if address.Origin(r.URL) != c.home {
			return send(r)
		}
		r = r.Clone(r.Context())
		if token := c.credentials.text("bearerToken"); token != "" {
			r.Header.Set("Authorization", "Bearer "+token)
		} else if password := c.credentials.text("password"); password != "" {
			r.SetBasicAuth(c.credentials.text("username"), password)
		}
		return send(r)
	})}
}

// get downloads one file.
func (c *Client) get(ctx context.Context, u *url.URL, into io.Writer) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return err
	}
	response, err := c.web().Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }() // it was only read
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %d %s", address.Shown(u), response.StatusCode, http.StatusText(response.StatusCode))
	}
	_, err = io.Copy(into, response.Body)
	return err
}

// metered counts what is read against the limit on downloads.
func (c *Client) metered(body io.ReadCloser) io.ReadCloser { return &meter{body, c} }

type meter struct {
	io.ReadCloser
	client *Client
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.ReadCloser.Read(p)
	m.client.downloaded += int64(n)
	if tooMuch := m.client.overDownload(); tooMuch != nil {
		return 0, tooMuch
	}
	return n, err
}

func (c *Client) overDownload() error {
	if c.downloaded > c.limits.Download {
		return fmt.Errorf("the download passes the limit of %d MiB", c.limits.Download>>20)
	}
	return nil
}

// explain brings out the cause that the libraries' errors bury, and drops the
// query of an address, which can hold a signature.
func (c *Client) explain(err error) error {
	if err == nil {
		return nil
	}
	if tooMuch := c.overDownload(); tooMuch != nil {
		return tooMuch
	}
	if forbidden, ok := errors.AsType[*ForbiddenError](err); ok {
		return forbidden
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if u, err := url.Parse(failed.URL); err == nil {
			return fmt.Errorf("%s: %w", address.Shown(u), failed.Err)
		}
	}
	return err
}

// text returns a credential without the line break that a file usually ends in.
func (c Credentials) text(key string) string { return strings.TrimRight(string(c[key]), "\r\n") }
