package inventory

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/pennant-fleet/pennant/events"
)

// Record is what the agent stores about one object.
type Record struct {
	// Owner is the placement whose manifest counts. When its claim ends and no
	// other placement has one, the object is removed on its behalf.
	Owner events.PlacementID `json:"owner"`
	// Role is the Claim.Role with which the object is deleted: the one that last applied
	// it, or that its owner had on taking it from another.
	Role string `json:"role,omitempty"`
	// LetGo is set if the platform would have removed the object, but for a tenant that also wants it
	// and has not applied it since. Once that tenant is done with it, it goes on the platform's behalf.
	LetGo bool `json:"letGo,omitempty"`
	// Token is stored before the object is created, and put on it. After a crash
	// that lost the UID it proves who made the object. An adopted object has none.
	Token string    `json:"token,omitempty"`
	UID   types.UID `json:"uid,omitempty"`
	// Keep forbids deleting the object: it was adopted or abandoned.
	Keep bool `json:"keep,omitempty"`
	// Retained is set while the object is no longer wanted and is kept, such as for
	// its data. It is stored together with Keep, so that an agent of v0.1.0, which
	// knows only that, does not delete the object either.
	Retained bool `json:"retained,omitempty"`
	// Declined is the last order to delete the object that the agent did not carry out.
	Declined uint64 `json:"declined,omitempty"`

	// Inherited is set on an object that the cluster's former hub placed, until the present hub lists it.
	Inherited bool `json:"inherited,omitempty"`
	// Ahead names a manifest that another placement has brought first and that the
	// owner is also rolling out. It is applied in place of the owner's.
	Ahead events.Digest `json:"ahead,omitempty"`
	// Agreeing lists the other placements that are rolling out the same manifest as the owner.
	// It is a text with spaces, so that records can be compared.
	Agreeing string `json:"agreeing,omitempty"`

	// Digest names the manifest that was applied last, and Schema the kind's schema at that time.
	Digest events.Digest `json:"digest,omitempty"`
	Schema string        `json:"schema,omitempty"`
	// Definition is the CRD of a custom object.
	Definition events.Key `json:"definition,omitempty"`
	// Print and FullPrint are digests of the compared fields, and of all fields,
	// as they were when the object last matched that manifest.
	Print     events.Digest `json:"print,omitempty"`
	FullPrint events.Digest `json:"fullPrint,omitempty"`
	// Warnings holds, one to a line, what the member said of that manifest and what it discarded.
	Warnings string `json:"warnings,omitempty"`

	// DriftSince is set while a drift that the hub was told of is not resolved.
	DriftSince time.Time `json:"driftSince,omitzero"`
	// Repaired is the last repair order that was carried out.
	Repaired uint64   `json:"repaired,omitempty"`
	Job      JobState `json:"job,omitempty"`
	// Recreated is set once a manifest has had the object replaced.
	Recreated Recreation `json:"recreated,omitzero"`
}

// NewToken returns a value for Record.Token.
func NewToken() string { return rand.Text()[:16] }

// Anew returns the record for another object of the same name.
func (r Record) Anew(token string) Record {
	return Record{
		Owner: r.Owner, Token: token, Inherited: r.Inherited, Ahead: r.Ahead, Agreeing: r.Agreeing, DriftSince: r.DriftSince, Repaired: r.Repaired,
		Recreated: r.Recreated, Role: r.Role,
	}
}

// Agrees reports whether a placement is rolling out the same manifest as the owner.
func (r Record) Agrees(id events.PlacementID) bool {
	return slices.Contains(strings.Fields(r.Agreeing), string(id))
}

// JobState is what was last seen of a Job that its TTL will remove. It is empty for any other object.
type JobState string

// The states of a Job.
const (
	JobRunning  JobState = "Running"
	JobComplete JobState = "Complete"
	JobFailed   JobState = "Failed"
)

// Ended reports whether the Job has completed or failed.
func (s JobState) Ended() bool { return s == JobComplete || s == JobFailed }
