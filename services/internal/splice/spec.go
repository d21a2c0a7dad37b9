package splice

import (
	"bytes"
	"encoding/json"

	"k8s.io/utils/lru"

	"github.com/pennant-fleet/pennant/events"
)

// specStarts remembers where the spec starts in the bodies that others are derived from.
var specStarts = lru.New(4096)

// SpecOf returns the digest of a manifest that has the same spec as m. That is m's base if
// only what comes before the spec differs, as when an override sets labels.
func (m Manifest) SpecOf() events.Digest {
	if m.Splices == nil {
		return m.Digest
	}
	start, known := specStarts.Get(m.Whole.Digest)
	if !known {
		start = specStart(m.Whole.Body)
		specStarts.Add(m.Whole.Digest, start)
	}
	for _, s := range m.Splices {
		if s.To > start.(int) || bytes.Contains([]byte(s.Text), []byte(`"spec":`)) {
			return m.Digest
		}
	}
	return m.Whole.Digest
}

// specStart returns the offset after the comma before the spec, or the body's length if it has none.
func specStart(body []byte) int {
	decoder := json.NewDecoder(bytes.NewReader(body))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		start := int(decoder.InputOffset()) + 1
		if field, _ := decoder.Token(); field == "spec" {
			return start
		}
		err = decoder.Decode(new(json.RawMessage))
	}
	return len(body)
}
