package events

func init() { register[MemberUpdate]() }

// MemberUpdate is one message of a member's stream. It states what holds now
// for each placement that it names. A placement that it does not name is
// unchanged, even in a snapshot: absence is never deletion.
type MemberUpdate struct {
	Cluster string `json:"cluster"`
	// Previous is the cursor of the message before this one.
	Previous Cursor `json:"previous"`
	Cursor   Cursor `json:"cursor"`
	// Snapshot is set when the update lists all that the cluster should have.
	Snapshot    bool         `json:"snapshot,omitempty"`
	Assignments []Assignment `json:"assignments,omitempty"`
	Withdrawals []Withdrawal `json:"withdrawals,omitempty"`
	// Manifests are those of the assignments that the agent lacks.
	Manifests []Manifest `json:"manifests,omitempty"`
	Orders    Orders     `json:"orders,omitzero"`
}

// EventType implements Data.
func (*MemberUpdate) EventType() string { return "dev.pennant.member.update.v1" }

// Assignment is all that one placement puts on a cluster.
type Assignment struct {
	Placement PlacementID `json:"placement"`
	// Release is the sequence of the Released event; reports name it.
	Release  uint64 `json:"release"`
	Revision int    `json:"revision"`
	// Objects is complete and sorted by key. Digest is its SumRefs.
	Objects  []ManifestRef `json:"objects"`
	Digest   Digest        `json:"digest"`
	Settings Settings      `json:"settings"`
}

// Withdrawal takes a placement back from a cluster.
type Withdrawal struct {
	Placement PlacementID `json:"placement"`
	// Release is the sequence of the event that withdrew; reports name it.
	Release uint64 `json:"release"`
	// Abandon leaves the objects in place and forgets them.
	Abandon bool `json:"abandon,omitempty"`
}

// Orders are the open requests to an agent beyond its placements. Every update
// carries them all.
type Orders struct {
	Repairs  []RepairOrder  `json:"repairs,omitempty"`
	Upgrades []UpgradeOrder `json:"upgrades,omitempty"`
}

// MemberReport is what an agent tells the hub. Empty fields carry no news.
type MemberReport struct {
	Outcomes    []PlacementOutcome `json:"outcomes,omitempty"`
	Facts       *Facts             `json:"facts,omitempty"`
	APIs        APIs               `json:"apis,omitempty"`
	Differences []Difference       `json:"differences,omitempty"`
	Upgrades    []UpgradeResult    `json:"upgrades,omitempty"`
}

// PlacementOutcome is the outcome of one assignment or withdrawal.
type PlacementOutcome struct {
	Placement PlacementID `json:"placement"`
	Release   uint64      `json:"release"`
	Outcome   Outcome     `json:"outcome"`
}
