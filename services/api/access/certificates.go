package access

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

// maxUserLifetime bounds a certificate, since none can be revoked.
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

// CertificateRoute serves [IssueCertificate].
func CertificateRoute(keys *pki.Keys) rpc.Route {
	return IssueCertificate.Answer(func(_ context.Context, req UserRequest) (UserCertificate, error) { return req.Sign(keys) })
}
