package upgrade

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/kube/kubeversion"
	"github.com/pennant-fleet/pennant/services/upgrade/facts"
	"github.com/pennant-fleet/pennant/services/upgrade/sequence"
)

func onPennant(verb, resource, name string) []query.Permission {
	return []query.Permission{{Verb: verb, Group: pennant.Group, Resource: resource, Name: name}}
}

func toRead(resource, name string) []query.Permission {
	if name == "" {
		return onPennant("list", resource, "")
	}
	return onPennant("get", resource, name)
}

// SequencesRequest asks for one upgrade sequence, or for all.
type SequencesRequest struct {
	Name string `json:"name,omitempty"`
}

// SequenceInfo is an upgrade sequence and how it stands.
type SequenceInfo struct {
	Name string `json:"name"`
	pennant.SequenceSpec
	Status pennant.SequenceStatus `json:"status"`
	// StageSizes counts the clusters of each stage.
	StageSizes []int `json:"stageSizes"`
}

// Sequences describes upgrade sequences, by name.
var Sequences = query.NewQuery(query.Query[SequencesRequest, []SequenceInfo]{
	Name:  "sequences",
	Needs: func(req SequencesRequest) []query.Permission { return toRead("rolloutsequences", req.Name) },
	Answer: func(s *state.State, req SequencesRequest, _ time.Time) ([]SequenceInfo, error) {
		keys := s.OfKind(facts.SequenceKind)
		if req.Name != "" {
			if _, err := findSequence(s, req.Name); err != nil {
				return nil, err
			}
			keys = []events.Key{events.SequenceKey(req.Name)}
		}
		list := []SequenceInfo{}
		for _, key := range keys {
			spec := facts.Sequence(s, key.Name())
			info := SequenceInfo{Name: key.Name(), SequenceSpec: *spec, Status: SequenceStatus(s, s.Objects[key]), StageSizes: make([]int, len(spec.Stages))}
			for _, c := range sequence.Clusters(s, spec) {
				if at := sequence.StageOf(spec, c.Labels); at >= 0 {
					info.StageSizes[at]++
				}
			}
			list = append(list, info)
		}
		return list, nil
	},
})

func findSequence(s *state.State, name string) (*pennant.SequenceSpec, error) {
	if spec := facts.Sequence(s, name); spec != nil {
		return spec, nil
	}
	var known []string
	for _, key := range s.OfKind(facts.SequenceKind) {
		known = append(known, key.Name())
	}
	return nil, query.NotFound("sequence", name, known)
}

// ListRequest asks for one Rollout with its clusters, or else for those of
// a sequence or of all, without.
type ListRequest struct {
	Name     string `json:"name,omitempty"`
	Sequence string `json:"sequence,omitempty"`
}

// Info is a Rollout and how it stands.
type Info struct {
	Name       string              `json:"name"`
	Sequence   string              `json:"sequence"`
	Type       pennant.UpgradeType `json:"type"`
	Version    string              `json:"version"`
	CreateTime time.Time           `json:"createTime"`
	pennant.RolloutStatus
	// PausedBy and CancelledBy name the user who did that.
	PausedBy    string `json:"pausedBy,omitempty"`
	CancelledBy string `json:"cancelledBy,omitempty"`
	// Skipped holds the numbers of the stages that were passed without being tried
	// in full, each with the user who asked. That is nobody for a stage with no cluster.
	Skipped map[int32]string `json:"skipped,omitempty"`
}

// StageSkipped is how a stage in Info.Skipped is shown. Its status says COMPLETED.
const StageSkipped pennant.UpgradeState = "SKIPPED"

// StageState returns the state to show for a stage, and the user who brought it about, if one did.
func (u *Info) StageState(stage *pennant.UpgradeStageStatus) (_ pennant.UpgradeState, by string) {
	if by, skipped := u.Skipped[stage.Number]; skipped {
		return StageSkipped, by
	}
	return stage.State, ""
}

// By names the user who brought the upgrade's state about, if one did.
func (u *Info) By() string {
	return map[pennant.UpgradeState]string{pennant.Paused: u.PausedBy, pennant.Cancelled: u.CancelledBy}[u.State]
}

// Ended reports whether the rollout is complete or cancelled.
func (u *Info) Ended() bool {
	return u.State == pennant.Completed || u.State == pennant.Cancelled
}

// List describes Rollouts, oldest first.
var List = query.NewQuery(query.Query[ListRequest, []Info]{
	Name:  "upgrades",
	Needs: func(req ListRequest) []query.Permission { return toRead("rollouts", req.Name) },
	Answer: func(s *state.State, req ListRequest, _ time.Time) ([]Info, error) {
		if req.Name != "" {
			u, err := findUpgrade(s, req.Name)
			if err != nil {
				return nil, err
			}
			info := describeUpgrade(s, u)
			info.Clusters = clusterStatuses(u)
			return []Info{info}, nil
		}
		list, all := []Info{}, facts.Of(s).ByName
		for _, u := range all {
			if req.Sequence == "" || u.Sequence == req.Sequence {
				list = append(list, describeUpgrade(s, u))
			}
		}
		slices.SortFunc(list, func(a, b Info) int { return cmp.Compare(all[a.Name].Seq, all[b.Name].Seq) })
		if len(list) == 0 && req.Sequence != "" {
			_, err := findSequence(s, req.Sequence)
			return list, err
		}
		return list, nil
	},
})

func describeUpgrade(s *state.State, u *facts.Upgrade) Info {
	info := Info{
		Name: u.Rollout, Sequence: u.Sequence, Type: u.Type, Version: u.Version, CreateTime: u.Created,
		RolloutStatus: upgradeStatus(s, u), PausedBy: u.PausedBy, CancelledBy: u.CancelledBy,
	}
	for i, record := range u.Progress {
		if by, asked := u.SkippedBy[int32(i+1)]; record.Skipped || asked && !record.Completed.IsZero() {
			state.Put(&info.Skipped, int32(i+1), by)
		}
	}
	return info
}

func findUpgrade(s *state.State, name string) (*facts.Upgrade, error) {
	if u := facts.Of(s).ByName[name]; u != nil {
		return u, nil
	}
	return nil, query.NotFound("upgrade", name, state.SortedKeys(facts.Of(s).ByName))
}

// StartRequest names a version to take through a sequence.
type StartRequest struct {
	Sequence string                `json:"sequence"`
	Version  string                `json:"version"`
	Types    []pennant.UpgradeType `json:"types"`
}

// Start creates a Rollout of each type, or none.
var Start = query.NewCommand(query.Command[StartRequest]{
	Name:  "upgrade-start",
	Needs: func(StartRequest) []query.Permission { return onPennant("create", "rollouts", "") },
	Decide: func(s *state.State, req StartRequest, _ time.Time) (created []events.Data, _ error) {
		spec, err := findSequence(s, req.Sequence)
		if err != nil {
			return nil, err
		}
		for _, part := range slices.Compact(slices.Sorted(slices.Values(req.Types))) {
			target, err := kubeversion.ParseTarget(part, req.Version)
			if err != nil {
				return nil, err
			}
			if err := sequence.CheckTarget(s, spec, &pennant.RolloutSpec{Sequence: req.Sequence, Type: part, Version: req.Version}); err != nil {
				return nil, fmt.Errorf("no upgrade to %s was started: %w", target, err)
			}
			created = append(created, sequence.Create(s, req.Sequence, part, target))
		}
		return created, nil
	},
})

// Control pauses, resumes or cancels a Rollout, or completes a stage. The
// stage must be the current one, so that a late request cannot skip the next.
var Control = query.NewCommand(query.Command[events.UpgradeControlled]{
	Name: "upgrade-control",
	Needs: func(req events.UpgradeControlled) []query.Permission {
		return onPennant("update", "rollouts", req.Rollout)
	},
	Decide: func(s *state.State, req events.UpgradeControlled, _ time.Time) ([]events.Data, error) {
		u, err := findUpgrade(s, req.Rollout)
		if err != nil {
			return nil, err
		}
		spec, current := facts.UpgradeSpec(s, u), upgradeStatus(s, u).Stage
		already, known := map[events.UpgradeControl]bool{
			events.PauseUpgrade: spec.Paused, events.ResumeUpgrade: !spec.Paused,
			events.CancelUpgrade:   spec.Cancelled || u.End == pennant.Cancelled,
			events.CompleteUpgrade: slices.Contains(spec.CompleteStages, req.Stage),
		}[req.Control]
		switch {
		case !known:
			return nil, fmt.Errorf("%.32q is not a control of an upgrade", req.Control)
		case req.Control == events.CancelUpgrade && already:
			return nil, nil
		case u.End != "" || spec.Cancelled:
			return nil, fmt.Errorf("%s has ended as %s; start another with pennant upgrade start", u.Rollout, cmp.Or(u.End, pennant.Cancelled))
		case already:
			return nil, nil
		case req.Control == events.CompleteUpgrade && (req.Stage != current || current == 0):
			return nil, fmt.Errorf("%s is at stage %d, and only that stage can be completed", u.Rollout, current)
		}
		return []events.Data{&req}, nil
	},
})
