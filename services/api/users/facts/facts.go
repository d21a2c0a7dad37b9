// Package facts is the part of the fold that says who holds a certificate, who was
// revoked, and how far the hub's keys have been rotated.
package facts

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// hubCA is the name of the key that signs users' certificates.
const hubCA = "hub-ca"

// Credentials holds the facts.
type Credentials struct {
	Users map[string]User `json:",omitempty"`
	// KeysStep is the latest step of the keys file that a process has read.
	KeysStep int `json:",omitempty"`
}

// User is someone who holds a certificate or was revoked. The fold replaces
// what a User refers to, and never changes it in place.
type User struct {
	// Certificates leaves out those from before the last revocation, and may still hold expired ones.
	Certificates []Certificate `json:",omitempty"`
	// Revocations counts the times that the user was revoked, and Revoked is the last.
	Revocations int         `json:",omitempty"`
	Revoked     *Revocation `json:",omitempty"`
	// Readmitted says that tokens have been allowed again since then.
	Readmitted bool `json:",omitempty"`
}

// Certificate is one that the log knows of.
type Certificate struct {
	events.UserCertificate
	// Since is when it was issued, at the request of By, or if Seen when it was first used.
	Since time.Time `json:"since"`
	By    string    `json:"by,omitempty"`
	Seen  bool      `json:"seen,omitempty"`
}

// Revocation says who ended a user's access.
type Revocation struct {
	Time   time.Time `json:"time"`
	By     string    `json:"by"`
	Reason string    `json:"reason,omitempty"`
}

// Of returns the facts in a state.
var Of = state.Register("credentials", 70, (*Credentials).fold)

func (c *Credentials) fold(s *state.Folding) {
	e := s.Event
	switch d := e.Data.(type) {
	case *events.CertificateIssued:
		issued := Certificate{UserCertificate: d.UserCertificate, Since: e.Time, By: e.Author}
		if renewed, known := c.Users[d.User].Certificate(d.Renews); known {
			issued.Since, issued.By = renewed.Since, renewed.By
		}
		c.add(issued, e.Time)
	case *events.CertificateSeen:
		// It must not let a certificate from before a revocation count again.
		if c.Users[d.User].Revoked == nil {
			c.add(Certificate{UserCertificate: d.UserCertificate, Since: e.Time, Seen: true}, e.Time)
		}
	case *events.UserRevoked:
		revoked := &Revocation{Time: e.Time, By: e.Author, Reason: d.Reason}
		state.Put(&c.Users, d.User, User{Revocations: c.Users[d.User].Revocations + 1, Revoked: revoked})
	case *events.UserReadmitted:
		if user := c.Users[d.User]; user.Revoked != nil {
			user.Readmitted = true
			c.Users[d.User] = user
		}
	case *events.KeysChanged:
		c.KeysStep = d.Step
		c.forget(func(old Certificate) bool { return !slices.Contains(d.Accepted[hubCA], old.CA) })
	case *events.LogRestored:
		// A backup may be restored with any keys that open it.
		c.KeysStep = 0
	}
}

func (c *Credentials) add(certificate Certificate, now time.Time) {
	c.forget(func(old Certificate) bool { return old.Expires.Before(now) })
	user := c.Users[certificate.User]
	if _, known := user.Certificate(certificate.Sum); !known {
		user.Certificates = append(slices.Clip(user.Certificates), certificate)
		state.Put(&c.Users, certificate.User, user)
	}
}

func (c *Credentials) forget(void func(Certificate) bool) {
	for name, user := range c.Users {
		if !slices.ContainsFunc(user.Certificates, void) {
			continue
		}
		user.Certificates = slices.DeleteFunc(slices.Clone(user.Certificates), void)
		c.Users[name] = user
		if len(user.Certificates) == 0 && user.Revoked == nil {
			delete(c.Users, name)
		}
	}
}

// Certificate finds one of the user's certificates.
func (u User) Certificate(sum events.Digest) (Certificate, bool) {
	for _, certificate := range u.Certificates {
		if certificate.Sum == sum {
			return certificate, true
		}
	}
	return Certificate{}, false
}

// Valid lists the user's certificates that have not expired.
func (u User) Valid(now time.Time) []Certificate {
	return slices.DeleteFunc(slices.Clone(u.Certificates), func(c Certificate) bool { return c.Expires.Before(now) })
}

// Accepts reports whether the user may log in with a certificate, or with a token if sum is empty.
func (u User) Accepts(sum events.Digest) bool {
	_, issuedSince := u.Certificate(sum)
	return u.Revoked == nil || issuedSince || sum == "" && u.Readmitted
}

// Author returns a user as the author of something that the hub acts on later. Login is who logged in.
func (c *Credentials) Author(name string, groups []string, login string) pennant.Author {
	author := pennant.Author{Name: name, Groups: slices.Sorted(slices.Values(groups)), Revocations: c.Users[name].Revocations}
	if login != name {
		author.Impersonator, author.ImpersonatorRevocations = login, c.Users[login].Revocations
	}
	return author
}

// CheckAuthor refuses an author who has been revoked since. Their rights do not
// come back with a new certificate, since a thief may have used the old one.
func (c *Credentials) CheckAuthor(author pennant.Author) error {
	return cmp.Or(c.checkSince(author.Name, author.Revocations), c.checkSince(author.Impersonator, author.ImpersonatorRevocations))
}

func (c *Credentials) checkSince(name string, revocations int) error {
	if user := c.Users[name]; user.Revocations > revocations {
		return fmt.Errorf("user %q was revoked on %s", name, user.Revoked.Time.Format(time.DateOnly))
	}
	return nil
}
