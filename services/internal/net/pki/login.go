package pki

import (
	"cmp"
	"context"
	"crypto/x509"

	"github.com/pennant-fleet/pennant/events"
)

// Login is how a user has proved who they are. It stays the same when they
// impersonate someone, so it is what a revocation goes by.
type Login struct {
	User string `json:"user"`
	// Certificate is the digest of the user's certificate, and CA the id of its
	// signer. Both are empty for an OpenID Connect token.
	Certificate events.Digest `json:"certificate,omitempty"`
	CA          string        `json:"ca,omitempty"`
}

// LoginWith returns the login of whoever holds a certificate from the CA with that id.
func LoginWith(certificate *x509.Certificate, ca string) Login {
	// The signature is left out, since anyone can change its form and keep it valid.
	return Login{User: certificate.Subject.CommonName, Certificate: events.Sum(certificate.RawTBSCertificate), CA: ca}
}

type loginKey struct{}

// WithLogin returns a context for a request whose login is, or will be, in *login.
func WithLogin(ctx context.Context, login *Login) context.Context {
	return context.WithValue(ctx, loginKey{}, login)
}

// LoginFrom returns a request's login, or the zero value.
func LoginFrom(ctx context.Context) Login {
	if login, known := ctx.Value(loginKey{}).(*Login); known {
		return *login
	}
	return Login{}
}

// Author returns the name under which the log records a request that acts as a user. It is that of the
// login, if there is one, so that impersonation escapes neither the record, a revocation nor an independent approval.
func Author(ctx context.Context, actsAs string) string { return cmp.Or(LoginFrom(ctx).User, actsAs) }
