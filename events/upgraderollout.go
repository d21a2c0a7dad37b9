package events

import (
	"fmt"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/schemas/pennant"
)

func init() {
	register[UpgradeCreated]()
	register[UpgradeControlled]()
	register[UpgradeProgressed]()
	register[UpgradesOrdered]()
	register[UpgradesEnded]()
}

// UpgradeKey returns the key of a Rollout.
func UpgradeKey(name string) Key { return NewKey(pennant.Group, pennant.KindRollout, "", name) }

// SequenceKey returns the key of a RolloutSequence.
func SequenceKey(name string) Key {
	return NewKey(pennant.Group, pennant.KindRolloutSequence, "", name)
}

// UpgradeCreated makes a Rollout, for a release channel or for a user.
type UpgradeCreated struct {
	Rollout  string              `json:"rollout"`
	Sequence string              `json:"sequence"`
	Type     pennant.UpgradeType `json:"type"`
	Version  string              `json:"version"`
	// Channel is the one that supplied the version, unless a user named it.
	Channel string `json:"channel,omitempty"`
	// Forgotten names old Rollouts of the hub's making, which go to make room.
	Forgotten []string `json:"forgotten,omitempty"`
}

// FeatureLevel implements Leveled.
func (d *UpgradeCreated) FeatureLevel() int { return level2If(len(d.Forgotten) > 0) }

// EventType implements Data.
func (*UpgradeCreated) EventType() string { return "dev.pennant.upgrade.created.v1" }

// Scope implements Logged.
func (d *UpgradeCreated) Scope() Scope {
	return Scope{Objects: []Key{UpgradeKey(d.Rollout), SequenceKey(d.Sequence)}}
}

// Summary implements Logged.
func (d *UpgradeCreated) Summary() string {
	if d.Channel != "" {
		return d.Rollout + " created, following the channel " + d.Channel
	}
	return d.Rollout + " created"
}

// UpgradeControl is something that a user does to a Rollout.
type UpgradeControl string

// The controls.
const (
	PauseUpgrade    UpgradeControl = "pause"
	ResumeUpgrade   UpgradeControl = "resume"
	CancelUpgrade   UpgradeControl = "cancel"
	CompleteUpgrade UpgradeControl = "complete-stage"
)

// UpgradeControlled sets one of the controls in a Rollout's spec.
type UpgradeControlled struct {
	Rollout string         `json:"rollout"`
	Control UpgradeControl `json:"control"`
	// Stage is the number, from 1, of the stage to complete.
	Stage int32 `json:"stage,omitempty"`
}

// EventType implements Data.
func (*UpgradeControlled) EventType() string { return "dev.pennant.upgrade.controlled.v1" }

// Scope implements Logged.
func (d *UpgradeControlled) Scope() Scope { return Scope{Objects: []Key{UpgradeKey(d.Rollout)}} }

// Summary implements Logged.
func (d *UpgradeControlled) Summary() string {
	if d.Control == CompleteUpgrade {
		return fmt.Sprintf("%s: asked to complete stage %d", d.Rollout, d.Stage)
	}
	return fmt.Sprintf("%s: asked to %s", d.Rollout, d.Control)
}

// UpgradeRef names the Rollout that a decision is about.
type UpgradeRef struct {
	Rollout string `json:"rollout"`
	UID     string `json:"uid"`
}

// UpgradeProgressed records what has changed in a Rollout.
type UpgradeProgressed struct {
	UpgradeRef
	// Layout, in the first event, names the sequence and what its stages select.
	Layout Digest `json:"layout,omitempty"`
	// Soaks has one entry a stage, in the first event and when one is edited.
	Soaks       []pennant.Span    `json:"soaks,omitempty"`
	Transitions []StageTransition `json:"transitions,omitempty"`
	Standings   []UpgradeStanding `json:"standings,omitempty"`
	// Left lists clusters that are no longer part of the rollout.
	Left []string `json:"left,omitempty"`
	// End is COMPLETED or CANCELLED in the last event.
	End pennant.UpgradeState `json:"end,omitempty"`
	// Message says what the rollout waits for now, or why it ended.
	Message string `json:"message,omitempty"`
}

// UpgradeStanding lists clusters that now stand alike.
type UpgradeStanding struct {
	// Stage counts from 0.
	Stage    int                  `json:"stage"`
	State    pennant.UpgradeState `json:"state"`
	Reason   string               `json:"reason,omitempty"`
	Clusters []string             `json:"clusters"`
}

// EventType implements Data.
func (*UpgradeProgressed) EventType() string { return "dev.pennant.upgrade.progressed.v1" }

// Scope implements Logged.
func (d *UpgradeProgressed) Scope() Scope {
	scope := Scope{Objects: []Key{UpgradeKey(d.Rollout)}}
	for _, standing := range d.Standings {
		scope.Clusters = append(scope.Clusters, standing.Clusters...)
	}
	scope.Clusters = append(scope.Clusters, d.Left...)
	return scope
}

// Summary implements Logged.
func (d *UpgradeProgressed) Summary() string {
	var news []string
	for _, t := range d.Transitions {
		if t.Step != StageUpdated && t.Step != StageSoaked {
			news = append(news, "stage "+t.String())
		}
	}
	if len(d.Left) > 0 {
		news = append(news, someOf(d.Left)+" left")
	}
	if len(news) == 0 || d.End != "" {
		news = append(news, d.Message)
	}
	return d.Rollout + ": " + strings.Join(news, "; ")
}

// UpgradesOrdered starts one attempt on each of some clusters.
type UpgradesOrdered struct {
	UpgradeRef
	Attempts []UpgradeAttempt `json:"attempts"`
	// Deadline is when an attempt that has not succeeded fails.
	Deadline time.Time `json:"deadline"`
}

// UpgradeAttempt says whose agent is to upgrade a cluster, and by when it must begin.
type UpgradeAttempt struct {
	Cluster string    `json:"cluster"`
	Agent   string    `json:"agent"`
	StartBy time.Time `json:"startBy"`
}

// EventType implements Data.
func (*UpgradesOrdered) EventType() string { return "dev.pennant.upgrades.ordered.v1" }

// Scope implements Logged.
func (d *UpgradesOrdered) Scope() Scope {
	scope := Scope{Objects: []Key{UpgradeKey(d.Rollout)}}
	for _, attempt := range d.Attempts {
		scope.Clusters = append(scope.Clusters, attempt.Cluster)
	}
	return scope
}

// Summary implements Logged.
func (d *UpgradesOrdered) Summary() string {
	return d.Rollout + ": upgrading " + someOf(d.Scope().Clusters)
}

// UpgradesEnded gives the verdict on attempts of one Rollout that ended alike.
type UpgradesEnded struct {
	Rollout string `json:"rollout"`
	// Seq is that of the event that ordered them.
	Seq      uint64   `json:"seq"`
	Clusters []string `json:"clusters"`
	// Error is empty if the clusters report the version and are healthy.
	Error string `json:"error,omitempty"`
}

// EventType implements Data.
func (*UpgradesEnded) EventType() string { return "dev.pennant.upgrades.ended.v1" }

// Scope implements Logged.
func (d *UpgradesEnded) Scope() Scope {
	return Scope{Objects: []Key{UpgradeKey(d.Rollout)}, Clusters: d.Clusters}
}

// Summary implements Logged.
func (d *UpgradesEnded) Summary() string {
	if d.Error != "" {
		return d.Rollout + ": " + someOf(d.Clusters) + " failed: " + d.Error
	}
	return d.Rollout + ": " + someOf(d.Clusters) + " upgraded"
}
