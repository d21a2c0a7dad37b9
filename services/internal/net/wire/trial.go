package wire

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
)

// A trial is the one exchange that the hub begins. It sends a [Trial] in parts, as
// it would an answer, and the agent answers with a [Tried] as if that were a request.

// TrialTime is how long the hub waits for a trial.
const TrialTime = 30 * time.Second

// TrialOf names the two subjects of one trial. With the id "*", its Answer matches
// every trial that is sent to the agent.
func TrialOf(agent Agent, id string) Request {
	return Request{Agent: agent, Kind: "tried", Session: "trial", ID: id}
}

// Trial asks an agent for a dry run of some manifests.
type Trial struct {
	Settings  events.Settings   `json:"settings"`
	Manifests []events.Manifest `json:"manifests"`
}

// Tried answers [Trial].
type Tried struct {
	// Accepted counts the objects that the member would take.
	Accepted int      `json:"accepted,omitempty"`
	Refused  []Remark `json:"refused,omitempty"`
	// Skipped lists the objects that could not be tried in full, with the reason.
	Skipped  []Remark `json:"skipped,omitempty"`
	Warnings []Remark `json:"warnings,omitempty"`
}

// Remark is a message about one object.
type Remark struct {
	Key     events.Key `json:"key"`
	Message string     `json:"message"`
}
