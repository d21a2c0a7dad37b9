package vault

import (
	"context"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Holders is the stored JSON of the objects that can hold secret values.
type Holders map[events.Key][]byte

// HoldersIn returns those of a state.
func HoldersIn(s *state.State) Holders {
	holders := Holders{}
	for key, o := range s.Objects {
		if Holds(schema.ParseGroupKind(key.GroupKind())) {
			holders[key] = o.JSON
		}
	}
	return holders
}

// Lost lists, for each object that has any, the values that are gone.
type Lost map[events.Key][]events.SealedRef

// Lost returns the objects' values that are not among those stored.
func (h Holders) Lost(stored map[events.SealedRef]bool) Lost {
	lost := Lost{}
	gone := func(ref events.SealedRef) bool { return !stored[ref] }
	for key, doc := range h {
		var obj unstructured.Unstructured
		if !slices.ContainsFunc(events.SealedRefs(doc), gone) || utiljson.Unmarshal(doc, &obj.Object) != nil {
			continue
		}
		// Elsewhere in the object, what looks like a token is the user's own text.
		replaceSecrets(&obj, func(_ site, value any) any {
			text, _ := value.(string)
			for _, ref := range events.SealedRefs([]byte(variable.ReplaceAllString(text, ""))) {
				if gone(ref) {
					lost[key] = append(lost[key], ref)
				}
			}
			return value
		})
	}
	return lost
}

// NewlyLost returns the values that are gone, apart from those that were written off.
func (v *Vault) NewlyLost(ctx context.Context, holders Holders) (Lost, error) {
	refs, err := v.refs(ctx)
	if err != nil {
		return nil, fmt.Errorf("list secret values: %w", err)
	}
	stored := map[events.SealedRef]bool{}
	for _, ref := range refs {
		stored[ref] = true
	}
	return holders.Lost(stored), nil
}

// WriteOff records that the operator has been told of a loss. It stores an
// empty message in the place of each value.
func (v *Vault) WriteOff(ctx context.Context, lost Lost) error {
	for _, refs := range lost {
		if err := each(ctx, refs, func(ctx context.Context, ref events.SealedRef) error { return v.Import(ctx, ref, nil) }); err != nil {
			return err
		}
	}
	return nil
}

// AllLost reads every value, and returns those that are gone or cannot be decrypted.
func (v *Vault) AllLost(ctx context.Context, holders Holders) (Lost, error) {
	readable := map[events.SealedRef]bool{}
	err := v.Export(ctx, func(ref events.SealedRef, sealed []byte) error {
		readable[ref] = SealedUnder(v.accepted(), ref, sealed) != nil
		return nil
	})
	if err != nil {
		return nil, err
	}
	return holders.Lost(readable), nil
}

// RefOf returns the value that a message of the vault's stream holds, if it holds one.
func RefOf(subject string, data []byte) (events.SealedRef, bool) {
	ref := strings.TrimPrefix(subject, subjectPrefix)
	_, err := hex.DecodeString(ref)
	return events.SealedRef(ref), err == nil && len(data) > 0
}
