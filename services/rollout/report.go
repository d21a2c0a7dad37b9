package rollout

import (
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/gates/stage"
	"github.com/pennant-fleet/pennant/services/rollout/facts"
)

// Phase is one word for how a rollout stands.
type Phase string

// The phases.
const (
	Complete Phase = "Complete"
	// Progressing covers every wait that ends by itself or by an approval.
	Progressing Phase = "Progressing"
	// Stuck means that a cluster reports a failure.
	Stuck  Phase = "Stuck"
	Paused Phase = "Paused"
	// Held means that the brake waits for a confirmation.
	Held        Phase = "Held"
	RollingBack Phase = "RollingBack"
	RolledBack  Phase = "RolledBack"
	// AwaitingRun means that an External placement has a change that no run is rolling out.
	AwaitingRun Phase = "AwaitingRun"
)

// Report says how a placement's rollout stands, and what it waits for.
type Report struct {
	Placement events.PlacementID `json:"placement"`
	Phase     Phase              `json:"phase"`
	// Revision is the one being rolled out, or -1 before the first.
	Revision int  `json:"revision"`
	LastGood *int `json:"lastGood,omitempty"`
	// Newest is the last revision cut, which a retry rolls out.
	Newest int `json:"newest"`
	// Edition ties a command to the content that this report is about; see Ref.
	Edition uint64 `json:"edition,omitempty"`
	// UndoTo is the revision to which an undo would return, if there is one.
	UndoTo *int `json:"undoTo,omitempty"`
	// Run is the staged run that Stages describes. A rolling update has one stage, with no name.
	Run    string        `json:"run,omitempty"`
	Stages []StageReport `json:"stages"`
	// LeftOut lists the clusters that no stage selects, or that came after an edit of their overrides.
	LeftOut  []string       `json:"leftOut,omitempty"`
	Obstacle stage.Obstacle `json:"obstacle,omitzero"`

	Approvals []PendingApproval `json:"approvals,omitempty"`
	Removal   *Removal          `json:"removal,omitempty"`
	// Removes lists the objects that the held removal would take off a cluster.
	Removes []events.Key `json:"removes,omitempty"`
	// Closed names a window or a freeze that closes one of the clusters of an unfinished rollout.
	Closed   stage.Obstacle  `json:"closed,omitzero"`
	Rollback *facts.Rollback `json:"rollback,omitempty"`
	Paused   *facts.Act      `json:"paused,omitempty"`
	Hotfix   *facts.Hotfix   `json:"hotfix,omitempty"`
}

// StageReport counts a stage's clusters, and says where it is.
type StageReport struct {
	Name string `json:"name,omitempty"`
	// State is Pending, AwaitingApproval, Updating, Soaking, Gated, Completed, Skipped or Abandoned.
	State    string `json:"state"`
	Total    int    `json:"total"`
	Done     int    `json:"done"`
	Updating int    `json:"updating"`
	Failed   int    `json:"failed"`
	Offline  int    `json:"offline"`
	// SoakEnd is set while the soak's clock runs.
	SoakEnd   time.Time        `json:"soakEnd,omitzero"`
	Approvals []stage.Approval `json:"approvals,omitempty"`
	// Waived says who skipped the stage. One that is Skipped without it had no cluster.
	Waived *facts.Act `json:"waived,omitempty"`
}

// Passed reports whether the run has gone past the stage.
func (st StageReport) Passed() bool { return st.State == "Completed" || st.State == "Skipped" }

// PendingApproval is an approval request that waits for a user.
type PendingApproval struct {
	Request events.Key `json:"request"`
	Run     string     `json:"run"`
	Stage   string     `json:"stage"`
	// Revision is the one that the run carries.
	Revision int `json:"revision"`
	// When is "before" or "after".
	When string `json:"when"`
}

// PendingApprovals lists the requests on which a placement's runs wait.
func PendingApprovals(s *state.State, p *state.Placement) (pending []PendingApproval) {
	r := facts.Of(s).For(p.ID)
	for _, key := range []events.Key{r.Active, r.Last} {
		run := facts.Of(s).Runs[key]
		if run == nil {
			continue
		}
		for _, request := range state.SortedKeys(run.Requests) {
			if gate := run.Requests[request]; !run.Approval(request).Given() {
				pending = append(pending, PendingApproval{
					Request: request, Run: key.Name(), Stage: run.Strategy.Stages[gate.Stage].Name, Revision: run.Revision, When: gate.When(),
				})
			}
		}
	}
	return pending
}

// RunObstacle says what a run that has not ended waits for.
func RunObstacle(s *state.State, run *facts.Run, now time.Time) stage.Obstacle {
	return newRound(s, run.Placement, now).waits[run.Key]
}

// Obstacle says what keeps a placement from being as it is wanted everywhere.
func Obstacle(s *state.State, p *state.Placement, now time.Time) stage.Obstacle {
	return newRound(s, p.ID, now).summary()
}

// summary puts what a user must know first in front of the round's obstacle.
func (rd *round) summary() stage.Obstacle {
	o := rd.obstacle
	if removal := HeldRemoval(rd.s, rd.p); removal != nil {
		return stage.Obstacle{Why: removal.Message}
	}
	if back := rd.r.Rollback; back != nil {
		if o.Why == "" {
			return stage.Obstacle{Why: back.Describe()}
		}
		return stage.Obstacle{Why: back.Describe() + "; " + o.Why, Until: o.Until}
	}
	switch {
	case o.Why != "":
		return o
	case rd.p.External():
		return rd.idle()
	}
	return rd.awaitedSharers()
}

// awaitedSharers names the clusters on which an edit that was released waits for another placement.
func (rd *round) awaitedSharers() stage.Obstacle {
	var waiting []stage.Member
	for cluster, t := range rd.p.Targets {
		if held, found := t.Outcome.AwaitedSharer(); found && t.Scheduled() {
			waiting = append(waiting, stage.Member{Name: cluster, Why: string(held.Key) + ": " + held.Message})
		}
	}
	if len(waiting) == 0 {
		return stage.Obstacle{}
	}
	return about("not yet applied on", waiting)
}

// idle says why an External placement with no run under way is not as it is wanted.
func (rd *round) idle() stage.Obstacle {
	wanted, last := WantedRevision(rd.s, rd.p), facts.Of(rd.s).Runs[rd.r.Last]
	var behind, offline, leftOut []string
	for cluster, t := range rd.p.Targets {
		switch {
		case !t.Scheduled():
			behind = append(behind, cluster)
		case t.AwaitsAdoption(), t.Interim != nil && rd.s.Clusters[cluster].Reachable():
			behind = append(behind, cluster)
		case t.Interim == nil && t.Released() && rd.p.Variants[t.Variant].Revision == wanted.Index && (wanted != rd.p.Newest() || wanted.Rendered[cluster] == t.Variant):
		case last == nil || last.Revision != wanted.Index || last.Members[cluster] == nil:
			behind = append(behind, cluster)
		case selectorsOf(last.Strategy).first(0, rd.s.Clusters[cluster].Labels) == events.NoStage:
			leftOut = append(leftOut, cluster)
		case !rd.s.Clusters[cluster].Reachable():
			offline = append(offline, cluster)
		default:
			behind = append(behind, cluster)
		}
	}
	switch latest := rd.latestRun(); {
	case len(behind) > 0 && latest != nil && latest.Result == events.RunFailed:
		return because("%s; run %s failed: %s", rd.whyNoRun(), latest.Key.Name(), latest.Message)
	case len(behind) > 0:
		return because("%s", rd.whyNoRun())
	case len(leftOut) > 0:
		return because("no stage of run %s selects %s", last.Key.Name(), some(leftOut))
	case len(offline) > 0:
		return because("waiting for offline %s", some(offline))
	}
	return stage.Obstacle{}
}

// An idle placement's obstacle starts with awaitsRun or, under autoRun, with noRun.
const (
	awaitsRun = "waiting for a staged run"
	noRun     = "no run is under way"
)

func (rd *round) whyNoRun() string {
	if rd.p.Spec.Strategy.AutoRun == nil {
		return awaitsRun
	}
	return noRun + "; the hub starts one at the next change, or you can create one"
}

func (rd *round) latestRun() *facts.Run {
	if keys := facts.Of(rd.s).RunsOf[rd.id]; len(keys) > 0 {
		return facts.Of(rd.s).Runs[keys[len(keys)-1]]
	}
	return nil
}
