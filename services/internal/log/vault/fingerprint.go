package vault

import (
	"crypto/hmac"
	"crypto/sha256"

	"github.com/pennant-fleet/pennant/events"
)

// Fingerprint tells contents apart that may hold secret values. Unlike a plain
// digest, it lets nobody without the key test a guess.
func (v *Vault) Fingerprint(content []byte) events.Digest {
	mac := hmac.New(sha256.New, v.fingerprintKey)
	mac.Write(content)
	return events.Sum(mac.Sum(nil))
}
