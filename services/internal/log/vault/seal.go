package vault

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/pennant-fleet/pennant/events"
)

// variable matches what the override service must still be able to replace.
var variable = regexp.MustCompile(`\$\{MEMBER-CLUSTER-[^}]*\}`)

// slot is a value under a name. A reference is kept for as long as its slot is.
type slot struct{ name, value string }

// Seal replaces the secret values in obj by tokens. Those that the previous
// stored JSON has too keep their tokens, so an unchanged object seals to the
// same bytes. It returns the new values, to be stored before obj is.
func (v *Vault) Seal(ctx context.Context, obj *unstructured.Unstructured, previous []byte) (Values, error) {
	refs, err := v.slots(ctx, previous)
	if err != nil {
		return nil, err
	}
	fresh := Values{}
	seal := func(name, text string) string {
		s := slot{name, escape(text)}
		if refs[s] == "" {
			refs[s] = NewRef()
			fresh[refs[s]] = s.value
		}
		return events.SealedToken(refs[s])
	}
	replaceSecrets(obj, func(at site, value any) any {
		text, ok := value.(string)
		switch {
		case !ok:
			return value // Check has refused all but null
		case !at.hasVariables:
			return seal(at.name, text)
		}
		var sealed strings.Builder
		variables := append(variable.FindAllString(text, -1), "")
		for i, piece := range variable.Split(text, -1) {
			if piece != "" {
				sealed.WriteString(seal(at.name, piece))
			}
			sealed.WriteString(variables[i])
		}
		return sealed.String()
	})
	return fresh, nil
}

// Check refuses secret values that are not text, which could not be sealed.
func Check(obj *unstructured.Unstructured) (errs field.ErrorList) {
	replaceSecrets(obj.DeepCopy(), func(at site, value any) any {
		if _, ok := value.(string); !ok && value != nil {
			errs = append(errs, field.Invalid(at.path, field.OmitValueType{}, "a Secret's values must be strings"))
		}
		return value
	})
	return errs
}

func (v *Vault) slots(ctx context.Context, stored []byte) (map[slot]events.SealedRef, error) {
	refs := map[slot]events.SealedRef{}
	values, _, err := v.openAll(ctx, stored)
	if err != nil || len(values) == 0 {
		return refs, err
	}
	var obj unstructured.Unstructured
	if err := utiljson.Unmarshal(stored, &obj.Object); err != nil {
		return nil, err
	}
	replaceSecrets(&obj, func(at site, value any) any {
		text, _ := value.(string)
		for _, ref := range events.SealedRefs([]byte(text)) {
			refs[slot{at.name, values[ref]}] = ref
		}
		return value
	})
	return refs, nil
}

// Unseal returns stored JSON as its author wrote it. A value that cannot be
// opened shows as a placeholder, so the object can still be listed, repaired or
// deleted; written back, the placeholder keeps its token.
func (v *Vault) Unseal(ctx context.Context, stored []byte) (doc []byte, complete bool, err error) {
	values, complete, err := v.openAll(ctx, stored)
	if err != nil {
		return nil, false, err
	}
	doc, _ = events.Unseal(stored, values)
	return doc, complete, nil
}

func (v *Vault) openAll(ctx context.Context, stored []byte) (values Values, complete bool, err error) {
	refs := events.SealedRefs(stored)
	if len(refs) == 0 {
		return nil, true, nil
	}
	if values, err = v.Open(ctx, refs); err != nil {
		return nil, false, err
	}
	complete = true
	for _, ref := range refs {
		if _, ok := values[ref]; !ok {
			values[ref], complete = base64.StdEncoding.EncodeToString([]byte("lost value "+ref)), false
		}
	}
	return values, complete, nil
}

func escape(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}
