package events

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// retryPause is the time between tries to reach a hub that has gone away.
const retryPause = 500 * time.Millisecond

// Client is a user's way to a hub. It is safe for concurrent use.
type Client struct {
	config *rest.Config
	http   *http.Client
	base   *url.URL

	mu   sync.Mutex
	conn *Conn
}

// Connect reads a kubeconfig and connects to the hub that it names. With an
// empty path it looks where kubectl does.
func Connect(ctx context.Context, kubeconfig string) (*Client, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	c, err := NewClient(config)
	if err != nil {
		return nil, err
	}
	if _, err := c.bus(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

// NewClient returns a client that connects when it is first used.
func NewClient(config *rest.Config) (*Client, error) {
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	return &Client{config: config, http: client, base: base}, nil
}

// Close ends the connection that publishes. Subscriptions and replays end with
// their loop or their context.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		c.conn.Close()
		c.conn = nil
	}
}

func (c *Client) bus(ctx context.Context) (_ *Conn, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn == nil {
		c.conn, err = Dial(ctx, c.config)
	}
	return c.conn, err
}

// request returns a successful response, whose body the caller must close.
func (c *Client) request(ctx context.Context, method, path string, query url.Values, body []byte) (*http.Response, error) {
	endpoint := c.base.JoinPath(path)
	endpoint.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := c.http.Do(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // the status code is enough
	if err := statusError(answer); err != nil {
		return nil, err
	}
	return nil, apierrors.NewGenericServerResponse(response.StatusCode, method, schema.GroupResource{}, "", response.Status, 0, true)
}

// statusError returns the error that a Kubernetes Status holds, if doc is one.
func statusError(doc []byte) error {
	var status metav1.Status
	if json.Unmarshal(doc, &status) != nil || status.Kind != "Status" {
		return nil
	}
	return &apierrors.StatusError{ErrStatus: status}
}

// passing reports whether a hub that was reached before may yet recover.
func passing(err error) bool {
	var (
		refusal *apierrors.StatusError
		line    *LineError
	)
	if errors.As(err, &refusal) {
		return refusal.ErrStatus.Code > http.StatusInternalServerError || apierrors.IsTooManyRequests(err)
	}
	return !errors.As(err, &line) && !errors.Is(err, ErrOtherHistory)
}

// pause waits before the next try, and reports whether there should be one.
func pause(ctx context.Context) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(retryPause):
		return true
	}
}
