package query

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// UsersPath is where a hub issues users' certificates.
const UsersPath = "/pennant/users"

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

// Users returns the handler for [UsersPath]. A certificate lets its holder act
// as the user and the groups, so the caller must be allowed to impersonate them.
func Users(keys *pki.Keys, authz authorizer.Authorizer) http.Handler {
	issue := func(w http.ResponseWriter, r *http.Request) (issued UserCertificate, err error) {
		var req UserRequest
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 32<<10)).Decode(&req); err != nil {
			return issued, fmt.Errorf("read the request: %w", err)
		}
		needs := []Permission{{Verb: "impersonate", Resource: "users", Name: req.Name}}
		for _, group := range req.Groups {
			needs = append(needs, Permission{Verb: "impersonate", Resource: "groups", Name: group})
		}
		if err := Authorize(r.Context(), authz, needs...); err != nil {
			return issued, err
		}
		return req.Sign(keys)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		issued, err := issue(w, r)
		if err != nil {
			WriteError(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(issued) // only a client that has gone makes it fail
	})
}
