package pki

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"slices"
	"time"
)

// Key is one version of one of a hub's keys. A CA has an authority, and the
// other kinds a secret. A bus key that a rotation made has both.
type Key struct {
	// ID names the key, and gives away nothing of it.
	ID   string
	Made time.Time

	// step is the one that made the key, or 0 for a hub's first keys.
	step   int
	secret []byte
	authority
}

// Secret derives the 32-byte key for one purpose.
func (k *Key) Secret(purpose string) []byte {
	mac := hmac.New(sha256.New, k.secret)
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// Expires returns when a CA ends.
func (k *Key) Expires() time.Time { return k.cert.NotAfter }

// identify sets the id. That of a secret is what v0.1.0 put in a backup's header.
func (k *Key) identify() *Key {
	if k.secret != nil {
		k.ID = hex.EncodeToString(k.Secret("backup fingerprint")[:8])
	} else {
		k.ID = IDOf(k.cert)
	}
	return k
}

func shortID(keyID []byte) string { return hex.EncodeToString(keyID[:min(len(keyID), 8)]) }

// IDOf returns the id of a CA.
func IDOf(ca *x509.Certificate) string { return shortID(ca.SubjectKeyId) }

// IssuerID returns the id of the CA that a certificate names as its signer.
func IssuerID(certificate *x509.Certificate) string { return shortID(certificate.AuthorityKeyId) }

// IDsIn returns the ids of the CAs in a PEM bundle.
func IDsIn(bundle []byte) (ids []string) {
	for block, rest := pem.Decode(bundle); block != nil; block, rest = pem.Decode(rest) {
		if ca, err := x509.ParseCertificate(block.Bytes); err == nil {
			ids = append(ids, IDOf(ca))
		}
	}
	return ids
}

// Ring is the content of a keys file. It never changes.
type Ring struct {
	// Origin is the same in all keys files of one hub.
	Origin string
	// Step counts the changes to the file. Processes and NATS servers that are one
	// step apart work together.
	Step int
	// RoutePassword is asked of NATS servers beside their certificate. A server
	// accepts only one, so it is never replaced. See [Keys.Routing].
	RoutePassword string

	// keys holds one version of each kind, or the old and then the new one.
	keys map[Kind][]*Key
	// formerMemberCAs are retired. They tell which agents may renew a certificate.
	formerMemberCAs []*x509.Certificate
	pool            *x509.CertPool
	// sum is the file's.
	sum string
}

// Accepted returns the versions of a key that count, oldest first.
func (r *Ring) Accepted(kind Kind) []*Key { return r.keys[kind] }

// IDs returns the ids of those versions.
func (r *Ring) IDs(kind Kind) (ids []string) {
	for _, key := range r.keys[kind] {
		ids = append(ids, key.ID)
	}
	return ids
}

// Accepts reports whether the version with that id counts.
func (r *Ring) Accepts(kind Kind, id string) bool { return slices.Contains(r.IDs(kind), id) }

// Newest returns the version of a key that remains after the rotation, if there is one.
func (r *Ring) Newest(kind Kind) *Key { return r.keys[kind][len(r.keys[kind])-1] }

// InUse returns the version with which the hub signs and seals.
func (r *Ring) InUse(kind Kind) *Key {
	if r.Stage() == Started {
		return r.keys[kind][0]
	}
	return r.Newest(kind)
}

// Rotating lists the kinds that have two versions.
func (r *Ring) Rotating() []Kind {
	return slices.DeleteFunc(slices.Clone(Kinds), func(kind Kind) bool { return len(r.keys[kind]) == 1 })
}

// Stamp is the same for two rings of a hub if they use and accept the same
// versions of the given kinds. It is empty if none of those was ever rotated.
func (r *Ring) Stamp(kinds ...Kind) (stamp string) {
	for _, kind := range kinds {
		if newest := r.Newest(kind); newest.step > 0 {
			stamp += fmt.Sprintf("%s:%s:%s;", r.keys[kind][0].ID, r.InUse(kind).ID, newest.ID)
		}
	}
	return stamp
}

func certificatesOf(keys []*Key) (bundle []byte) {
	for _, key := range keys {
		bundle = append(bundle, encode(blockCertificate, key.cert.Raw)...)
	}
	return bundle
}
