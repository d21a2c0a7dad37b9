package events

import (
	"fmt"
	"time"
)

func init() {
	register[CertificateIssued]()
	register[CertificateSeen]()
	register[UserRevoked]()
	register[UserReadmitted]()
}

// UserCertificate describes a user's certificate.
type UserCertificate struct {
	User   string   `json:"user"`
	Groups []string `json:"groups,omitempty"`
	// Sum is the digest of the certificate's signed part, and CA the id of its signer.
	Sum     Digest    `json:"sum"`
	CA      string    `json:"ca"`
	Expires time.Time `json:"expires"`
}

func (c *UserCertificate) describe(verb string) string {
	return fmt.Sprintf("%s: certificate %s, in groups %v until %s", c.User, verb, c.Groups, c.Expires.UTC().Format(time.DateOnly))
}

// CertificateIssued records that the hub signed a user's certificate for the
// event's author. Without an author, it is that of the hub's admin.kubeconfig.
type CertificateIssued struct {
	UserCertificate
	// Renews is the sum of the certificate whose key, groups and expiry this one has.
	Renews Digest `json:"renews,omitempty"`
}

// EventType implements Data.
func (*CertificateIssued) EventType() string { return "dev.pennant.certificate.issued.v1" }

// FeatureLevel implements Leveled.
func (*CertificateIssued) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (*CertificateIssued) Scope() Scope { return Scope{} }

// Summary implements Logged.
func (d *CertificateIssued) Summary() string {
	if d.Renews != "" {
		return d.describe("renewed")
	}
	return d.describe("issued")
}

// CertificateSeen records the first use of a certificate whose issue is not in
// the log: one from before feature level 2, or one signed with the keys file.
type CertificateSeen struct {
	UserCertificate
}

// EventType implements Data.
func (*CertificateSeen) EventType() string { return "dev.pennant.certificate.seen.v1" }

// FeatureLevel implements Leveled.
func (*CertificateSeen) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (*CertificateSeen) Scope() Scope { return Scope{} }

// Summary implements Logged.
func (d *CertificateSeen) Summary() string { return d.describe("first used") }

// UserRevoked ends a user's access, with any certificate or token. Only
// certificates that the log issues afterwards count for the name.
type UserRevoked struct {
	User   string `json:"user"`
	Reason string `json:"reason,omitempty"`
}

// EventType implements Data.
func (*UserRevoked) EventType() string { return "dev.pennant.user.revoked.v1" }

// FeatureLevel implements Leveled.
func (*UserRevoked) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (*UserRevoked) Scope() Scope { return Scope{} }

// Summary implements Logged.
func (d *UserRevoked) Summary() string { return withReason(d.User+": access revoked", d.Reason) }

// UserReadmitted lets a revoked user log in with OpenID Connect tokens again.
type UserReadmitted struct {
	User string `json:"user"`
}

// EventType implements Data.
func (*UserReadmitted) EventType() string { return "dev.pennant.user.readmitted.v1" }

// FeatureLevel implements Leveled.
func (*UserReadmitted) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (*UserReadmitted) Scope() Scope { return Scope{} }

// Summary implements Logged.
func (d *UserReadmitted) Summary() string { return d.User + ": tokens accepted again" }
