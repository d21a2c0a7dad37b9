package state

import (
	"encoding/json"
	"fmt"
	"sync/atomic"
	"time"
	"unique"

	jsonv2 "github.com/go-json-experiment/json"
	fastjson "github.com/go-json-experiment/json/v1"

	"github.com/pennant-fleet/pennant/events"
)

// VersionShift makes room in a resourceVersion for the objects that one event
// changes: the version is the sequence shifted, plus the object's index.
const VersionShift = 20

// Object is one version of a stored object. It never changes.
type Object struct {
	Key  events.Key
	JSON json.RawMessage
	// Seq and Time are those of the event that wrote it.
	Seq  uint64
	Time time.Time
	// Author is the user who wrote it. It is empty at feature level 1.
	Author string `json:",omitempty"`
	// Version is the resourceVersion of that write; see State.Version.
	Version    uint64
	UID        string
	Generation int64
	Labels     map[string]string `json:",omitempty"`
	// Deleting is set while finalizers hold the object.
	Deleting bool `json:",omitempty"`
	// Placed is what members get of it; see events.ObjectApplied.
	Placed []events.ManifestRef `json:",omitempty"`

	decoded atomic.Pointer[any]
}

// Decode returns the object as a T, decoding it once. Callers share the result
// and must not change it. The API validated the object, so a field that does
// not fit T can only be one of a later release, and is left out.
func Decode[T any](o *Object) *T {
	if cached := o.decoded.Load(); cached != nil {
		if typed, ok := (*cached).(*T); ok {
			return typed
		}
	}
	typed := new(T)
	_ = fastjson.Unmarshal(o.JSON, typed)
	cached := any(typed)
	o.decoded.Store(&cached)
	return typed
}

// Version returns an object's resourceVersion, counting changes of status.
func (s *State) Version(o *Object) uint64 { return max(o.Version, s.StatusVersions[o.Key]) }

// exactNames reads as encoding/json does, but does not take a field "Metadata" for "metadata".
var exactNames = jsonv2.JoinOptions(fastjson.DefaultOptionsV1(), jsonv2.MatchCaseInsensitiveNames(false))

// PutObject stores an object, with the manifests that members get of it.
func (s *Folding) PutObject(key events.Key, doc json.RawMessage, placed []events.Manifest) error {
	var head struct {
		Metadata struct {
			UID               string            `json:"uid"`
			Generation        int64             `json:"generation"`
			Labels            map[string]string `json:"labels"`
			DeletionTimestamp *string           `json:"deletionTimestamp"`
		} `json:"metadata"`
	}
	if err := jsonv2.Unmarshal(doc, &head, exactNames); err != nil {
		return fmt.Errorf("read %s: %w", key, err)
	}
	meta := head.Metadata
	o := &Object{
		Key: key, JSON: doc, Seq: s.Event.Seq, Time: s.Event.Time, Version: s.nextVersion(key),
		UID: meta.UID, Generation: meta.Generation, Labels: meta.Labels, Deleting: meta.DeletionTimestamp != nil,
	}
	if s.Features.Level() > 1 {
		o.Author = unique.Make(s.Event.Author).Value() // The event's own keeps all its headers alive.
	}
	for _, manifest := range placed {
		ref := manifest.Ref()
		if ref.Key != key {
			ref.Envelope = key
		}
		o.Placed = append(o.Placed, ref)
		s.storeManifest(manifest)
	}
	old := s.Objects[key]
	s.Objects[key] = o
	s.indexObject(key)
	s.objectChanged(ObjectChange{Key: key, Version: o.Version, Old: old, New: o})
	return nil
}

func (s *State) indexObject(key events.Key) {
	s.byKind.add(key.GroupKind(), key)
	if namespace := key.Namespace(); namespace != "" {
		s.byNamespace.add(namespace, key)
	}
}

// DeleteObject removes an object, if it exists.
func (s *Folding) DeleteObject(key events.Key) {
	old := s.Objects[key]
	if old == nil {
		return
	}
	delete(s.Objects, key)
	s.byKind.remove(key.GroupKind(), key)
	s.byNamespace.remove(key.Namespace(), key)
	s.objectChanged(ObjectChange{Key: key, Version: s.nextVersion(key), Old: old})
}

func (s *Folding) objectChanged(change ObjectChange) {
	delete(s.StatusVersions, change.Key)
	s.Change.Objects = append(s.Change.Objects, change)
	if id, ok := change.Key.Placement(); ok {
		s.placementWritten(id, change.New)
	} else if name, ok := change.Key.Cluster(); ok {
		s.clusterWritten(name, change.New)
	} else if IsOverride(change.Key) {
		s.overrideWritten(change)
	} else {
		s.askSelectors(change)
	}
	if change.Old != nil {
		s.releaseManifests(change.Old.Placed)
	}
}

// nextVersion numbers the next object that the current event changes.
func (s *Folding) nextVersion(key events.Key) uint64 {
	version := s.Restores.FirstVersion(s.Event.Seq)
	if n := len(s.Change.Objects); n > 0 {
		version = max(version, s.Change.Objects[n-1].Version+1)
	}
	s.touched[key] = struct{}{}
	return version
}

// Touch gives an object a new resourceVersion because its status changed.
func (s *Folding) Touch(key events.Key) {
	o := s.Objects[key]
	if _, done := s.touched[key]; done || o == nil {
		return
	}
	version := s.nextVersion(key)
	s.StatusVersions[key] = version
	s.Change.Objects = append(s.Change.Objects, ObjectChange{Key: key, Version: version, Old: o, New: o})
}
