package selector

import (
	"errors"
	"fmt"
	"slices"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	sourcefacts "github.com/pennant-fleet/pennant/services/source/facts"
)

// errBundlePending means that the selector must wait for the source service, whose answer asks again.
var errBundlePending = errors.New("a bundle is being fetched")

// addBundles adds what each selected bundle holds. If an edit of a bundle has
// failed, the selection is invalid, so that no wait returns on the health of what
// came before. A source that has failed since then is only worth a warning.
func (sel *selected) addBundles(s *state.State, keys []events.Key) error {
	all := sourcefacts.Of(s)
	if slices.ContainsFunc(keys, func(key events.Key) bool { return all.Bundles[key].Pending() }) {
		return errBundlePending
	}
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		b, name := all.Bundles[key], events.BundleVersion{Key: key}
		switch {
		case b.Succeeded < b.Edited:
			return fmt.Errorf("%s: %s", name, b.Problem())
		case b.Failure != "":
			sel.unmatched = append(sel.unmatched, fmt.Sprintf("%s keeps what it had: %s", name, b.Problem()))
		}
		content := all.Current(key)
		sel.objects, sel.bundles = append(sel.objects, content.Objects...), append(sel.bundles, content.Version())
	}
	return nil
}

// withoutSpareNamespaces drops the bare Namespace that a bundle brings where the
// sorted objects have that Namespace from elsewhere too.
func withoutSpareNamespaces(objects []events.ManifestRef) (kept []events.ManifestRef) {
	for _, ref := range objects {
		last := len(kept) - 1
		switch {
		case last < 0 || kept[last].Key != ref.Key:
			kept = append(kept, ref)
		case kept[last].IsBareNamespace():
			kept[last] = ref
		case !ref.IsBareNamespace():
			kept = append(kept, ref)
		}
	}
	return kept
}
