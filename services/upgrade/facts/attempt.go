package facts

import (
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/window"
)

// UpgradeAttempt is an upgrade of one cluster that has no verdict yet. It
// outlasts its Rollout, since nothing stops an upgrade half way.
type UpgradeAttempt struct {
	events.UpgradeRef
	UpgradeTarget
	Sequence string
	// Seq is the event that ordered it, and Agent the cluster whose agent got the order.
	Seq      uint64
	Agent    string
	Deadline time.Time
	// Returned is the event in which the driver's result came, and Error what that said.
	Returned uint64 `json:",omitempty"`
	Error    string `json:",omitempty"`
}

func (v *Upgrades) order(s *state.Folding, d *events.UpgradesOrdered) bool {
	u, e := v.decided(s, d.UpgradeRef), s.Event
	if u == nil || Sequence(s.State, u.Sequence) == nil || s.WrittenSinceBasis(s.OfKind(window.Kind)...) {
		return false
	}
	for _, a := range d.Attempts {
		c, agent := u.Clusters[a.Cluster], s.Clusters[a.Agent]
		if c == nil || agent == nil || s.Clusters[a.Cluster] == nil || v.Attempts[a.Cluster] != nil || s.WrittenSinceBasis(events.ClusterKey(a.Cluster)) {
			continue
		}
		state.Put(&v.Attempts, a.Cluster, &UpgradeAttempt{
			UpgradeRef: u.UpgradeRef, UpgradeTarget: u.UpgradeTarget, Sequence: u.Sequence, Seq: e.Seq, Agent: a.Agent, Deadline: d.Deadline,
		})
		*c = UpgradeCluster{Stage: c.Stage, State: pennant.Running, Updated: e.Time, Attempts: c.Attempts + 1, Operation: e.Seq}
		order := events.UpgradeOrder{Seq: e.Seq, Cluster: a.Cluster, Type: u.Type, Version: u.Version, StartBy: a.StartBy}
		agent.Orders.Upgrades = append(slices.Clip(agent.Orders.Upgrades), order)
		s.StreamChanged(agent)
	}
	u.moved(s)
	return true
}

func (v *Upgrades) reported(s *state.Folding, d *events.UpgradesReported) {
	for _, result := range d.Results {
		if a := v.Attempts[result.Cluster]; a != nil && a.Seq == result.Seq && a.Agent == d.Agent && a.Returned == 0 {
			a.Returned, a.Error = s.Event.Seq, result.Error
			withdrawUpgrade(s, a.Agent, result.Cluster)
		}
	}
}

func (v *Upgrades) ended(s *state.Folding, d *events.UpgradesEnded) {
	for _, name := range d.Clusters {
		a := v.Attempts[name]
		if a == nil || a.Seq != d.Seq {
			continue
		}
		v.close(s, name)
		u := v.ByName[a.Rollout]
		if u == nil || u.UID != a.UID || u.Clusters[name] == nil {
			continue
		}
		c := u.Clusters[name]
		c.State, c.Reason, c.Updated = pennant.Succeeded, d.Error, s.Event.Time
		if d.Error != "" {
			c.State, c.Failure, c.Failed = pennant.Failed, d.Error, s.Event.Time
		}
		u.moved(s)
	}
}

// close forgets a cluster's open attempt, if it has one.
func (v *Upgrades) close(s *state.Folding, cluster string) {
	if a := v.Attempts[cluster]; a != nil {
		withdrawUpgrade(s, a.Agent, cluster)
		delete(v.Attempts, cluster)
	}
}

func withdrawUpgrade(s *state.Folding, agent, cluster string) {
	c := s.Clusters[agent]
	if c == nil {
		return
	}
	var rest []events.UpgradeOrder
	for _, order := range c.Orders.Upgrades {
		if order.Cluster != cluster {
			rest = append(rest, order)
		}
	}
	if len(rest) < len(c.Orders.Upgrades) {
		c.Orders.Upgrades = rest
		s.StreamChanged(c)
	}
}
