package source

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/log/vault"
	"github.com/pennant-fleet/pennant/services/internal/splice"
	"github.com/pennant-fleet/pennant/services/source/contents"
)

const secretKind = "Secret"

// sealer turns objects into manifests whose secret values are tokens. Those are
// a Secret's values, and the texts from a Secret of values wherever a chart puts them.
type sealer struct {
	*job
	secrets *secretTexts
	// base holds the manifests of the bundle's content. Their tokens are kept where a cluster has none of its own.
	base map[events.Key]*events.Manifest
	// sealedAlready is set for the manifests of a spec, in which the API has put tokens.
	sealedAlready bool

	// manifests and values hold what has been made so far.
	manifests map[events.Digest]*events.Manifest
	values    vault.Values
	// minted holds the new references, so that renderings with the same value share one.
	minted map[slot]events.SealedRef
	// plain holds the manifest of each object that has nothing to seal.
	plain map[*contents.Object]*events.Manifest
}

// slot is a value, escaped as in JSON, at a place in an object.
type slot struct {
	object      events.Key
	path, value string
}

func newSealer(j *job) *sealer {
	return &sealer{
		job: j, secrets: new(secretTexts), manifests: map[events.Digest]*events.Manifest{}, values: vault.Values{},
		minted: map[slot]events.SealedRef{}, plain: map[*contents.Object]*events.Manifest{},
	}
}

// seal returns the objects' manifests. A value keeps the token that it has in
// before, so that an unchanged object keeps its digest.
func (s *sealer) seal(ctx context.Context, objects []*contents.Object, before map[events.Key]*events.Manifest) ([]events.ManifestRef, error) {
	refs := make([]events.ManifestRef, len(objects))
	for i, o := range objects {
		manifest := s.plain[o]
		if manifest == nil {
			var err error
			if manifest, err = s.sealOne(ctx, o, before[o.Key]); err != nil {
				return nil, fmt.Errorf("%s: %w", cmp.Or(o.Origin, string(o.Key)), err)
			}
			s.manifests[manifest.Digest] = manifest
		}
		refs[i] = manifest.Ref()
	}
	return refs, nil
}

func (s *sealer) sealOne(ctx context.Context, o *contents.Object, before *events.Manifest) (*events.Manifest, error) {
	manifest, err := events.NewManifest(o.Unstructured)
	switch {
	case err != nil:
		return nil, err
	case len(manifest.Body) > contents.MaxObjectBytes:
		return nil, fmt.Errorf("%s passes the limit of %d MiB for an object", o.Key, contents.MaxObjectBytes>>20)
	case s.sealedAlready:
		return &manifest, nil
	case bytes.Contains(manifest.Body, []byte(events.SealedMarker)):
		// A token would be opened for whoever wrote it.
		return nil, fmt.Errorf("%s holds the text %q, which is reserved for the hub's own references to secret values", o.Key, events.SealedMarker)
	case o.Key.GroupKind() == contents.CRDKind || o.Key.GroupKind() != secretKind && !s.secrets.occurIn(manifest.Body):
		s.plain[o] = &manifest
		return &manifest, nil
	}
	kept := map[slot]events.SealedRef{}
	for _, earlier := range []*events.Manifest{s.base[o.Key], before} {
		if err := s.noteSlots(ctx, earlier, kept); err != nil {
			return nil, err
		}
	}
	sealed := o.DeepCopy()
	replaceTexts(sealed.Object, "", func(path, text string) string {
		token := func(value string) string { return s.token(slot{o.Key, path, escape(value)}, kept) }
		switch {
		case path == "/apiVersion" || path == "/kind" || path == "/metadata/name" || path == "/metadata/namespace":
			return text // The key names the object everywhere.
		case o.Key.GroupKind() == secretKind && (strings.HasPrefix(path, "/data/") || path == "/metadata/annotations/kapp.k14s.io/original"):
			return token(text)
		}
		return s.secrets.replace(text, token)
	})
	manifest, err = events.NewManifest(sealed)
	return &manifest, err
}

func (s *sealer) token(at slot, kept map[slot]events.SealedRef) string {
	ref := cmp.Or(kept[at], s.minted[at])
	if ref == "" {
		ref = vault.NewRef()
		s.minted[at], s.values[ref] = ref, at.value
	}
	return events.SealedToken(ref)
}

// noteSlots adds the tokens of a manifest, which may be nil.
func (s *sealer) noteSlots(ctx context.Context, manifest *events.Manifest, slots map[slot]events.SealedRef) error {
	if manifest == nil {
		return nil
	}
	values, err := s.ledger.open(ctx, events.SealedRefs(manifest.Body))
	if err != nil {
		return hubError{err}
	}
	var obj unstructured.Unstructured
	if err := utiljson.Unmarshal(manifest.Body, &obj.Object); err != nil {
		return err
	}
	replaceTexts(obj.Object, "", func(path, text string) string {
		for _, ref := range events.SealedRefs([]byte(text)) {
			if value, opened := values[ref]; opened {
				slots[slot{manifest.Key, path, value}] = ref
			}
		}
		return text
	})
	return nil
}

// newValues returns the values that are new and that some of the manifests refer to.
func (s *sealer) newValues(manifests map[events.Digest]splice.Manifest) vault.Values {
	values := vault.Values{}
	for _, manifest := range manifests {
		for _, ref := range events.SealedRefs(manifest.Whole.Body) {
			if value, fresh := s.values[ref]; fresh {
				values[ref] = value
			}
		}
	}
	return values
}

// replaceTexts calls replace with every string in decoded JSON, and returns the changed value.
func replaceTexts(value any, path string, replace func(path, text string) string) any {
	switch value := value.(type) {
	case string:
		return replace(path, value)
	case map[string]any:
		for name, child := range value {
			value[name] = replaceTexts(child, path+"/"+name, replace)
		}
	case []any:
		for i, child := range value {
			value[i] = replaceTexts(child, path+"/"+strconv.Itoa(i), replace)
		}
	}
	return value
}

// escape returns a text as it stands inside a JSON string.
func escape(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted[1 : len(quoted)-1])
}
