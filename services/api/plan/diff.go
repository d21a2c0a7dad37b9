package plan

import (
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/pennant-fleet/pennant/events"
)

// maxDiffBytes bounds the diffs of a plan. Past it, changed objects are only counted.
const maxDiffBytes = 16 << 20

func (c *comparison) diff(old events.Digest, updated events.ManifestRef) ObjectDiff {
	pair := [2]events.Digest{old, updated.Digest}
	if _, known := c.diffs[pair]; !known {
		var before []byte
		if old != "" {
			before = c.before.Manifest(old).Body
		}
		after := c.after.Manifest(updated.Digest).Body
		c.diffs[pair] = unified(string(readable(before, after, "before")), string(readable(after, before, "after")))
	}
	c.spent += len(c.diffs[pair])
	return ObjectDiff{Key: updated.Key, Added: old == "", Diff: c.diffs[pair]}
}

// readable returns a manifest as YAML. Like kubectl diff, it masks secret values
// and marks those that the other side does not have.
func readable(body, other []byte, side string) []byte {
	if body == nil {
		return nil
	}
	masks, shared := map[events.SealedRef]string{}, events.SealedRefs(other)
	for _, ref := range events.SealedRefs(body) {
		masks[ref] = "***"
		if other != nil && !slices.Contains(shared, ref) {
			masks[ref] += " (" + side + ")"
		}
	}
	body, _ = events.Unseal(body, masks)
	text, err := yaml.JSONToYAML(body)
	if err != nil {
		return append(slices.Clone(body), '\n')
	}
	return text
}
