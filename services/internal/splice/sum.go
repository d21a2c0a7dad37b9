package splice

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"

	"k8s.io/utils/lru"

	"github.com/pennant-fleet/pennant/events"
)

// starts remembers the hash of what comes before a manifest's first splice. That is most
// of a ConfigMap whose labels differ, and the same for every cluster.
var starts = lru.New(4096)

// Made returns the manifest that some splices make of base.
func Made(base *events.Manifest, splices events.Splices) Manifest {
	var sum hash.Hash
	for kept, text := range splices.Pieces(base.Body) {
		if sum == nil {
			sum = sumOfStart(base, len(kept))
		} else {
			sum.Write(kept)
		}
		sum.Write([]byte(text))
	}
	digest := events.Digest(hex.EncodeToString(sum.Sum(nil)[:16]))
	if digest == base.Digest {
		return Of(base)
	}
	return Manifest{Digest: digest, Whole: base, Splices: splices}
}

func sumOfStart(m *events.Manifest, length int) hash.Hash {
	key := part{m.Digest, 0, length}
	start, known := starts.Get(key)
	if !known {
		sum := sha256.New()
		sum.Write(m.Body[:length])
		start = sum
		starts.Add(key, sum)
	}
	clone, _ := start.(hash.Cloner).Clone() // The standard hashes never fail to.
	return clone
}
