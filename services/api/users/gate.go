// Package users says who a request is from. It issues users' certificates, keeps
// them on record, and ends the access of users who are revoked.
package users

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/users/facts"
	"github.com/pennant-fleet/pennant/services/internal/engine/runner"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/bus"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/wake"
)

// recordLevel is the feature level from which the log holds certificates and revocations.
const recordLevel = 2

var errEnded = errors.New("the access has ended")

// Gate decides which logins count, and ends the requests of those that no longer do.
//
// It does not catch up with the log for each request. Every request does that
// itself before it reads or writes, and the gate ends it while the revocation is
// being folded. So no replica shows or accepts anything after a revocation.
type Gate struct {
	runner *runner.Runner
	keys   *pki.Keys
	bus    *bus.Bus
	// ended asks for connections to the bus to be closed, and found for unrecorded to be written.
	ended, found wake.Signal

	// mu is taken under the runner's lock, so its holder must not call the runner.
	mu         sync.Mutex
	users      map[string]facts.User
	level      int
	visits     map[*visit]bool
	unrecorded map[events.Digest]events.UserCertificate
}

// visit is a request that is under way.
type visit struct {
	login pki.Login
	// certificate is nil if the user has shown none to this process.
	certificate *x509.Certificate
	end         context.CancelCauseFunc
}

type visitKey struct{}

// NewGate returns a gate that follows the fold for as long as that runs.
func NewGate(r *runner.Runner, keys *pki.Keys, b *bus.Bus) *Gate {
	g := &Gate{
		runner: r, keys: keys, bus: b, ended: wake.New(), found: wake.New(),
		visits: map[*visit]bool{}, unrecorded: map[events.Digest]events.UserCertificate{},
	}
	r.Observe(g.observe)
	return g
}

// Run closes the bus connections of logins that have ended, and puts
// certificates on record at their first use, until ctx ends.
func (g *Gate) Run(ctx context.Context) error {
	var closing sync.WaitGroup
	defer closing.Wait()
	closing.Go(func() { g.bus.KeepOut(ctx, g.ended, g.bus.FormerUser(g.Check)) })
	for g.found.Wait(ctx) {
		if err := g.recordSeen(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("cannot record a certificate; will try at its next use", "err", err)
			select {
			case <-ctx.Done():
			case <-time.After(time.Minute):
			}
		}
	}
	return ctx.Err()
}

func (g *Gate) observe(s *state.State, change *state.Change) {
	if change != nil && !slices.ContainsFunc(change.Events, concernsUsers) {
		return
	}
	g.mu.Lock()
	g.users, g.level = maps.Clone(facts.Of(s).Users), s.Features.Level()
	g.mu.Unlock()
	if change != nil && slices.ContainsFunc(change.Events, func(e *events.Event) bool { _, is := e.Data.(*events.UserRevoked); return is }) {
		g.Review()
	}
}

func concernsUsers(e *events.Event) bool {
	switch e.Data.(type) {
	case *events.CertificateIssued, *events.CertificateSeen, *events.UserRevoked, *events.UserReadmitted, *events.KeysChanged, *events.LevelRaised:
		return true
	}
	return false
}

// Review ends the requests and connections whose login no longer counts. Call it
// when the keys have changed.
func (g *Gate) Review() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for v := range g.visits {
		if err := g.check(v.login); err != nil {
			v.end(err)
		}
	}
	g.ended.Send()
}

// Check returns an error if a login no longer counts.
func (g *Gate) Check(login pki.Login) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.check(login)
}

func (g *Gate) check(login pki.Login) error {
	if !g.users[login.User].Accepts(login.Certificate) {
		return fmt.Errorf("%w: user %q was revoked", errEnded, login.User)
	}
	if login.CA != "" && !g.keys.Ring().Accepts(pki.HubCA, login.CA) {
		return fmt.Errorf("%w: the certificate of user %q is from a retired CA", errEnded, login.User)
	}
	return nil
}

// Admit is the [bus.UserGate]. If the log does not answer, it goes by what is
// known, so that the user can connect and be told what is wrong.
func (g *Gate) Admit(ctx context.Context, login pki.Login) error {
	_ = g.runner.Sync(ctx)
	return g.Check(login)
}

// Enter returns the context for a request on the bus, which ends with its login.
// The given context must end when the request does.
func (g *Gate) Enter(ctx context.Context, login pki.Login) (context.Context, error) {
	ctx, v := begin(ctx)
	return ctx, g.admit(ctx, v, login)
}

func begin(ctx context.Context) (context.Context, *visit) {
	v := new(visit)
	ctx, v.end = context.WithCancelCause(ctx)
	return pki.WithLogin(context.WithValue(ctx, visitKey{}, v), &v.login), v
}

// admit checks a visit's login, and goes on checking it until ctx ends.
func (g *Gate) admit(ctx context.Context, v *visit, login pki.Login) error {
	if g.Check(login) != nil {
		// Another replica may just have issued the user a new certificate.
		if err := g.runner.Sync(ctx); err != nil {
			return err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := g.check(login); err != nil {
		return err
	}
	v.login, g.visits[v] = login, true
	context.AfterFunc(ctx, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.visits, v)
	})
	if _, known := g.users[login.User].Certificate(login.Certificate); !known && v.certificate != nil && g.level >= recordLevel {
		g.unrecorded[login.Certificate] = describe(v.certificate, login)
		g.found.Send()
	}
	return nil
}

func describe(certificate *x509.Certificate, login pki.Login) events.UserCertificate {
	return events.UserCertificate{
		User: login.User, Groups: certificate.Subject.Organization, Sum: login.Certificate, CA: login.CA, Expires: certificate.NotAfter,
	}
}

func (g *Gate) recordSeen(ctx context.Context) error {
	g.mu.Lock()
	seen := g.unrecorded
	g.unrecorded = map[events.Digest]events.UserCertificate{}
	g.mu.Unlock()
	_, err := g.runner.Submit(ctx, func(s *state.State) (commit []*events.Event, _ error) {
		for _, sum := range state.SortedKeys(seen) {
			if _, known := facts.Of(s).Users[seen[sum].User].Certificate(sum); !known {
				commit = append(commit, &events.Event{Data: &events.CertificateSeen{UserCertificate: seen[sum]}})
			}
		}
		return commit, nil
	})
	return err
}
