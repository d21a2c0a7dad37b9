package events

import "fmt"

func init() { register[EvictionJudged]() }

// EvictionJudged is the scheduler's one verdict on an eviction. If it is
// executed, the event also withdraws the placement from the cluster.
type EvictionJudged struct {
	// PlacementRef has no UID if the placement does not exist.
	PlacementRef
	Cluster string `json:"cluster"`
	// Eviction is the name of the ClusterResourcePlacementEviction.
	Eviction    string `json:"eviction"`
	EvictionUID string `json:"evictionUID"`
	EvictionVerdict
}

// EvictionVerdict says whether an eviction made sense and was allowed, and why.
type EvictionVerdict struct {
	Valid    bool   `json:"valid"`
	Executed bool   `json:"executed"`
	Message  string `json:"message"`
}

// EventType implements Data.
func (*EvictionJudged) EventType() string { return "dev.pennant.eviction.judged.v1" }

// Scope implements Logged.
func (d *EvictionJudged) Scope() Scope { return d.scope([]string{d.Cluster}) }

// Summary implements Logged.
func (d *EvictionJudged) Summary() string {
	if d.Executed {
		return fmt.Sprintf("%s: evicted from %s", d.Placement, d.Cluster)
	}
	return fmt.Sprintf("%s: not evicted from %s: %s", d.Placement, d.Cluster, d.Message)
}
