package kube

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

// catchUp is how long an API server may take to act on a changed CRD or APIService.
const catchUp = time.Second

// NotServedError says that a discovery succeeded and did not list a kind.
type NotServedError struct{ Kind, Version string }

func (e *NotServedError) Error() string {
	if e.Version == "" {
		return "the member does not serve " + e.Kind
	}
	return fmt.Sprintf("the member does not serve %s at version %s", e.Kind, e.Version)
}

// Catalog keeps up with the kinds that a member serves, and with changes to their schemas.
type Catalog struct {
	client  *Client
	changed func(now *Served, kinds []string)
	stale   wake.Signal
	ready   chan struct{}
	served  atomic.Pointer[Served]

	refreshing sync.Mutex
	refreshed  time.Time

	mu          sync.Mutex
	kubernetes  string
	definitions map[events.Key]definition
}

// definition is one generation of a CRD.
type definition struct {
	Meta
	// changed is zero if the server is known to use this generation.
	changed time.Time
}

// NewCatalog returns a catalog that calls changed after each discovery that finds news.
func NewCatalog(client *Client, changed func(now *Served, kinds []string)) *Catalog {
	return &Catalog{
		client: client, changed: changed, stale: wake.New(), ready: make(chan struct{}),
		definitions: map[events.Key]definition{},
	}
}

// Ready is closed after the first discovery.
func (c *Catalog) Ready() <-chan struct{} { return c.ready }

// Served returns the latest discovery. It is nil until Ready.
func (c *Catalog) Served() *Served { return c.served.Load() }

// Run keeps the catalog current until ctx ends.
func (c *Catalog) Run(ctx context.Context) {
	var watches sync.WaitGroup
	defer watches.Wait()
	for c.start(ctx) != nil {
		if !Sleep(ctx, catchUp) {
			return
		}
	}
	listed := wake.New()
	watches.Go(func() { c.follow(ctx, CRDs, listed) })
	if services, ok := c.Served().Find("APIService.apiregistration.k8s.io", ""); ok {
		watches.Go(func() { c.follow(ctx, services, wake.New()) })
	}
	listed.Wait(ctx)
	close(c.ready)
	for c.stale.Wait(ctx) {
		// Discovery trails the change that raised the signal, so look twice.
		for _, pause := range []time.Duration{catchUp / 20, catchUp} {
			Sleep(ctx, pause)
			if _, err := c.Refresh(ctx); err != nil {
				c.stale.Send()
			}
		}
	}
}

func (c *Catalog) start(ctx context.Context) error {
	if _, err := c.Version(ctx); err != nil {
		return err
	}
	_, err := c.Refresh(ctx)
	return err
}

func (c *Catalog) follow(ctx context.Context, r Resource, listed wake.Signal) {
	c.client.Follow(ctx, Scope{Resource: r, MetadataOnly: true}, Handler{
		Item: func(item Item) {
			if r == CRDs {
				c.Defined(item)
			}
			c.stale.Send()
		},
		Listed: func(keys map[events.Key]bool, err error) {
			if r == CRDs && err == nil {
				c.dropDefinitions(keys)
			}
			listed.Send()
		},
	})
}

// Version asks for the API server's version, and takes note of an upgrade.
func (c *Catalog) Version(ctx context.Context) (string, error) {
	version, err := c.client.Version(ctx)
	if err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if version != c.kubernetes {
		c.kubernetes = version
		c.stale.Send()
	}
	return version, nil
}

// Refresh returns a discovery that began after the call. Concurrent callers share one.
func (c *Catalog) Refresh(ctx context.Context) (*Served, error) {
	asked := time.Now()
	c.refreshing.Lock()
	defer c.refreshing.Unlock()
	before := c.Served()
	if c.refreshed.After(asked) {
		return before, nil
	}
	began := time.Now()
	now, err := c.client.Discover(ctx)
	if err != nil {
		return nil, err
	}
	if before == nil {
		before = &Served{}
	}
	var changed []string
	for kind, versions := range before.Kinds {
		if now.Failed[versions[0].Group] != nil {
			now.Kinds[kind] = versions // A failed discovery is no news.
		} else if now.Kinds[kind] == nil {
			changed = append(changed, kind)
		}
	}
	for kind, versions := range now.Kinds {
		if !slices.Equal(versions, before.Kinds[kind]) {
			changed = append(changed, kind)
		}
	}
	c.refreshed = began
	c.served.Store(now)
	if len(changed) > 0 {
		c.changed(now, changed)
	}
	return now, nil
}

// Find returns the resource of a key at a version, or at the preferred one for "".
func (c *Catalog) Find(ctx context.Context, key events.Key, version string) (Resource, error) {
	if r, ok := c.Served().Find(key.GroupKind(), version); ok {
		return r, nil
	}
	served, err := c.Refresh(ctx)
	if err != nil {
		return Resource{}, err
	}
	if r, ok := served.Find(key.GroupKind(), version); ok {
		return r, nil
	}
	if err := served.Failed[key.Group()]; err != nil {
		return Resource{}, err
	}
	return Resource{}, &NotServedError{Kind: key.GroupKind(), Version: version}
}

// Defined takes note of a CRD. A writer calls it too, since the watch may be behind.
func (c *Catalog) Defined(crd Item) {
	c.mu.Lock()
	defer c.mu.Unlock()
	known, ok := c.definitions[crd.Key]
	switch {
	case crd.Gone:
		delete(c.definitions, crd.Key)
	case !ok || known.UID != crd.UID:
		c.definitions[crd.Key] = definition{Meta: crd.Meta}
	case crd.Generation > known.Generation, crd.Listed && crd.Generation < known.Generation: // A restore takes generations back.
		c.definitions[crd.Key] = definition{Meta: crd.Meta, changed: time.Now()}
	}
}

// dropDefinitions forgets the CRDs that went while no watch was open.
func (c *Catalog) dropDefinitions(existing map[events.Key]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.definitions {
		if !existing[key] {
			delete(c.definitions, key)
			c.stale.Send()
		}
	}
}

// Defines reports whether a CRD exists.
func (c *Catalog) Defines(crd events.Key) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, ok := c.definitions[crd]
	return ok
}

// Schema returns a text that changes whenever the resource's schema may have.
// If it has just changed, Schema first gives the server time to switch to it.
func (c *Catalog) Schema(ctx context.Context, r Resource) string {
	c.mu.Lock()
	crd, custom := c.definitions[r.Definition()]
	kubernetes := c.kubernetes
	c.mu.Unlock()
	if !custom {
		return kubernetes
	}
	if wait := catchUp - time.Since(crd.changed); wait > 0 {
		Sleep(ctx, wait)
	}
	return fmt.Sprintf("%.8s/%d", crd.UID, crd.Generation)
}
