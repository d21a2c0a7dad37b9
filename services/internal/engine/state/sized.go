package state

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pennant-fleet/pennant/events"
)

// A cluster's shares are no part of its variant, so runs and rollbacks, which name
// variants, never bring old shares back. The fold writes the shares into a sized
// variant, which all the clusters with that variant and those shares have in common.

// SentVariant returns what a target's member has been sent, or nil.
func (p *Placement) SentVariant(t *Target) *Variant { return p.Variants[cmp.Or(t.Sized, t.Variant)] }

// Sizes returns the shares that a target's member has been sent.
func (p *Placement) Sizes(t *Target) []events.Size {
	if t == nil || t.Sized == "" {
		return nil
	}
	return p.Variants[t.Sized].Sizes
}

// Share returns how many replicas of a workload a cluster has been sent, if that was its share of a division.
func (p *Placement) Share(cluster string, workload events.Key) (replicas int32, divided bool) {
	for _, size := range p.Sizes(p.Targets[cluster]) {
		if size.Object == workload {
			return size.Count, true
		}
	}
	return 0, false
}

// Sent returns how many replicas of a division's workload a cluster has been sent, as a share or as the whole count.
func (p *Placement) Sent(cluster string, d *Division) int32 {
	t := p.Targets[cluster]
	if t == nil || p.Variants[t.Variant].DigestOf(d.Workload()) == "" {
		return 0
	}
	if share, divided := p.Share(cluster, d.Workload()); divided {
		return share
	}
	return d.Replicas()
}

// WantedSizes returns the shares that a cluster should have with a revision.
func (p *Placement) WantedSizes(cluster string, revision int) (sizes []events.Size) {
	for _, id := range p.Dividing.Revisions[revision] {
		for _, count := range p.Dividing.Divisions[id].Counts {
			sizes = append(sizes, events.Size{Counted: count.Counted, Count: count.Shares[cluster]})
		}
	}
	return sizes
}

// AwaitsShares reports whether a cluster has a release, and should have other shares with it.
func (p *Placement) AwaitsShares(cluster string) bool {
	t := p.Targets[cluster]
	return t.Released() && !slices.Equal(p.Sizes(t), p.WantedSizes(cluster, p.Variants[t.Variant].Revision))
}

// SizedID returns the id of a variant with some sizes, or "" for none.
func SizedID(variant events.Digest, sizes []events.Size) events.Digest {
	if len(sizes) == 0 {
		return ""
	}
	text, _ := json.Marshal(sizes) // it holds nothing that can fail
	return events.Sum(append(text, variant...))
}

// sizer makes the sized variants of one event.
type sizer struct {
	s *Folding
	p *Placement
	// manifests remembers each manifest that it has made, by SizedID of the original.
	manifests map[events.Digest]events.Manifest
}

// variant returns the id of a variant with some sizes, which it stores if it is new.
func (z *sizer) variant(id events.Digest, sizes []events.Size) events.Digest {
	sized := SizedID(id, sizes)
	if sized == "" || z.p.Variants[sized] != nil {
		return sized
	}
	whole := z.p.Variants[id]
	var objects, made []events.ManifestRef
	for _, ref := range whole.Objects() {
		own, omitted := SizesOf(sizes, ref.Key)
		if omitted {
			continue
		}
		if len(own) > 0 {
			manifest := z.manifest(ref.Digest, own)
			z.s.storeManifest(manifest)
			ref.Digest = manifest.Digest
			made = append(made, ref)
		}
		objects = append(objects, ref)
	}
	variant := &Variant{Variant: events.Variant{ID: sized}, Revision: whole.Revision, Seen: z.p.Renders, Sizes: sizes, base: whole.base}
	variant.Replaced, variant.Dropped = Delta(whole.base, objects)
	z.s.retainManifests(variant.Replaced)
	z.s.releaseManifests(made)
	z.p.Variants[sized] = variant
	return sized
}

func (z *sizer) manifest(digest events.Digest, sizes []events.Size) events.Manifest {
	id := SizedID(digest, sizes)
	if _, known := z.manifests[id]; !known {
		Put(&z.manifests, id, WithSizes(z.s.Manifest(digest), sizes))
	}
	return z.manifests[id]
}

// SizesOf returns the sizes that are about one object, and whether they keep it off the cluster.
func SizesOf(sizes []events.Size, object events.Key) (own []events.Size, omitted bool) {
	for _, size := range sizes {
		if size.Object == object {
			own, omitted = append(own, size), omitted || size.OmitAtZero && size.Count == 0
		}
	}
	return own, omitted
}

// WithSizes writes an object's sizes into its manifest. What cannot be written is left as it is, for the member to refuse.
func WithSizes(m *events.Manifest, sizes []events.Size) events.Manifest {
	var obj unstructured.Unstructured
	if len(sizes) == 0 || obj.UnmarshalJSON(m.Body) != nil {
		return *m
	}
	set := func(value any, path ...string) { _ = unstructured.SetNestedField(obj.Object, value, path...) }
	for _, size := range sizes {
		set(int64(size.Count), "spec", size.Field)
		if size.Field == "replicas" {
			set(strconv.Itoa(int(size.Count)), "metadata", "annotations", events.ShareAnnotation)
		}
		if size.KeepClaims {
			set("Retain", "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled")
		}
	}
	sized, err := events.NewManifest(&obj)
	if err != nil {
		return *m
	}
	return sized
}

// growth returns by how much a cluster's shares grow with the sized variant that it is about to get.
func (z *sizer) growth(cluster string, sized events.Digest) *map[events.Key]int32 {
	t := z.p.Targets[cluster]
	var grown map[events.Key]int32
	if variant := z.p.Variants[sized]; variant != nil {
		for _, size := range variant.Sizes {
			if z.p.Dividing.Find(variant.Revision, size.Object) == nil {
				continue
			}
			had, divided := z.p.Share(cluster, size.Object)
			if !divided && z.p.Variants[t.Variant].DigestOf(size.Object) != "" {
				continue // It had the whole count.
			}
			if t.Outcome == nil {
				had -= t.Growth()[size.Object]
			}
			if _, noted := grown[size.Object]; !noted && size.Count > had {
				Put(&grown, size.Object, size.Count-had)
			}
		}
	}
	if grown == nil {
		return nil
	}
	return new(grown)
}

// finish forgets the sized variants that no cluster has any more.
func (z *sizer) finish() {
	var used set[events.Digest]
	z.s.dropVariants(z.p, func(v *Variant) bool {
		if v.Sizes == nil {
			return false
		}
		if used == nil {
			for _, t := range z.p.Targets {
				Put(&used, t.Sized, struct{}{})
			}
		}
		_, inUse := used[v.ID]
		return !inUse
	})
}

func (s *Folding) resize(p *Placement, d *events.Resized) bool {
	if p.SettingsPending() || p.Dividing.Seq > s.Event.Basis.Seq || s.GateClosedSinceBasis(p, d.Clusters()...) {
		return false
	}
	sizer := &sizer{s: s, p: p}
	for _, resized := range d.Variants {
		if p.Variants[resized.ID] == nil {
			continue
		}
		sized := sizer.variant(resized.ID, resized.Sizes)
		for _, name := range resized.Clusters {
			if t := p.Targets[name]; t != nil && t.Variant == resized.ID {
				target := s.released(p, name, t.Variant)
				target.Sized, target.Grown, target.Resized = sized, sizer.growth(name, sized), target.Release
				s.setTarget(p, name, target)
			}
		}
	}
	sizer.finish()
	s.Changed(p, RolloutChanged)
	return true
}
