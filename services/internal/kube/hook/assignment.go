package hook

import (
	"bytes"

	"k8s.io/utils/lru"

	"github.com/pennant-fleet/pennant/events"
)

// answers remembers Is by digest, as a thousand clusters share a few manifests.
var answers = lru.New(4096)

// Mentioned reports whether some JSON holds the name of an annotation that marks a hook.
func Mentioned(text []byte) bool {
	return bytes.Contains(text, []byte(helmHook+`"`)) || bytes.Contains(text, []byte(argoHook+`"`))
}

// Is reports whether the manifest with a digest is a hook. It reads it only the first time.
func Is(digest events.Digest, read func(events.Digest) *events.Manifest) bool {
	if answer, known := answers.Get(digest); known {
		return answer.(bool)
	}
	answer := Of(read(digest)).IsHook()
	answers.Add(digest, answer)
	return answer
}
