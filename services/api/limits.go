package api

import (
	"bytes"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/jsonsize"
)

// MaxObjectBytes bounds an object's stored JSON. Its event holds it twice, as
// stored and as placed, and must fit one message on the bus.
const MaxObjectBytes = 6 << 20

func checkInput(key events.Key, doc []byte) error {
	if jsonsize.Depth(doc) > jsonsize.MaxObjectDepth {
		return apierrors.NewBadRequest(fmt.Sprintf("%s is nested deeper than the limit of %d levels", key, jsonsize.MaxObjectDepth))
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
