package events

import (
	"encoding/json"
	"slices"
	"time"
)

// Phase is how far a member has come with a release.
type Phase string

// The phases. A release that has no report yet has the empty one.
const (
	// PhaseApplyFailed means that at least one object could not be applied.
	PhaseApplyFailed Phase = "ApplyFailed"
	// PhaseApplied means that all is applied and something is still starting.
	PhaseApplied Phase = "Applied"
	// PhaseDegraded means that all is applied and an object says it has failed.
	PhaseDegraded  Phase = "Degraded"
	PhaseAvailable Phase = "Available"
	// PhaseDiffReported and PhaseDiffFailed end a release under ReportDiff.
	PhaseDiffReported Phase = "DiffReported"
	PhaseDiffFailed   Phase = "DiffFailed"
	// PhaseRefused means that the release could not be delivered or needs a
	// feature that the agent lacks. The member keeps what it had.
	PhaseRefused Phase = "Refused"
	// PhaseRemoving and PhaseRemoved answer a withdrawal.
	PhaseRemoving Phase = "Removing"
	PhaseRemoved  Phase = "Removed"
)

// Outcome is a member's account of one release or withdrawal.
type Outcome struct {
	Phase Phase `json:"phase"`
	// Untracked is set if the health of some object cannot be judged.
	Untracked bool   `json:"untracked,omitempty"`
	Message   string `json:"message,omitempty"`
	// Problems lists objects that are not applied, available or removed.
	Problems []Problem `json:"problems,omitempty"`
	// Drifts lists placed objects that differ and were left so.
	Drifts []ObjectDiff `json:"drifts,omitempty"`
	// Diffs lists objects that differ under ReportDiff or before a takeover.
	Diffs []ObjectDiff `json:"diffs,omitempty"`
	// Statuses is filled when the release's settings ask to mirror.
	Statuses []ObjectStatus `json:"statuses,omitempty"`
	// Warnings lists what the member warned of, and the fields that it discarded. They need level 2.
	Warnings []Warning `json:"warnings,omitempty"`
	// Held is set while some objects wait for a hook or an earlier sync wave. Problems leaves those out. It needs level 2.
	Held bool `json:"held,omitempty"`
}

// Warning is something about an object that its author should know, and that fails nothing.
type Warning struct {
	Key     Key    `json:"key"`
	Message string `json:"message"`
}

// Lingering reports whether any problem of o, which may be nil, lingers.
func (o *Outcome) Lingering() bool {
	return o != nil && slices.ContainsFunc(o.Problems, Problem.Lingers)
}

// ProblemOf returns what o, which may be nil, has against an object.
func (o *Outcome) ProblemOf(key Key) (Problem, bool) {
	if o != nil {
		if i := slices.IndexFunc(o.Problems, func(p Problem) bool { return p.Key == key }); i >= 0 {
			return o.Problems[i], true
		}
	}
	return Problem{}, false
}

// Problem says what is wrong with one object.
type Problem struct {
	Key     Key    `json:"key"`
	Version string `json:"version,omitempty"`
	// Applied is set if the object is applied but not available.
	Applied bool `json:"applied,omitempty"`
	// Reason is one of KubeFleet's, such as FailedToTakeOver, where one fits.
	Reason  string `json:"reason"`
	Message string `json:"message,omitempty"`
	Replicas
}

// Replicas says more of a workload that has a share and is not available. It needs level 2.
type Replicas struct {
	// Available counts its replicas that are.
	Available int32 `json:"available,omitempty"`
	// Unschedulable is set if one of the others finds no node.
	Unschedulable bool `json:"unschedulable,omitempty"`
}

// The reasons why an object that is no longer wanted is still on a member.
const (
	// ReasonHoldsOtherObjects is that of a kept object: deleting it would destroy
	// data or other objects, or it is marked to stay. The message says which.
	ReasonHoldsOtherObjects = "HoldsOtherObjects"
	ReasonHeldByFinalizer   = "HeldByFinalizer"
	ReasonAwaitingHandover  = "AwaitingHandover"
	ReasonFailedToRemove    = "FailedToRemove"
)

// Lingers reports whether the problem is an object that should be gone. That
// can be so in any phase.
func (p Problem) Lingers() bool {
	switch p.Reason {
	case ReasonHoldsOtherObjects, ReasonHeldByFinalizer, ReasonAwaitingHandover, ReasonFailedToRemove:
		return true
	}
	return false
}

// Kept reports whether the problem is an object that stays until a user decides about it.
func (p Problem) Kept() bool { return p.Reason == ReasonHoldsOtherObjects }

// ObjectDiff says how a member's object differs from its manifest.
type ObjectDiff struct {
	Key     Key    `json:"key"`
	Version string `json:"version,omitempty"`
	// Generation is the member object's, or nil if it does not exist.
	Generation *int64      `json:"generation,omitempty"`
	Since      time.Time   `json:"since,omitzero"`
	Fields     []FieldDiff `json:"fields,omitempty"`
}

// FieldDiff is one differing field. A side that lacks the field is empty.
type FieldDiff struct {
	// Path is a JSON pointer.
	Path   string `json:"path"`
	Hub    string `json:"hub,omitempty"`
	Member string `json:"member,omitempty"`
	// Value is the member's value as JSON, unless it is absent, secret or long.
	Value json.RawMessage `json:"value,omitempty"`
}

// ObjectStatus is the status of one object on a member.
type ObjectStatus struct {
	Key    Key             `json:"key"`
	Status json.RawMessage `json:"status"`
}
