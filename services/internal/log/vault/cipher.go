package vault

import (
	"crypto/aes"
	"crypto/cipher"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/net/pki"
)

func cipherOf(key *pki.Key) cipher.AEAD {
	// Neither call fails with a key of 32 bytes.
	block, _ := aes.NewCipher(key.Secret("vault"))
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

// encrypt makes the reference additional data, so that a value cannot pass for another.
func encrypt(key *pki.Key, ref events.SealedRef, plain []byte) []byte {
	return cipherOf(key).Seal(nil, nil, plain, []byte(ref))
}

// decrypt returns a value and the key that opened it, or nil if none does.
func decrypt(keys []*pki.Key, ref events.SealedRef, sealed []byte) ([]byte, *pki.Key) {
	for _, key := range keys {
		if plain, err := cipherOf(key).Open(nil, nil, sealed, []byte(ref)); err == nil {
			return plain, key
		}
	}
	return nil, nil
}

// SealedUnder returns the one of the keys that opens a stored value, or nil.
func SealedUnder(keys []*pki.Key, ref events.SealedRef, sealed []byte) *pki.Key {
	_, key := decrypt(keys, ref, sealed)
	return key
}

func (v *Vault) accepted() []*pki.Key { return v.keys.Ring().Accepted(pki.Values) }
