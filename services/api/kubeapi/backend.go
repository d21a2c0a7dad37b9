package kubeapi

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The kinds that the server itself gives a meaning.
var (
	NamespaceKind = schema.GroupKind{Kind: "Namespace"}
	CRDKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// ErrConflict is a Backend's answer to a write whose object has been written since it was read.
var ErrConflict = errors.New("the object was written since it was read")

// ErrVanished is a Backend's answer to rendering a derived object that is gone.
var ErrVanished = errors.New("the object no longer exists")

// Ref names an object, whatever its API version.
type Ref struct {
	Kind      schema.GroupKind
	Namespace string
	Name      string
}

// path orders the objects of one kind, as their storage keys do.
func (r Ref) path() string {
	if r.Namespace == "" {
		return r.Name
	}
	return r.Namespace + "/" + r.Name
}

// Record is one version of a stored object. It is never modified.
type Record struct {
	Ref
	// Version is the resourceVersion.
	Version uint64
	// Written is the Version at the last write. It is lower than Version when
	// only what Render adds has changed since.
	Written uint64
	Labels  map[string]string
	// Data is the stored JSON, which has no resourceVersion.
	Data []byte
}

// Write creates, replaces or deletes one object.
type Write struct {
	Ref
	// Old is what the writer read, or nil for a creation.
	Old *Record
	// Data is the new JSON, or nil for a deletion.
	Data []byte
}

// Backend holds a server's objects. Versions grow across all kinds and are never 0.
type Backend interface {
	// Get returns an object, or nil, and the backend's current version.
	Get(ctx context.Context, ref Ref) (*Record, uint64, error)
	// List returns a kind's objects in any order, in a slice that the caller may
	// keep, and the backend's current version. An empty namespace means all.
	List(ctx context.Context, kind schema.GroupKind, namespace string) ([]*Record, uint64, error)
	// Write returns the new record: Old if nothing changed, and Old at the
	// version of the deletion if it deletes. It fails with ErrConflict unless Old
	// is the last write. Deleting a Namespace or a CRD deletes what it holds.
	Write(ctx context.Context, w Write) (*Record, error)
	// Render returns a record's JSON as clients see it.
	Render(ctx context.Context, r *Record) ([]byte, error)
	// DerivedFrom returns the kind from which a read-only kind is computed, if it
	// is one. Its records have no Data, and the History has nothing of it.
	DerivedFrom(kind schema.GroupKind) (source schema.GroupKind, derived bool)
	// History has every change up to the version that Get or List last returned.
	History() *History
}

// Resumer is a Backend with versions that mean something only on the replica that gave them out.
type Resumer interface {
	// Resumes reports whether a watch of a kind can go on from a version.
	Resumes(kind schema.GroupKind, version uint64) bool
}

// Router is a Backend that leaves some built-in kinds to others, each with
// versions and a History of its own.
type Router interface {
	For(kind schema.GroupKind) Backend
}
