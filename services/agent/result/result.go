// Package result describes what became of each object, and sums that up as a placement's outcome.
package result

import (
	"encoding/json"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/kube"
)

// The reasons of problems. All but the last are KubeFleet's. Package events has the reasons why an object is not removed.
const (
	ReasonApplyFailed    = "ManifestApplyFailed"
	ReasonUndecodable    = "DecodingErred"
	ReasonTakeOverFailed = "FailedToTakeOver"
	ReasonNotTakenOver   = "NotTakenOver"
	ReasonDrifted        = "FoundDrifts"
	ReasonDiffFailed     = "FailedToReportDiff"
	ReasonStarting       = "ManifestNotAvailableYet"
	ReasonFailed         = "Failed"
	ReasonAhead          = "AwaitingHub"
)

// State is how far an object has come. A placement is as far as its worst object.
type State int

// The states, from best to worst.
const (
	Available State = iota
	Untracked
	Starting
	Degraded
	NotApplied
)

// Result is what became of one object, for one placement. It is not changed once it is published.
type Result struct {
	State           State
	Reason, Message string
	// Replicas is set for a workload that has a share.
	Replicas events.Replicas
	// Drift is a change made on the member. Diff is a difference in an object that the agent does not apply.
	Drift, Diff *events.ObjectDiff
	// Warnings are those about the manifest that the object has.
	Warnings []string
	// Status is the object's status, if the placement mirrors it.
	Status json.RawMessage
	// Live is the object as it was judged. It is set only during the turn that judged it.
	Live *kube.Object

	// Pending means that there is nothing to say yet.
	Pending bool
	// Retry, if set, asks for another try after a wait that doubles up to this one.
	Retry time.Duration
	// Wake, if set, asks for another look after exactly this wait.
	Wake time.Duration
}

// Superseded is the result of a turn during which the object's claims changed. Another turn follows.
var Superseded = &Result{Pending: true}

// Failed returns the result of an object that is not applied.
func Failed(reason, message string) *Result {
	return &Result{State: NotApplied, Reason: reason, Message: message}
}
