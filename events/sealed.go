package events

import (
	"bytes"
	"regexp"
)

// SealedMarker starts every token that stands for a secret value.
const SealedMarker = "pennant-sealed:"

var sealedToken = regexp.MustCompile(SealedMarker + `[0-9a-f]{32};`)

// SealedRef names a secret value: 128 random bits in hexadecimal.
type SealedRef string

// SealedToken returns the text that takes the value's place in a JSON string.
func SealedToken(ref SealedRef) string { return SealedMarker + string(ref) + ";" }

// SealedRefs lists the secret values that a JSON document refers to.
func SealedRefs(doc []byte) []SealedRef {
	var refs []SealedRef
	for _, token := range sealedToken.FindAll(doc, -1) {
		refs = append(refs, refOf(token))
	}
	return refs
}

// Unseal replaces each token in a JSON document by its value, which must be
// escaped for a JSON string already. It reports false if one is missing.
func Unseal(doc []byte, values map[SealedRef]string) ([]byte, bool) {
	if !bytes.Contains(doc, []byte(SealedMarker)) {
		return doc, true
	}
	complete := true
	opened := sealedToken.ReplaceAllFunc(doc, func(token []byte) []byte {
		value, ok := values[refOf(token)]
		complete = complete && ok
		return []byte(value)
	})
	return opened, complete
}

func refOf(token []byte) SealedRef { return SealedRef(token[len(SealedMarker) : len(token)-1]) }
