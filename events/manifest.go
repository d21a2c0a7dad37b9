package events

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Digest is the first 128 bits of a SHA-256 sum, in hexadecimal.
type Digest string

// Sum returns the digest of data.
func Sum(data []byte) Digest {
	sum := sha256.Sum256(data)
	return Digest(hex.EncodeToString(sum[:16]))
}

// Manifest is one object in the form that members receive.
type Manifest struct {
	Key Key `json:"key"`
	// Version is the API version within the key's group, such as v1.
	Version string `json:"version"`
	// Digest is the sum of Body while its secret values are sealed.
	Digest Digest          `json:"digest"`
	Body   json.RawMessage `json:"body"`
}

// NewManifest encodes obj with sorted keys, so equal objects get one digest.
func NewManifest(obj *unstructured.Unstructured) (Manifest, error) {
	gvk := obj.GroupVersionKind()
	key := NewKey(gvk.Group, gvk.Kind, obj.GetNamespace(), obj.GetName())
	body, err := json.Marshal(obj.Object)
	if err != nil {
		return Manifest{}, fmt.Errorf("encode %s: %w", key, err)
	}
	return Manifest{Key: key, Version: gvk.Version, Digest: Sum(body), Body: body}, nil
}

// Ref returns the reference to m.
func (m Manifest) Ref() ManifestRef { return ManifestRef{Key: m.Key, Digest: m.Digest} }

// ManifestRef names a manifest without carrying it.
type ManifestRef struct {
	Key    Key    `json:"key"`
	Digest Digest `json:"digest"`
	// Envelope is the envelope that wrapped the manifest on the hub, if any.
	Envelope Key `json:"envelope,omitempty"`
}

// SumRefs returns the digest of a list of manifests sorted by key.
func SumRefs(refs []ManifestRef) Digest {
	text := make([]byte, 0, 96*len(refs))
	for _, ref := range refs {
		text = append(append(text, ref.Key...), 0)
		text = append(append(text, ref.Digest...), 0)
		text = append(append(text, ref.Envelope...), 0)
	}
	return Sum(text)
}
