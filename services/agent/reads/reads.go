// Package reads answers the reads that users make of a member through the hub.
//
// The hub decides who may read what. This package decides what can be read at all,
// and does not trust the hub for that: it never sends the member anything but a GET,
// to an address that it has built from checked parts.
package reads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
	"github.com/pennant-fleet/pennant/services/internal/version"
)

// Member is what a Reader needs of the agent.
type Member struct {
	Client  *kube.Client
	Catalog *kube.Catalog
	// Namespace is the agent's own. Nothing in it can be read.
	Namespace string
	// Objects returns the keys of a placement's objects, its hooks included.
	Objects func(events.PlacementID) map[events.Key]bool
}

// Reader answers reads.
type Reader struct {
	member    Member
	server    *url.URL
	transport http.RoundTripper
	surveys   *semaphore.Weighted
}

// New returns a reader of the member that config names.
func New(config *rest.Config, member Member) (*Reader, error) {
	config = rest.CopyConfig(config)
	// With a connection for each read, a log that waits for a slow user is held back by
	// TCP. HTTP/2 would buffer megabytes of it, on the connection that the agent works with.
	config.NextProtos = []string{"http/1.1"}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	return &Reader{member: member, server: server, transport: transport, surveys: semaphore.NewWeighted(maxSurveys)}, err
}

// Refuse is the relay.Handler of an agent whose reads are turned off.
func Refuse(context.Context, wire.Read) (*http.Response, error) {
	return nil, wire.Forbid("its agent runs with --refuse-reads")
}

// Read is a relay.Handler.
func (r *Reader) Read(ctx context.Context, read wire.Read) (*http.Response, error) {
	served := r.member.Catalog.Served()
	if served == nil {
		return nil, errors.New("its agent has not reached the cluster's API server yet")
	}
	if read.Pods != nil {
		return r.pods(ctx, served, read.Pods)
	}
	address, err := r.locate(served, read)
	if err != nil {
		return nil, err
	}
	return r.get(ctx, address, read)
}

// get follows no redirect.
func (r *Reader) get(ctx context.Context, address target, read wire.Read) (*http.Response, error) {
	u := *r.server
	u.Path, u.RawPath, u.RawQuery = address.under(u.Path), "", address.params.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header = wire.OnlyHeaders(read.Header, wire.ReadRequestHeaders)
	request.Header.Set("User-Agent", fmt.Sprintf("pennant-agent/%s (for %+.200q)", version.Release, read.User))
	response, err := r.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("its agent cannot reach the cluster's API server: %w", err)
	}
	// Passed on, this would tell users that their own credentials are bad.
	if response.StatusCode == http.StatusUnauthorized {
		return nil, cmp.Or(response.Body.Close(), errors.New("the cluster's API server does not accept its agent's credentials"))
	}
	return response, nil
}
