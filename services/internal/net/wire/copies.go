package wire

import "github.com/pennant-fleet/pennant/events"

// An agent publishes the state of its objects, and every replica of the api service
// listens and keeps it in memory. Nothing is answered or stored. A replica that finds
// a message missing asks for everything again.

// KindCopies is the kind of request that carries [Copies].
const KindCopies Kind = "copies"

// MaxStatus is the size of the largest [Status.JSON].
const MaxStatus = 256 << 10

// CopiesWanted carries an empty message, which asks the agent for all its copies.
func (a Agent) CopiesWanted() string { return a.Inbox() + ".copies" }

// Copies tells of the objects whose state has changed on a member.
type Copies struct {
	// Number rises by one with each message of a session. Heartbeats repeat the last.
	Number uint64 `json:"number"`
	// Anew says that all earlier messages are void.
	Anew   bool         `json:"anew,omitempty"`
	Groups []CopyGroup  `json:"groups,omitempty"`
	Gone   []events.Key `json:"gone,omitempty"`
}

// CopyGroup lists the objects that have the same status.
type CopyGroup struct {
	Status  Status                `json:"status"`
	Objects map[events.Key]Origin `json:"objects"`
}

// Copy is one object on one member. Equal copies can share their memory.
type Copy struct {
	Origin
	Status
}

// Origin names the manifest that a copy should have, and the placement that brought it.
type Origin struct {
	Placement events.PlacementID `json:"placement"`
	Digest    events.Digest      `json:"digest"`
}

// Status is how an object is. That of a workload has no times, so most clusters say the same.
type Status struct {
	Health Health `json:"health,omitempty"`
	// Behind is set while the object's controller has yet to see its latest change.
	Behind bool `json:"behind,omitempty"`
	// Pods and Stuck describe a workload. A Deployment is stuck past its progress deadline.
	Pods  Pods `json:"pods,omitzero"`
	Stuck bool `json:"stuck,omitempty"`
	// JSON is the object's own status, unless Pods says it all. Generation is the
	// object's on the member, and is set with JSON.
	JSON       string `json:"json,omitempty"`
	Generation int64  `json:"generation,omitempty"`
}

// Pods counts a workload's pods.
type Pods struct {
	Wanted    int32 `json:"wanted,omitempty"`
	All       int32 `json:"all,omitempty"`
	Updated   int32 `json:"updated,omitempty"`
	Ready     int32 `json:"ready,omitempty"`
	Available int32 `json:"available,omitempty"`
}

// Health is the agent's verdict on an object.
type Health int8

// The verdicts, from best to worst. An untracked object counts as available.
const (
	HealthAvailable Health = iota
	HealthUntracked
	HealthStarting
	// HealthUnapplied means that the object does not have the manifest that Origin names.
	HealthUnapplied
	HealthFailed
)
