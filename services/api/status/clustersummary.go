package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	membersfacts "github.com/pennant-fleet/pennant/services/members/facts"
)

// ClusterState is one word for how a member cluster stands.
type ClusterState string

// The states of a cluster.
const (
	ClusterHeld ClusterState = "Held"
	// ClusterOutOfWindow means that its agent is too many releases from the hub.
	ClusterOutOfWindow ClusterState = "OutOfWindow"
	ClusterStale       ClusterState = "Stale"
	ClusterUnhealthy   ClusterState = "Unhealthy"
	// ClusterNoCapacity means that its API server works, and no node can take a pod.
	ClusterNoCapacity ClusterState = "NoCapacity"
	ClusterJoining    ClusterState = "Joining"
	ClusterReady      ClusterState = "Ready"
)

// ClusterStates lists them from the most troubled.
var ClusterStates = []ClusterState{ClusterHeld, ClusterOutOfWindow, ClusterStale, ClusterUnhealthy, ClusterNoCapacity, ClusterJoining, ClusterReady}

const noCapacity = "it has no capacity, since no node is ready and schedulable"

// ClusterSummary is a member cluster in one line.
type ClusterSummary struct {
	Name  string       `json:"name"`
	State ClusterState `json:"state"`
	// Message says what is wrong, and the step to take.
	Message    string            `json:"message,omitempty"`
	Since      time.Time         `json:"since,omitzero"`
	Agent      string            `json:"agent,omitempty"`
	Kubernetes string            `json:"kubernetes,omitempty"`
	Labels     map[string]string `json:"labels,omitempty"`
	// Differences say what resuming a held cluster would do.
	Differences []membersfacts.HoldDifference `json:"differences,omitempty"`
}

// Compare orders the more troubled first, and then by name.
func (c ClusterSummary) Compare(other ClusterSummary) int {
	return cmp.Or(cmp.Compare(slices.Index(ClusterStates, c.State), slices.Index(ClusterStates, other.State)),
		cmp.Compare(other.Message, c.Message), cmp.Compare(c.Name, other.Name))
}

// StateOf says in a word how a cluster stands.
func StateOf(c *state.Cluster) ClusterState {
	switch {
	case c.Held:
		return ClusterHeld
	case c.Concerns[events.ConcernSkew] != "":
		return ClusterOutOfWindow
	case c.Joined.IsZero():
		return ClusterJoining
	case !c.Lost.IsZero():
		return ClusterStale
	case !c.Facts.Healthy:
		return ClusterUnhealthy
	case c.LacksCapacity():
		return ClusterNoCapacity
	}
	return ClusterReady
}

// SummarizeCluster describes a cluster.
func SummarizeCluster(s *state.State, c *state.Cluster) ClusterSummary {
	sum := ClusterSummary{
		Name: c.Name, State: StateOf(c), Since: c.HealthSince,
		Agent: c.Facts.Agent, Kubernetes: c.Facts.Kubernetes, Labels: c.Labels, Differences: membersfacts.HoldDifferences(s, c),
	}
	var notes []string
	switch sum.State {
	case ClusterHeld:
		notes = []string{"held: its agent knows events that this hub does not; see pennant resume"}
		if c.Hold != nil {
			sum.Since = c.Hold.Since
		}
	case ClusterOutOfWindow:
		sum.Since = time.Time{}
	case ClusterJoining:
		notes = []string{"no agent has reported; see pennant join"}
	case ClusterStale:
		sum.Since, notes = c.Lost, []string{"silent since " + c.Lost.Format(time.RFC3339)}
	case ClusterUnhealthy:
		notes = []string{"its API server is not ready"}
	case ClusterNoCapacity:
		sum.Since, notes = c.Observed, []string{noCapacity}
	}
	for _, concern := range state.SortedKeys(c.Concerns) {
		notes = append(notes, c.Concerns[concern])
	}
	sum.Message = strings.Join(notes, "; ")
	return sum
}
