package events

func init() { register[DecisionSetAside]() }

// DecisionSetAside records that a service could not decide about one object, so
// that the rest of the fleet can go on. The event's subject is the service's key.
type DecisionSetAside struct {
	// Object is the one whose status shows the reason.
	Object Key `json:"object"`
	// Reason is empty once the service can decide again.
	Reason string `json:"reason,omitempty"`
	// Slow says that the decision was made, but took so long that the next must wait.
	Slow bool `json:"slow,omitempty"`
}

// EventType implements Data.
func (*DecisionSetAside) EventType() string { return "dev.pennant.decision.setaside.v1" }

// FeatureLevel implements Leveled.
func (*DecisionSetAside) FeatureLevel() int { return 2 }

// Scope implements Logged.
func (d *DecisionSetAside) Scope() Scope {
	if id, ok := d.Object.Placement(); ok {
		return Scope{Placements: []PlacementID{id}}
	}
	return Scope{Objects: []Key{d.Object}}
}

// Summary implements Logged.
func (d *DecisionSetAside) Summary() string {
	if d.Reason == "" {
		return d.Object.Name() + ": no longer set aside"
	}
	return d.Object.Name() + ": set aside: " + d.Reason
}
