package api

import (
	"bytes"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
)

// MaxObjectBytes bounds an object's stored JSON. Its event holds it twice, as
// stored and as placed, and must fit one message on the bus.
const MaxObjectBytes = 6 << 20

// maxDepth keeps an object, wrapped in its event, far from the depth at which
// JSON decoders give up. The log could not be read past such an event.
const maxDepth = 500

func checkInput(key events.Key, obj map[string]any, doc []byte) error {
	if depth(obj) > maxDepth {
		return apierrors.NewBadRequest(fmt.Sprintf("%s is nested deeper than the limit of %d levels", key, maxDepth))
	}
	// A token in a placed object would be opened for whoever wrote it.
	if bytes.Contains(doc, []byte(events.SealedMarker)) {
		return apierrors.NewBadRequest(fmt.Sprintf("%s holds the text %q, which is reserved for the hub's own references to secret values", key, events.SealedMarker))
	}
	return checkSize(key, doc)
}

func checkSize(key events.Key, doc []byte) error {
	if len(doc) > MaxObjectBytes {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("%s takes %d bytes, and the limit for an object is %d MiB", key, len(doc), MaxObjectBytes>>20))
	}
	return nil
}

func depth(value any) (deepest int) {
	switch value := value.(type) {
	case map[string]any:
		for _, child := range value {
			deepest = max(deepest, depth(child))
		}
	case []any:
		for _, child := range value {
			deepest = max(deepest, depth(child))
		}
	}
	return deepest + 1
}
