package hook

import (
	"slices"

	"k8s.io/utils/lru"

	"github.com/pennant-fleet/pennant/events"
)

// answers remembers InAssignment by digest, as a thousand clusters share a few lists of objects.
var answers = lru.New(4096)

// InAssignment reports whether an assignment lists a hook.
func InAssignment(a events.Assignment, manifests map[events.Digest]*events.Manifest) bool {
	if answer, known := answers.Get(a.Digest); known {
		return answer.(bool)
	}
	answer := slices.ContainsFunc(a.Objects, func(ref events.ManifestRef) bool { return Of(manifests[ref.Digest]).IsHook() })
	answers.Add(a.Digest, answer)
	return answer
}
