package status

import (
	"encoding/json"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/internal/prose"
	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/services/internal/engine/display"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

const maxListedLeftovers = 10

func init() {
	display.RegisterStatus(cluster.KindMemberCluster+"."+cluster.Group, func(s *state.State, o *state.Object, _ display.Detail) cluster.MemberClusterStatus {
		return memberCluster(s, s.Clusters[o.Key.Name()], o)
	})
}

// ClusterHeardAt is [display.Status] for a MemberCluster, with the time of its agent's last
// heartbeat. The state knows only that of the last report worth recording.
func ClusterHeardAt(s *state.State, o *state.Object, heard time.Time) (json.RawMessage, error) {
	status := memberCluster(s, s.Clusters[o.Key.Name()], o)
	for i := range status.AgentStatus {
		if last := &status.AgentStatus[i].LastReceivedHeartbeat; heard.After(last.Time) {
			last.Time = heard
		}
	}
	return json.Marshal(status)
}

func memberCluster(s *state.State, c *state.Cluster, o *state.Object) (status cluster.MemberClusterStatus) {
	add := func(kind string, is metav1.ConditionStatus, reason, message string, at time.Time) metav1.Condition {
		added := display.Condition(kind, is, reason, message, o.Generation, at)
		status.Conditions = append(status.Conditions, added)
		return added
	}
	add(cluster.ConditionReadyToJoin, metav1.ConditionTrue, "MemberClusterReadyToJoin", "the cluster is registered", o.Time)
	status.Conditions = append(status.Conditions, display.SetAside(s, o)...)
	for _, concern := range state.SortedKeys(c.Concerns) {
		add(string(concern), metav1.ConditionTrue, string(concern), c.Concerns[concern], c.Flagged)
	}
	if c.Joined.IsZero() {
		add(cluster.ConditionJoined, metav1.ConditionUnknown, "MemberClusterJoinStateUnknown", "no agent has reported; see pennant join", o.Time)
		return status
	}
	joined := add(cluster.ConditionJoined, metav1.ConditionTrue, "MemberClusterJoined", "the agent has joined", c.Joined)
	joined.Reason = "InternalMemberClusterJoined"
	var healthy metav1.Condition
	switch {
	case !c.Lost.IsZero():
		healthy = add(cluster.ConditionHealthy, metav1.ConditionUnknown, "MemberClusterStale", "the agent is silent", c.Lost)
	case c.Facts.Healthy:
		healthy = add(cluster.ConditionHealthy, metav1.ConditionTrue, "InternalMemberClusterHealthy", "the API server is ready", c.HealthSince)
	default:
		healthy = add(cluster.ConditionHealthy, metav1.ConditionFalse, "InternalMemberClusterUnhealthy", "the API server is not ready", c.HealthSince)
	}
	if c.LacksCapacity() {
		add(cluster.ConditionNoCapacity, metav1.ConditionTrue, "NoUsableNode", noCapacity, c.Observed)
	}
	if c.Held {
		add("Held", metav1.ConditionTrue, "HubIsBehind", "the agent knows events that this hub does not; see pennant resume", c.Hold.Since)
	}
	if leftovers := Leftovers(s, c.Name); len(leftovers) > 0 {
		add("Leftovers", metav1.ConditionTrue, "ObjectsRemain", describeLeftovers(leftovers), leftovers[0].Since)
	}
	add(cluster.ConditionProvider, metav1.ConditionTrue, "Started", "the agent watches nodes and pods", c.Joined)
	add(cluster.ConditionProperties, metav1.ConditionTrue, "PropertiesCollected", "the agent has reported the cluster's properties", c.Joined)
	if c.Facts.MoreNamespaces {
		add(cluster.ConditionNamespaces, metav1.ConditionFalse, "Degraded", "there are too many namespaces to list, so none counts as missing", c.Observed)
	} else if len(c.Facts.Namespaces) > 0 {
		add(cluster.ConditionNamespaces, metav1.ConditionTrue, "Succeeded", "all namespaces are listed", c.Observed)
	}
	status.Namespaces = make(map[string]string, len(c.Facts.Namespaces))
	for _, name := range c.Facts.Namespaces {
		status.Namespaces[name] = ""
	}
	observed := metav1.NewTime(c.Observed)
	status.AgentStatus = []cluster.AgentStatus{{
		Type: cluster.MemberAgent, Conditions: []metav1.Condition{joined, healthy}, LastReceivedHeartbeat: observed,
	}}
	status.Properties = map[string]cluster.PropertyValue{}
	for name, value := range c.Facts.Properties {
		status.Properties[name] = cluster.PropertyValue{Value: value, ObservationTime: observed}
	}
	status.ResourceUsage = cluster.ResourceUsage{
		Capacity: resourceList(c.Facts.Capacity), Allocatable: resourceList(c.Facts.Allocatable),
		Available: resourceList(c.Facts.Available), ObservationTime: observed,
	}
	return status
}

func resourceList(sums map[string]resource.Quantity) corev1.ResourceList {
	list := make(corev1.ResourceList, len(sums))
	for name, sum := range sums {
		list[corev1.ResourceName(name)] = sum
	}
	return list
}

// Leftover is something of a placement that should be gone from a cluster.
type Leftover struct {
	Placement events.PlacementID `json:"placement"`
	Cluster   string             `json:"cluster"`
	Message   string             `json:"message"`
	Since     time.Time          `json:"since"`
}

// Leftovers lists a cluster's unfinished withdrawals and lingering objects.
func Leftovers(s *state.State, name string) (list []Leftover) {
	for _, id := range s.PlacementsOn(name) {
		if s.Leftovers[id][name] != nil || s.Placements[id].Targets[name].Outcome.Lingering() {
			list = append(list, leftoverOn(s, id, name))
		}
	}
	return list
}

func describeLeftovers(leftovers []Leftover) string {
	var lines []string
	for _, leftover := range leftovers[:min(len(leftovers), maxListedLeftovers)] {
		lines = append(lines, string(leftover.Placement)+": "+leftover.Message)
	}
	return strings.Join(lines, "; ") + prose.AndMore(len(leftovers)-maxListedLeftovers)
}
