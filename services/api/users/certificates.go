package users

import (
	"cmp"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/api/users/facts"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

// maxUserLifetime bounds a certificate, since one may be forgotten or never come on record.
const maxUserLifetime = 366 * 24 * time.Hour

// UserRequest asks for a user's certificate. The key stays with the caller.
type UserRequest struct {
	Name     string        `json:"name"`
	Groups   []string      `json:"groups,omitempty"`
	Lifetime time.Duration `json:"lifetime"`
	// PublicKey is in PKIX form.
	PublicKey []byte `json:"publicKey"`
}

// UserCertificate answers a [UserRequest], in PEM.
type UserCertificate struct {
	Certificate string `json:"certificate"`
	CA          string `json:"ca"`
}

// Sign issues the certificate.
func (req UserRequest) Sign(keys *pki.Keys) (UserCertificate, error) {
	if req.Lifetime > maxUserLifetime {
		return UserCertificate{}, fmt.Errorf("a user's certificate lasts at most %s, not %s", maxUserLifetime, req.Lifetime)
	}
	if slices.Contains(req.Groups, "") {
		return UserCertificate{}, errors.New("a group needs a name")
	}
	key, err := x509.ParsePKIXPublicKey(req.PublicKey)
	if err != nil {
		return UserCertificate{}, fmt.Errorf("read the public key: %w", err)
	}
	certificate, err := keys.SignUser(req.Name, req.Groups, key, req.Lifetime)
	return UserCertificate{Certificate: string(certificate), CA: string(keys.CAPEM())}, err
}

// IssueCertificate has a hub sign a user's key. A certificate lets its holder act
// as the user and the groups, so the caller must be allowed to impersonate them.
var IssueCertificate = rpc.Endpoint[UserRequest, UserCertificate]{
	Path: "/pennant/users", MaxBytes: 32 << 10,
	Needs: func(req UserRequest) []query.Permission {
		needs := []query.Permission{{Verb: "impersonate", Resource: "users", Name: req.Name}}
		for _, group := range req.Groups {
			needs = append(needs, query.Permission{Verb: "impersonate", Resource: "groups", Name: group})
		}
		return needs
	},
}

// Renew has a hub exchange the caller's own certificate, if that is from a CA that
// is being replaced. Otherwise the answer holds the CAs alone.
var Renew = rpc.Endpoint[struct{}, UserCertificate]{
	Path: "/pennant/users/renew", MaxBytes: 1 << 10,
	Needs: func(struct{}) []query.Permission { return nil },
}

// IssueRoute serves [IssueCertificate].
func (g *Gate) IssueRoute() rpc.Route { return IssueCertificate.Answer(g.issue) }

// RenewRoute serves [Renew].
func (g *Gate) RenewRoute() rpc.Route { return Renew.Answer(g.renew) }

// outgoing reports whether a login is from a CA that is being replaced.
func (g *Gate) outgoing(login pki.Login) bool {
	return login.CA != "" && login.CA != g.keys.Ring().Newest(pki.HubCA).ID
}

func (g *Gate) issue(ctx context.Context, req UserRequest) (UserCertificate, error) {
	issued, err := req.Sign(g.keys)
	if err != nil {
		return UserCertificate{}, err
	}
	// Whoever has the old CA's key could otherwise take their access over to the new one.
	if g.outgoing(pki.LoginFrom(ctx)) {
		return UserCertificate{}, errors.New("your certificate is from a CA that is being replaced, so it cannot issue others: run `pennant renew`")
	}
	return issued, g.Record(ctx, []byte(issued.Certificate), "")
}

func (g *Gate) renew(ctx context.Context, _ struct{}) (renewed UserCertificate, err error) {
	v := ctx.Value(visitKey{}).(*visit)
	renewed.CA = string(g.keys.CAPEM())
	if !g.outgoing(v.login) {
		return renewed, nil
	}
	var onRecord bool
	if err := g.runner.View(ctx, func(s *state.State) {
		old, known := facts.Of(s).Users[v.login.User].Certificate(v.login.Certificate)
		onRecord = known && !old.Seen
	}); err != nil {
		return renewed, apierrors.NewServiceUnavailable(err.Error())
	}
	if !onRecord {
		return renewed, errors.New("the issue of your certificate is not on record, so the hub cannot tell it from a forged one: ask an administrator for a new kubeconfig")
	}
	certificate, err := g.keys.Renew(v.certificate)
	if err != nil {
		return renewed, err
	}
	renewed.Certificate = string(certificate)
	return renewed, g.Record(ctx, certificate, v.login.Certificate)
}

// Record puts the issue of a certificate, in PEM, in the log, unless the feature
// level forbids that. Renews is the sum of the one that it replaces, if any.
func (g *Gate) Record(ctx context.Context, certificatePEM []byte, renews events.Digest) error {
	block, _ := pem.Decode(certificatePEM)
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return err
	}
	issued := describe(certificate, pki.LoginWith(certificate, pki.IssuerID(certificate)))
	return g.submit(ctx, func(s *state.State) (events.Data, error) {
		if _, known := facts.Of(s).Users[issued.User].Certificate(issued.Sum); known || s.Features.Level() < recordLevel {
			return nil, nil
		}
		return &events.CertificateIssued{UserCertificate: issued, Renews: renews}, nil
	})
}

// submit appends the event that decide returns, if any. Its author is who logged
// in, whomever they impersonate.
func (g *Gate) submit(ctx context.Context, decide func(*state.State) (events.Data, error)) error {
	var refusal error
	_, err := g.runner.Submit(ctx, func(s *state.State) ([]*events.Event, error) {
		var data events.Data
		data, refusal = decide(s)
		if data == nil {
			return nil, refusal
		}
		commit := []*events.Event{{Author: pki.LoginFrom(ctx).User, Data: data}}
		// The context has ended if the author was revoked by an event that s holds.
		refusal = cmp.Or(context.Cause(ctx), s.Features.Admit(commit))
		return commit, refusal
	})
	if err != nil && refusal == nil {
		return apierrors.NewServiceUnavailable(err.Error())
	}
	return refusal
}
