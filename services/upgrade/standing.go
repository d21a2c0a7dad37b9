package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/internal/kube/kubeversion"
	"github.com/pennant-fleet/pennant/services/internal/version"
	"github.com/pennant-fleet/pennant/services/upgrade/facts"
	"github.com/pennant-fleet/pennant/services/upgrade/sequence"
)

// maxDoublings bounds the pause between retries.
const maxDoublings = 5

// standing is how a cluster stands in a rollout, for the stage engine and for users.
type standing struct {
	stage.Member
	state pennant.UpgradeState
}

func (r *round) standing(u *facts.Upgrade, target kubeversion.Version, c *state.Cluster) standing {
	var last facts.UpgradeCluster
	if recorded := u.Clusters[c.Name]; recorded != nil {
		last = *recorded
	}
	as := func(state pennant.UpgradeState, engine stage.MemberState, why string) standing {
		return standing{state: state, Member: stage.Member{Name: c.Name, State: engine, Why: why}}
	}
	open := facts.Of(r.s).Attempts[c.Name]
	if open != nil && open.UpgradeRef == u.UpgradeRef {
		return as(pennant.Running, stage.Busy, "")
	}
	current, err := sequence.Current(c, u.Type)
	if err == nil && !current.Before(target) {
		switch {
		case last.State == pennant.Succeeded:
			return as(pennant.Succeeded, stage.Done, last.Reason)
		case open != nil:
			return as(pennant.Pending, stage.Waiting, "another upgrade of it is running")
		case last.Attempts == 0:
			return as(pennant.Succeeded, stage.Done, "was at the version already")
		case u.Type != pennant.Agent && strings.HasPrefix(last.Failure, noResult):
			// The upgrade may be stuck halfway. The retry asks the driver again.
		case last.Failure == "" || shortfall(c, u.UpgradeTarget) == "":
			return as(pennant.Succeeded, stage.Done, "")
		}
	}
	if u.Type == pennant.Nodes && err == nil && r.awaitsControlPlane(c, target) {
		return as(pennant.Pending, stage.Waiting, "its control plane goes first")
	}
	if err == nil {
		err = r.checkSkew(c, u.Type, target)
	}
	if err != nil {
		return as(pennant.Ineligible, stage.Waiting, err.Error())
	}
	st := as(pennant.Pending, stage.Waiting, "")
	st.Why, st.Until = r.hindrance(c, u.Type, last.Failure != "")
	if last.Failure != "" {
		return r.failed(st, &last)
	}
	return st
}

// failed keeps a cluster's place in the stage's concurrency until it can be
// retried, so that a version which fails does not march on.
func (r *round) failed(st standing, last *facts.UpgradeCluster) standing {
	st.state = pennant.Failed
	retry := last.Failed.Add(sequence.Length(r.spec.RetryAfter, defaultRetryAfter) << min(last.Attempts-1, maxDoublings))
	switch {
	case r.now.Before(retry):
		st.State, st.Why, st.Until = stage.Failed, last.Failure+"; the retry waits", retry
	case st.Why != "":
		st.State, st.Why = stage.Failed, last.Failure+"; the retry waits: "+st.Why
	}
	return st
}

// hindrance says what keeps an eligible cluster from starting now, and until when.
func (r *round) hindrance(c *state.Cluster, part pennant.UpgradeType, retry bool) (string, time.Time) {
	agent := agentOf(c, part)
	switch via := r.s.Clusters[agent]; {
	case r.contested != nil:
		return "its sequence shares a fleet with another", time.Time{}
	case facts.Of(r.s).Attempts[c.Name] != nil || r.ordered[c.Name]:
		return "another upgrade of it is running", time.Time{}
	case !c.Reachable():
		return "it is not reporting", time.Time{}
	case via == nil:
		return fmt.Sprintf("its label %s names %s, which is not a member", pennant.UpgradedByLabel, agent), time.Time{}
	case !via.Reachable():
		return agent + ", which upgrades it, is not reporting", time.Time{}
	case !c.Facts.Healthy && !retry: // A retry may be what mends it.
		return "it is not healthy", time.Time{}
	}
	opening := r.calendar.Check(c.Labels)
	return opening.Why, opening.Until
}

func (r *round) checkSkew(c *state.Cluster, part pennant.UpgradeType, target kubeversion.Version) error {
	if part == pennant.Agent {
		for _, name := range state.SortedKeys(r.s.Features.Processes) {
			if hub := r.s.Features.Processes[name].Release; !version.Compatible(hub, target.String()) {
				return fmt.Errorf("agent %s would be more than %d minor releases from the hub, %s", target, version.Window, hub)
			}
		}
		return nil
	}
	controlPlane, err := sequence.Current(c, pennant.ControlPlane)
	if err != nil {
		return err
	}
	if part == pennant.Nodes {
		return kubeversion.CheckNodes(controlPlane, target)
	}
	kubelet, err := sequence.Current(c, pennant.Nodes)
	if err != nil {
		return err
	}
	return kubeversion.CheckControlPlane(controlPlane, target, kubelet)
}

// awaitsControlPlane reports whether the control plane is behind a target for
// nodes, and on its way there.
func (r *round) awaitsControlPlane(c *state.Cluster, target kubeversion.Version) bool {
	if r.checkSkew(c, pennant.Nodes, target) == nil {
		return false
	}
	reaches := func(t facts.UpgradeTarget) bool {
		return t.Type == pennant.ControlPlane && !versionOf(t).Before(target)
	}
	if open := facts.Of(r.s).Attempts[c.Name]; open != nil && reaches(open.UpgradeTarget) {
		return true
	}
	return slices.ContainsFunc(r.active, func(u *facts.Upgrade) bool {
		return reaches(u.UpgradeTarget) && u.Progress.At(r.stageOf[c.Name]).Completed.IsZero() &&
			r.checkSkew(c, pennant.ControlPlane, versionOf(u.UpgradeTarget)) == nil
	})
}
