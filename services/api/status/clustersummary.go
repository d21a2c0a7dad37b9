package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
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
	ClusterJoining     ClusterState = "Joining"
	ClusterReady       ClusterState = "Ready"
)

// ClusterStates lists them from the most troubled.
var ClusterStates = []ClusterState{ClusterHeld, ClusterOutOfWindow, ClusterStale, ClusterUnhealthy, ClusterJoining, ClusterReady}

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
	Differences []state.HoldDifference `json:"differences,omitempty"`
}

// Compare orders the more troubled first, and then by name.
func (c ClusterSummary) Compare(other ClusterSummary) int {
	return cmp.Or(cmp.Compare(slices.Index(ClusterStates, c.State), slices.Index(ClusterStates, other.State)),
		cmp.Compare(other.Message, c.Message), cmp.Compare(c.Name, other.Name))
}

// SummarizeCluster describes a cluster.
func SummarizeCluster(s *state.State, c *state.Cluster) ClusterSummary {
	sum := ClusterSummary{
		Name: c.Name, State: ClusterReady, Since: c.HealthSince,
		Agent: c.Facts.Agent, Kubernetes: c.Facts.Kubernetes, Labels: c.Labels, Differences: s.HoldDifferences(c),
	}
	var notes []string
	switch {
	case c.Held:
		sum.State, notes = ClusterHeld, []string{"held: its agent knows events that this hub does not; see pennant resume"}
		if c.Hold != nil {
			sum.Since = c.Hold.Since
		}
	case c.Concerns[events.ConcernSkew] != "":
		sum.State, sum.Since = ClusterOutOfWindow, time.Time{}
	case c.Joined.IsZero():
		sum.State, notes = ClusterJoining, []string{"no agent has reported; see pennant join"}
	case !c.Lost.IsZero():
		sum.State, sum.Since, notes = ClusterStale, c.Lost, []string{"silent since " + c.Lost.Format(time.RFC3339)}
	case !c.Facts.Healthy:
		sum.State, notes = ClusterUnhealthy, []string{"its API server is not ready"}
	}
	for _, concern := range state.SortedKeys(c.Concerns) {
		notes = append(notes, c.Concerns[concern])
	}
	sum.Message = strings.Join(notes, "; ")
	return sum
}
