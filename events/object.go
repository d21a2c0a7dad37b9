package events

import (
	"encoding/json"

	"github.com/pennant-fleet/pennant/schemas/cluster"
)

func init() {
	register[LogCreated]()
	register[ObjectApplied]()
	register[ObjectDeleted]()
}

// LogCreated is the first event of every log.
type LogCreated struct {
	// Log is the log's random id, which every cursor carries.
	Log string `json:"log"`
}

// EventType implements Data.
func (*LogCreated) EventType() string { return "dev.pennant.log.created.v1" }

// Scope implements Logged.
func (*LogCreated) Scope() Scope { return Scope{} }

// Summary implements Logged.
func (d *LogCreated) Summary() string { return "log " + d.Log + " created" }

// ObjectApplied records that a user created or changed an object on the hub.
type ObjectApplied struct {
	Key Key `json:"key"`
	// Object is the stored form, with secret values sealed and no status or
	// resourceVersion of the hub's making.
	Object json.RawMessage `json:"object"`
	// Placed is what members get when a placement selects the object: one
	// manifest, an envelope's contents, or none if the object stays on the hub.
	Placed []Manifest `json:"placed,omitempty"`
	// Request is set on the last event of a commit that a published event made.
	Request *RequestID `json:"request,omitempty"`
	// Session is set if more writes of the same command may follow; see SessionRef.
	Session string `json:"session,omitempty"`
}

// EventType implements Data.
func (*ObjectApplied) EventType() string { return "dev.pennant.object.applied.v1" }

// FeatureLevel implements Leveled.
func (d *ObjectApplied) FeatureLevel() int {
	return level2If(d.Session != "" || d.Request.hasContent())
}

// Scope implements Logged.
func (d *ObjectApplied) Scope() Scope { return objectScope(d.Key) }

// Summary implements Logged.
func (d *ObjectApplied) Summary() string { return string(d.Key) + " applied" }

// ObjectDeleted records that a user deleted an object from the hub.
type ObjectDeleted struct {
	Key Key `json:"key"`
	// Request is set on the last event of a commit that a published event made.
	Request *RequestID `json:"request,omitempty"`
	// Session is set if more writes of the same command may follow; see SessionRef.
	Session string `json:"session,omitempty"`
}

// EventType implements Data.
func (*ObjectDeleted) EventType() string { return "dev.pennant.object.deleted.v1" }

// FeatureLevel implements Leveled.
func (d *ObjectDeleted) FeatureLevel() int {
	return level2If(d.Session != "" || d.Request.hasContent())
}

// Scope implements Logged.
func (d *ObjectDeleted) Scope() Scope { return objectScope(d.Key) }

// Summary implements Logged.
func (d *ObjectDeleted) Summary() string { return string(d.Key) + " deleted" }

// ClusterKey returns the key of a cluster's MemberCluster.
func ClusterKey(name string) Key { return NewKey(cluster.Group, "MemberCluster", "", name) }

// Cluster returns the cluster that the key names, if it names a MemberCluster.
func (k Key) Cluster() (string, bool) {
	return k.Name(), k.GroupKind() == "MemberCluster."+cluster.Group
}

func objectScope(key Key) Scope {
	scope := Scope{Objects: []Key{key}}
	if id, ok := key.Placement(); ok {
		scope.Placements = []PlacementID{id}
	}
	if name, ok := key.Cluster(); ok {
		scope.Clusters = []string{name}
	}
	return scope
}
