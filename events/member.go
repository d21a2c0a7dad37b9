package events

import "github.com/pennant-fleet/pennant/schemas/placement"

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
	Snapshot bool `json:"snapshot,omitempty"`
	// Incomplete is set when the assignments were too many for one message and
	// are left out. An agent then asks for them.
	Incomplete  bool         `json:"incomplete,omitempty"`
	Assignments []Assignment `json:"assignments,omitempty"`
	Withdrawals []Withdrawal `json:"withdrawals,omitempty"`
	// Manifests are those of the assignments that the agent lacks, up to about
	// a mebibyte. The agent fetches the others.
	Manifests []Manifest `json:"manifests,omitempty"`
	// Compressed takes the place of Manifests for a large release. [Client.Subscribe] expands it.
	Compressed []CompressedManifest `json:"compressed,omitempty"`
	Orders     Orders               `json:"orders,omitzero"`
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
	// Undivided is what Digest would be without the cluster's shares of replicas, if it has any.
	Undivided Digest `json:"undivided,omitempty"`
	// Features are those without which an agent must refuse the assignment.
	Features []Feature `json:"features,omitempty"`
}

// Feature names something that a release may need of an agent. A setting that
// an older agent would overlook gets one, so that it is refused and not ignored.
type Feature string

var features = []struct {
	name     Feature
	neededBy func(Settings) bool
}{
	{"report-diff", func(s Settings) bool { return s.Apply.Type == placement.ReportDiff }},
	{"ignore-rules", func(s Settings) bool { return len(s.Apply.IgnoreRules) > 0 }},
	{"health-rules", func(s Settings) bool { return len(s.Apply.HealthRules) > 0 }},
	{"own-adopted", func(s Settings) bool { return s.Apply.OwnAdopted }},
	{"mirror-status", func(s Settings) bool { return s.Mirror }},
	{"tenant-rights", func(s Settings) bool { return s.Tenancy != nil }},
}

// FeatureHooks is needed by an assignment that lists a hook, which an older agent would place as an ordinary object.
const FeatureHooks Feature = "hooks"

// FeatureAutoscaledShares is needed by a share of a workload that has an autoscaler, which an older agent could leave at 0.
const FeatureAutoscaledShares Feature = "autoscaled-shares"

// Features lists those that this release's agent has.
func Features() []Feature {
	all := []Feature{FeatureHooks, FeatureAutoscaledShares}
	for _, feature := range features {
		all = append(all, feature.name)
	}
	return all
}

// Features lists those that an agent needs to follow the settings.
func (s Settings) Features() (needed []Feature) {
	for _, feature := range features {
		if feature.neededBy(s) {
			needed = append(needed, feature.name)
		}
	}
	return needed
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
	Repairs   []RepairOrder   `json:"repairs,omitempty"`
	Disposals []DisposalOrder `json:"disposals,omitempty"`
	Upgrades  []UpgradeOrder  `json:"upgrades,omitempty"`
}

// MemberReport is what an agent tells the hub. Empty fields carry no news.
type MemberReport struct {
	Outcomes    []PlacementOutcome `json:"outcomes,omitempty"`
	Facts       *Facts             `json:"facts,omitempty"`
	APIs        APIs               `json:"apis,omitempty"`
	Differences []Difference       `json:"differences,omitempty"`
	Upgrades    []UpgradeResult    `json:"upgrades,omitempty"`
}

// Empty reports whether r carries no news at all.
func (r MemberReport) Empty() bool {
	return r.Facts == nil && r.APIs == nil && len(r.Outcomes)+len(r.Differences)+len(r.Upgrades) == 0
}

// PlacementOutcome is the outcome of one assignment or withdrawal.
type PlacementOutcome struct {
	Placement PlacementID `json:"placement"`
	Release   uint64      `json:"release"`
	Outcome   Outcome     `json:"outcome"`
}
