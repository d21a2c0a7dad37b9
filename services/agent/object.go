package agent

import (
	"crypto/rand"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/placement"
)

// record is what the member's store says about one object: the inventory.
type record struct {
	// Owner is the placement whose manifest counts. When its claim ends and no
	// other placement has one, the object is removed on its behalf.
	Owner events.PlacementID `json:"owner"`
	// Token is stored before the object is created, and put on it. After a crash
	// that lost the UID it proves who made the object. An adopted object has none.
	Token string    `json:"token,omitempty"`
	UID   types.UID `json:"uid,omitempty"`
	// Keep forbids deleting the object: it was adopted or abandoned.
	Keep bool `json:"keep,omitempty"`

	// Inherited is set on an object from the cluster's former hub until the present one lists it.
	Inherited bool `json:"inherited,omitempty"`
	// Ahead names another placement's manifest that counts in place of the owner's, which is about to have it too.
	Ahead events.Digest `json:"ahead,omitempty"`
	// Agreeing lists the rivals that are rolling out the same manifest as the owner.
	// It is a text with spaces, so that records can be compared.
	Agreeing string `json:"agreeing,omitempty"`

	// Digest names the manifest that was applied last, and Schema the kind's schema at that time.
	Digest events.Digest `json:"digest,omitempty"`
	Schema string        `json:"schema,omitempty"`
	// Definition is the CRD of a custom object.
	Definition events.Key `json:"definition,omitempty"`
	// Print and FullPrint are the prints of the object when it last matched that manifest.
	Print     events.Digest `json:"print,omitempty"`
	FullPrint events.Digest `json:"fullPrint,omitempty"`

	// DriftSince is set while the hub knows of a drift that stands.
	DriftSince time.Time `json:"driftSince,omitzero"`
	// Repaired is the last repair order that was carried out.
	Repaired uint64   `json:"repaired,omitempty"`
	Job      jobState `json:"job,omitempty"`
}

func newToken() string { return rand.Text()[:16] }

// claim is one placement's wish for one object.
type claim struct {
	placement events.PlacementID
	manifest  *events.Manifest
	settings  *events.Settings
}

// observes reports whether the claim only compares.
func (c claim) observes() bool { return c.settings.Apply.Type == placement.ReportDiff }

// claims are in the order in which they were made.
type claims []claim

func (cs claims) of(id events.PlacementID) (claim, bool) {
	if i := cs.index(id); i >= 0 {
		return cs[i], true
	}
	return claim{}, false
}

func (cs claims) index(id events.PlacementID) int {
	return slices.IndexFunc(cs, func(c claim) bool { return c.placement == id })
}

// object is all that the agent knows about one key.
type object struct {
	key    events.Key
	claims claims
	// generation counts changes to claims. Work that began before one is void.
	generation int
	record     record
	// tokenAt is the edit of the agent's state that stores record.Token.
	tokenAt uint64
	// applied is the manifest that record.Digest names, if it is known.
	applied *events.Manifest

	watch *watch
	seen  *sighting
	// answer is the hub's word on the object. It serves one attempt.
	answer answer

	// memory belongs to the one worker that has the key, and needs no lock.
	memory memory
}

// elect settles the object's owner: the present one while it has a claim to
// apply, otherwise the first placement that has.
func (o *object) elect() {
	if c, ok := o.claims.of(o.record.Owner); ok && !c.observes() {
		return
	}
	if i := slices.IndexFunc(o.claims, func(c claim) bool { return !c.observes() }); i >= 0 {
		o.record.Owner = o.claims[i].placement
	}
}

// leaving reports whether the object is recorded and no longer wanted.
func (o *object) leaving() bool {
	return o.record.Owner != "" && o.claims.index(o.record.Owner) < 0
}

// wanted reports whether some placement is to apply the object.
func (o *object) wanted() bool {
	c, ok := o.claims.of(o.record.Owner)
	return ok && !c.observes()
}
