package vault

import (
	"crypto/hmac"
	"crypto/sha256"
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

// keyDigits is how many digits of its key's id a fingerprint starts with.
const keyDigits = 8

// Fingerprint tells contents apart that may hold secret values. Unlike a plain
// digest, it lets nobody without the key test a guess.
func (v *Vault) Fingerprint(content []byte) events.Digest {
	key := v.keys.Ring().InUse(pki.Values)
	mac := hmac.New(sha256.New, key.Secret("fingerprint"))
	mac.Write(content)
	return events.Digest(key.ID[:keyDigits]) + events.Sum(mac.Sum(nil))[keyDigits:]
}

// Differ reports whether a fingerprint is known to be of other content than an
// earlier one, which may be missing or from before a rotation.
func Differ(fingerprint, earlier events.Digest) bool {
	return fingerprint != earlier && strings.HasPrefix(string(earlier), string(fingerprint[:keyDigits]))
}
