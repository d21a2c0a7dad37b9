package upgrade

import (
	"cmp"
	"fmt"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/kubeversion"
	"github.com/pennant-fleet/pennant/services/upgrade/facts"
	"github.com/pennant-fleet/pennant/services/upgrade/sequence"
)

// An agent must begin within startWithin of an order, or within startSoon if the
// cluster's window closes before that.
const (
	startWithin = 15 * time.Minute
	startSoon   = time.Minute
)

// endAttempts gives a verdict on each of the sequence's attempts that has one coming.
func (r *round) endAttempts() {
	type verdict struct {
		seq     uint64
		failure string
	}
	alike := map[verdict]*events.UpgradesEnded{}
	for _, name := range state.SortedKeys(facts.Of(r.s).Attempts) {
		a := facts.Of(r.s).Attempts[name]
		if a.Sequence != r.name {
			continue
		}
		failure, ended := r.judge(r.s.Clusters[name], a)
		if !ended {
			r.WakeBy(a.Deadline)
			continue
		}
		v := verdict{a.Seq, failure}
		if alike[v] == nil {
			alike[v] = &events.UpgradesEnded{Rollout: a.Rollout, Seq: a.Seq, Error: failure}
			r.Events, r.Cause = append(r.Events, alike[v]), a.Seq
		}
		alike[v].Clusters = append(alike[v].Clusters, name)
	}
}

// noResult begins the failure of an attempt whose driver may still be at work.
const noResult = "timed out with no result from the agent of "

// judge waits for the driver even when the cluster looks done, since the first
// of several API servers can report the version while the others are at work.
// Only an agent's own upgrade needs no result, as the new agent is its proof.
func (r *round) judge(c *state.Cluster, a *facts.UpgradeAttempt) (failure string, ended bool) {
	overdue, lacking := !r.now.Before(a.Deadline), shortfall(c, a.UpgradeTarget)
	switch {
	case lacking == "" && (a.Returned != 0 || a.Type == pennant.Agent):
		return "", a.Returned != 0 || overdue
	case a.Error != "":
		return a.Error, true
	case overdue && a.Returned == 0:
		return noResult + a.Agent, true
	}
	return "timed out: " + lacking, overdue
}

// shortfall says what keeps a cluster from counting as upgraded, if anything.
func shortfall(c *state.Cluster, target facts.UpgradeTarget) string {
	switch current, err := sequence.Current(c, target.Type); {
	case !c.Reachable():
		return "the cluster is not reporting"
	case err != nil:
		return err.Error()
	case current.Before(versionOf(target)):
		return fmt.Sprintf("the cluster still reports %s", current)
	case !c.Facts.Healthy:
		return "the cluster is not healthy"
	}
	return ""
}

// versionOf reads a target, which was validated when its Rollout was created.
func versionOf(target facts.UpgradeTarget) kubeversion.Version {
	version, _ := kubeversion.Parse(target.Version)
	return version
}

// agentOf names the cluster whose agent carries out an upgrade.
func agentOf(c *state.Cluster, part pennant.UpgradeType) string {
	if part == pennant.Agent {
		return c.Name
	}
	return cmp.Or(c.Labels[pennant.UpgradedByLabel], c.Name)
}

func (r *round) order(u *facts.Upgrade, clusters []string) {
	if len(clusters) == 0 {
		return
	}
	ordered := &events.UpgradesOrdered{UpgradeRef: u.UpgradeRef, Deadline: r.now.Add(sequence.Length(r.spec.UpgradeTimeout, defaultTimeout))}
	for _, name := range clusters {
		c, within := r.s.Clusters[name], startWithin
		if !r.later.Check(c.Labels).Open {
			within = startSoon
		}
		r.ordered[name] = true
		ordered.Attempts = append(ordered.Attempts, events.UpgradeAttempt{Cluster: name, Agent: agentOf(c, u.Type), StartBy: r.now.Add(within)})
	}
	r.Events = append(r.Events, ordered)
}
