package hook

import (
	"strings"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

const envelopePrefix = "helm-hooks."

// EnvelopeName returns the name of the envelopes in which the hub keeps the hooks of a Helm release.
func EnvelopeName(namespace, release string) string {
	return envelopePrefix + namespace + "." + release
}

// IsEnvelope reports whether a key is that of such an envelope.
func IsEnvelope(key events.Key) bool {
	return key != "" && key.Group() == placement.Group && strings.HasSuffix(key.Kind(), placement.KindResourceEnvelope) &&
		strings.HasPrefix(key.Name(), envelopePrefix)
}
