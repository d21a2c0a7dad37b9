// Package state folds the log into the fleet's state. It does no I/O, and how
// a released event folds never changes.
//
// This core knows objects, placements and clusters. Each service adds its own
// facts with [Register].
//
// Exported fields are the state: only the fold writes them, and a checkpoint
// is their JSON. Unexported fields are indexes, which Restore rebuilds. The
// fold never depends on map order.
package state

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// State is the fleet after some prefix of the log.
type State struct {
	Cursor events.Cursor
	// Time is that of the latest events; see maxClockSkew.
	Time time.Time
	// Listening is when the hub last resumed listening to members after an outage.
	Listening time.Time `json:",omitzero"`
	// Hashes holds the latest running hashes, by sequence modulo hashWindow.
	Hashes []string
	// Written holds each service's last sequence, which fences its next append.
	Written map[string]uint64

	Objects map[events.Key]*Object
	// StatusVersions holds the resourceVersion of each object whose status has
	// changed since its last write.
	StatusVersions map[events.Key]uint64
	// Each manifest is in one of WholeManifests and DerivedManifests. Read them with Manifest or Stored.
	WholeManifests   map[events.Digest]*events.Manifest        `json:"Manifests"`
	DerivedManifests map[events.Digest]*events.DerivedManifest `json:",omitempty"`
	// ManifestUsers counts the objects, revisions, variants and derived manifests that need each.
	ManifestUsers map[events.Digest]int

	Clusters map[string]*Cluster
	// APIs holds the lists of served kinds that clusters name.
	APIs       map[events.Digest]events.APIs
	Placements map[events.PlacementID]*Placement
	// Leftovers are withdrawals that members have not finished, by cluster.
	Leftovers map[events.PlacementID]map[string]*Leftover

	Parts

	index
}

// New returns the state of an empty log.
func New() *State {
	return &State{
		Hashes:           make([]string, hashWindow),
		Written:          map[string]uint64{},
		Objects:          map[events.Key]*Object{},
		StatusVersions:   map[events.Key]uint64{},
		WholeManifests:   map[events.Digest]*events.Manifest{},
		DerivedManifests: map[events.Digest]*events.DerivedManifest{},
		ManifestUsers:    map[events.Digest]int{},
		Clusters:         map[string]*Cluster{},
		APIs:             map[events.Digest]events.APIs{},
		Placements:       map[events.PlacementID]*Placement{},
		Leftovers:        map[events.PlacementID]map[string]*Leftover{},
		Parts:            Parts{Facts: newFacts()},
		index:            newIndex(),
	}
}
