// Package facts is the source service's part of the fold: what each bundle
// holds, and what its chart has rendered to for each cluster.
package facts

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Sources holds the bundles and their contents.
type Sources struct {
	Bundles map[events.Key]*Bundle `json:",omitempty"`
	// Contents holds each bundle's present content, and the earlier charts that revisions still name.
	Contents map[events.Digest]*Content `json:",omitempty"`
	// Held lists the charts that each placement's revisions name.
	Held map[events.PlacementID][]events.Digest `json:",omitempty"`
	// Stored keeps manifests alive until the end of the commit that brought them.
	Stored []events.ManifestRef `json:",omitempty"`
}

// Bundle is what the source service has said about a bundle that exists.
type Bundle struct {
	UID string
	// Credentials and Values are the Secrets that the spec names.
	Credentials events.Key   `json:",omitempty"`
	Values      []events.Key `json:",omitempty"`
	// Asked is the last write of the bundle or of one of its Secrets. Edited is the
	// last that changed the spec or the values.
	Asked, Edited uint64
	// Seen is from the last answer, and Succeeded from the last one without a failure.
	Seen, Succeeded uint64
	// Answered is the sequence of the last answer, and Time is when the bundle was last asked or answered.
	Answered uint64
	Time     time.Time

	// Current names an entry of Contents, once there is one. Count is how many there have been.
	Current events.Digest `json:",omitempty"`
	Count   int           `json:",omitempty"`
	// Request, Tried and Failure are from the last answer.
	Request string         `json:",omitempty"`
	Tried   pennant.Origin `json:",omitzero"`
	Failure string         `json:",omitempty"`
}

// Pending reports whether the source service owes an answer.
func (b *Bundle) Pending() bool { return b.Asked > b.Seen }

// Problem says what went wrong last, and at which state of the source.
func (b *Bundle) Problem() string {
	if b.Tried.Revision == "" {
		return b.Failure
	}
	return b.Failure + " (at " + b.Tried.String() + ")"
}

// Of returns the facts about bundles in a state.
var Of = state.Register("source", 15, (*Sources).fold)

// Spec returns the spec of a stored bundle of either kind.
func Spec(o *state.Object) *pennant.BundleSpec { return &state.Decode[pennant.ClusterBundle](o).Spec }

// Namespace returns the namespace of the objects that name none.
func Namespace(bundle events.Key, spec *pennant.BundleSpec) string {
	return cmp.Or(bundle.Namespace(), spec.Namespace, "default")
}

// SecretKey returns the key of a Secret that a bundle with some default namespace names.
func SecretKey(ref pennant.SecretRef, namespace string) events.Key {
	return events.NewKey("", "Secret", cmp.Or(ref.Namespace, namespace), ref.Name)
}

// Secrets returns the Secrets that a spec names: the one with credentials, if any, and those with values.
func Secrets(bundle events.Key, spec *pennant.BundleSpec) (credentials events.Key, values []events.Key) {
	namespace := Namespace(bundle, spec)
	if spec.Source != nil && spec.Source.SecretRef != nil {
		credentials = SecretKey(*spec.Source.SecretRef, namespace)
	}
	for _, own := range spec.Helm.All() {
		for _, from := range own.ValuesFrom {
			values = append(values, SecretKey(from.SecretRef, namespace))
		}
	}
	return credentials, values
}

// Current returns what a bundle holds now, or nil.
func (v *Sources) Current(bundle events.Key) *Content {
	if b := v.Bundles[bundle]; b != nil {
		return v.Contents[b.Current]
	}
	return nil
}

func (v *Sources) fold(s *state.Folding) {
	switch d := s.Event.Data.(type) {
	case *events.ObjectApplied, *events.ObjectDeleted:
		if change, written := s.ObjectWritten(); written {
			v.objectWritten(s, change)
		}
	case *events.RevisionCut:
		v.hold(s, d.Placement)
	case *events.Rendered:
		v.hold(s, d.Placement)
	case *events.BundleStored:
		v.Stored = append(v.Stored, s.StoreManifests(d.Manifests, d.Derived)...)
	case *events.BundleFetched:
		v.fetched(s, d)
	case *events.BundleRendered:
		v.rendered(s, d)
	}
	if s.Event.Remaining == 0 {
		s.ReleaseManifests(v.Stored)
		v.Stored = nil
	}
}

func (v *Sources) objectWritten(s *state.Folding, change state.ObjectChange) {
	if id, isPlacement := change.Key.Placement(); isPlacement {
		v.hold(s, id)
	}
	if name, isCluster := change.Key.Cluster(); isCluster && change.Old != nil && !change.SameObject() {
		for _, content := range v.Contents {
			delete(content.Clusters, name)
		}
	}
	if change.Key.IsBundle() {
		v.bundleWritten(s, change)
	}
	for _, key := range v.Naming(change.Key) {
		b := v.Bundles[key]
		if slices.Contains(b.Values, change.Key) {
			b.Edited = s.Event.Seq
		}
		b.Asked, b.Time = s.Event.Seq, s.Event.Time
		s.Touch(key)
		s.AskSelectorsOf(s.Objects[key])
	}
}

// Naming returns the bundles whose specs name an object, which can only be a Secret, sorted.
func (v *Sources) Naming(object events.Key) (bundles []events.Key) {
	if object.GroupKind() != "Secret" {
		return nil
	}
	for key, b := range v.Bundles {
		if b.Credentials == object || slices.Contains(b.Values, object) {
			bundles = append(bundles, key)
		}
	}
	slices.Sort(bundles)
	return bundles
}

func (v *Sources) bundleWritten(s *state.Folding, change state.ObjectChange) {
	s.AskSelectorsOf(change.Old)
	s.AskSelectorsOf(change.New)
	if !change.SameObject() {
		delete(v.Bundles, change.Key)
		v.sweep(s)
	}
	if change.New == nil {
		return
	}
	if v.Bundles[change.Key] == nil {
		state.Put(&v.Bundles, change.Key, &Bundle{UID: change.New.UID})
	}
	b := v.Bundles[change.Key]
	b.Asked, b.Time = s.Event.Seq, s.Event.Time
	if !change.SameObject() || change.Old.Generation != change.New.Generation {
		b.Edited = s.Event.Seq
	}
	b.Credentials, b.Values = Secrets(change.Key, Spec(change.New))
}

func (v *Sources) fetched(s *state.Folding, d *events.BundleFetched) {
	b := v.Bundles[d.Bundle]
	if b == nil || b.UID != d.UID || d.Content != nil && !s.HasManifests(d.Content.Set) {
		s.Drop()
		return
	}
	if b.Pending() || d.Content != nil || d.Failure != b.Failure {
		s.AskSelectorsOf(s.Objects[d.Bundle])
	}
	b.Seen, b.Answered, b.Time = d.Seen, s.Event.Seq, s.Event.Time
	b.Request, b.Tried, b.Failure = d.Request, d.Origin, d.Failure
	s.Touch(d.Bundle)
	if d.Content != nil {
		var before []events.ManifestRef
		if old := v.Contents[b.Current]; old != nil {
			before = old.Objects
		}
		b.Current, b.Count = d.Content.ID, b.Count+1
		content := &Content{
			ID: b.Current, Bundle: d.Bundle, Seq: s.Event.Seq, Number: b.Count, Chart: d.Content.Chart,
			Objects: state.ApplyDelta(before, d.Content.Set, d.Content.Removed),
		}
		s.RetainManifests(content.Objects)
		state.Put(&v.Contents, content.ID, content)
		v.sweep(s)
	}
	if current := v.Contents[b.Current]; current != nil && d.Failure == "" {
		b.Succeeded, current.Origin = d.Seen, d.Origin
	}
}

func (v *Sources) rendered(s *state.Folding, d *events.BundleRendered) {
	content := v.Contents[d.Content]
	if content == nil || slices.ContainsFunc(d.Renderings, func(r events.ClusterRendering) bool { return !s.HasManifests(r.Set) }) {
		s.Drop()
		return
	}
	content.record(s, d.Renderings)
	s.Touch(d.Bundle)
	for _, id := range v.Holders(content.ID) {
		p := s.Placements[id]
		v.noteBesides(s, p)
		s.AskRender(p)
		// The new output may name other objects.
		if p.Spec.Dependencies.Included() {
			s.AskSelector(p)
		}
	}
}

// Holders returns the placements that have a revision with a chart, sorted.
func (v *Sources) Holders(content events.Digest) (ids []events.PlacementID) {
	for id, held := range v.Held {
		if slices.Contains(held, content) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// hold notes which charts a placement's revisions name, after those may have changed.
func (v *Sources) hold(s *state.Folding, id events.PlacementID) {
	var held []events.Digest
	p := s.Placements[id]
	if p != nil {
		for _, revision := range p.Revisions {
			for _, content := range v.Charts(revision) {
				held = append(held, content.ID)
			}
		}
	}
	if slices.Equal(held, v.Held[id]) {
		return
	}
	delete(v.Held, id)
	if held != nil {
		state.Put(&v.Held, id, held)
		v.noteBesides(s, p)
	}
	v.sweep(s)
}

// Charts returns the contents of a revision's bundles that are rendered for each cluster.
func (v *Sources) Charts(revision *state.Revision) (charts []*Content) {
	for _, bundle := range revision.Bundles {
		if content := v.Contents[bundle.Chart]; content != nil {
			charts = append(charts, content)
		}
	}
	return charts
}

// noteBesides tells each revision of the objects that its charts give to only some clusters.
func (v *Sources) noteBesides(s *state.Folding, p *state.Placement) {
	s.Own(p)
	for _, revision := range p.Revisions {
		var keys []events.Key
		for _, content := range v.Charts(revision) {
			keys = append(keys, content.Besides...)
		}
		revision.Besides = keys
	}
}

// sweep forgets the contents that no bundle and no revision has.
func (v *Sources) sweep(s *state.Folding) {
	needed := map[events.Digest]bool{}
	for _, b := range v.Bundles {
		needed[b.Current] = true
	}
	for _, held := range v.Held {
		for _, id := range held {
			needed[id] = true
		}
	}
	maps.DeleteFunc(v.Contents, func(id events.Digest, content *Content) bool {
		if !needed[id] {
			s.ReleaseManifests(content.Objects)
			for _, rendering := range content.Renderings {
				s.ReleaseManifests(rendering.Set)
			}
		}
		return !needed[id]
	})
}
