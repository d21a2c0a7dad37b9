package events

import (
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/pennant"
)

func init() {
	register[BundleFetched]()
	register[BundleRendered]()
	register[BundleStored]()
}

// IsBundle reports whether the key names a ClusterBundle or a Bundle.
func (k Key) IsBundle() bool {
	return k.Group() == pennant.Group && (k.Kind() == pennant.KindClusterBundle || k.Kind() == pennant.KindBundle)
}

// BundleKey returns the key of a Bundle or, without a namespace, of a ClusterBundle.
func BundleKey(namespace, name string) Key {
	if namespace == "" {
		return NewKey(pennant.Group, pennant.KindClusterBundle, "", name)
	}
	return NewKey(pennant.Group, pennant.KindBundle, namespace, name)
}

// BundleRef names the bundle that an event is about.
type BundleRef struct {
	Bundle Key `json:"bundle"`
}

// Scope implements Logged.
func (r BundleRef) Scope() Scope { return Scope{Objects: []Key{r.Bundle}} }

// FeatureLevel implements Leveled.
func (BundleRef) FeatureLevel() int { return 2 }

// BundleVersion says what a revision holds of one bundle.
type BundleVersion struct {
	Key    Key            `json:"key"`
	Origin pennant.Origin `json:"origin,omitzero"`
	// Chart is the id of the bundle's content if that is a chart, which is rendered for each cluster.
	Chart Digest `json:"chart,omitempty"`
}

// String names the bundle and where its files came from.
func (v BundleVersion) String() string {
	if v.Origin.Revision == "" {
		return v.Key.Kind() + " " + v.Key.Name()
	}
	return fmt.Sprintf("%s %s at %s", v.Key.Kind(), v.Key.Name(), v.Origin)
}

// SumRevision returns the digest of a revision. A chart counts even where its
// objects are the same, since some clusters may get others.
func SumRevision(objects []ManifestRef, bundles []BundleVersion) Digest {
	sum := SumRefs(objects)
	for _, bundle := range bundles {
		if bundle.Chart != "" {
			sum = Sum([]byte(sum + bundle.Chart))
		}
	}
	return sum
}

// BundleFetched is the source service's answer to a write of a bundle, or its
// news of a change in the bundle's source.
type BundleFetched struct {
	BundleRef
	UID string `json:"uid"`
	// Seen is the sequence of the state that the work began from.
	Seen uint64 `json:"seen"`
	// Request is the value that the annotation pennant.dev/fetch had then.
	Request string         `json:"request,omitempty"`
	Origin  pennant.Origin `json:"origin,omitzero"`
	// Content is set if the bundle's content changed.
	Content *BundleContent `json:"content,omitempty"`
	// Failure says why the bundle keeps the content that it had.
	Failure string `json:"failure,omitempty"`
}

// BundleContent is what a bundle holds, as a delta to what it held before. For a
// chart the objects are those of one cluster, and the others' are deltas to them.
type BundleContent struct {
	ID      Digest        `json:"id"`
	Set     []ManifestRef `json:"set,omitempty"`
	Removed []Key         `json:"removed,omitempty"`
	Chart   *BundleChart  `json:"chart,omitempty"`
}

// BundleChart is all that is needed to render a chart for a further cluster,
// even after its bundle has changed.
type BundleChart struct {
	Source pennant.BundleSource `json:"source"`
	// Sum names the chart's files, which are not in the log.
	Sum                string         `json:"sum"`
	Release            string         `json:"release"`
	Namespace          string         `json:"namespace"`
	SkipHooks          bool           `json:"skipHooks,omitempty"`
	SkipCRDs           bool           `json:"skipCRDs,omitempty"`
	ClusterScopedKinds []string       `json:"clusterScopedKinds,omitempty"`
	Layers             []ValuesLayer  `json:"layers,omitempty"`
	Author             pennant.Author `json:"author"`
}

// ValuesLayer is one source of a chart's values. One of File, Values and Sealed is set.
type ValuesLayer struct {
	// Field is where the bundle's spec names the layer.
	Field string `json:"field"`
	// Clusters limits the layer to some clusters.
	Clusters *metav1.LabelSelector `json:"clusters,omitempty"`
	File     string                `json:"file,omitempty"`
	Values   json.RawMessage       `json:"values,omitempty"`
	// Sealed is the token of a Secret's value, and Path the one value that it sets, if any.
	Sealed string `json:"sealed,omitempty"`
	Path   string `json:"path,omitempty"`
}

// EventType implements Data.
func (*BundleFetched) EventType() string { return "dev.pennant.bundle.fetched.v1" }

// Summary implements Logged.
func (d *BundleFetched) Summary() string {
	name := BundleVersion{Key: d.Bundle, Origin: d.Origin}
	switch {
	case d.Failure != "":
		return fmt.Sprintf("%s failed: %s", name, d.Failure)
	case d.Content == nil:
		return fmt.Sprintf("%s is unchanged", name)
	}
	return fmt.Sprintf("%s: %d set and %d removed", name, len(d.Content.Set), len(d.Content.Removed))
}

// BundleRendered records a chart's output for some clusters.
type BundleRendered struct {
	BundleRef
	// Content is the id of the bundle's content that was rendered.
	Content    Digest             `json:"content"`
	Renderings []ClusterRendering `json:"renderings"`
}

// ClusterRendering is a rendering and the clusters that now get it.
type ClusterRendering struct {
	Rendering
	Clusters []string `json:"clusters"`
}

// Rendering is one output of a chart, or one failure, with what it depended on.
type Rendering struct {
	ID Digest `json:"id"`
	// Input sums the layers of values that applied, their variables and the Kubernetes version.
	Input Digest `json:"input"`
	// Asked holds the APIs that the chart asked about, and whether they were served.
	// APIs names the cluster's whole list instead, if all of it may have mattered.
	Asked map[string]bool `json:"asked,omitempty"`
	APIs  Digest          `json:"apis,omitempty"`
	// Upgrade is set if the chart was told that this is an upgrade.
	Upgrade bool `json:"upgrade,omitempty"`
	// Looked sums the earlier objects that answered the chart's lookups, if it made any.
	Looked Digest `json:"looked,omitempty"`

	// Set and Removed are a delta to the content's objects.
	Set     []ManifestRef `json:"set,omitempty"`
	Removed []Key         `json:"removed,omitempty"`
	Failure string        `json:"failure,omitempty"`
	// Passing marks a failure that may end without a change of input, such as a server that is down.
	Passing bool `json:"passing,omitempty"`
}

// Output names the rendering's objects among those of one content. It is empty if they are the content's own.
func (r *Rendering) Output() Digest {
	if len(r.Set)+len(r.Removed) == 0 {
		return ""
	}
	return Sum(fmt.Appendf(nil, "%s %q", SumRefs(r.Set), r.Removed))
}

// EventType implements Data.
func (*BundleRendered) EventType() string { return "dev.pennant.bundle.rendered.v1" }

// Summary implements Logged.
func (d *BundleRendered) Summary() string {
	clusters, failure := 0, ""
	for _, rendering := range d.Renderings {
		clusters += len(rendering.Clusters)
		if rendering.Failure != "" {
			failure = "; failed: " + rendering.Failure
		}
	}
	return fmt.Sprintf("%s: %s for %s%s", BundleVersion{Key: d.Bundle}, prose.Count(len(d.Renderings), "rendering"), prose.Count(clusters, "cluster"), failure)
}

// BundleStored carries the manifests that later events of its commit name, and that the log does not hold yet.
type BundleStored struct {
	BundleRef
	Manifests []Manifest `json:"manifests,omitzero"`
	// Derived holds further ones as differences.
	Derived []DerivedManifest `json:"derived,omitempty"`
}

// EventType implements Data.
func (*BundleStored) EventType() string { return "dev.pennant.bundle.stored.v1" }

// Summary implements Logged.
func (d *BundleStored) Summary() string {
	return fmt.Sprintf("%s: %s stored", BundleVersion{Key: d.Bundle}, prose.Count(len(d.Manifests)+len(d.Derived), "manifest"))
}

// BareNamespace returns the Namespace that a bundle brings for objects that lack one.
func BareNamespace(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": name}}}
}

// IsBareNamespace reports whether the manifest says no more than that a Namespace
// exists. It gives way to any other manifest of that Namespace.
func (r ManifestRef) IsBareNamespace() bool {
	if r.Key.GroupKind() != "Namespace" {
		return false
	}
	bare, err := NewManifest(BareNamespace(r.Key.Name()))
	return err == nil && bare.Digest == r.Digest
}
