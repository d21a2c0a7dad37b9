package query

import (
	"fmt"

	"github.com/agnivade/levenshtein"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// FindPlacement returns a placement, or an error that suggests the nearest name.
func FindPlacement(s *state.State, id events.PlacementID) (*state.Placement, error) {
	if p := s.Placements[id]; p != nil {
		return p, nil
	}
	var names []string
	for _, other := range state.SortedKeys(s.Placements) {
		// Names in other namespaces are not the asker's to see.
		if other.Namespace() == id.Namespace() {
			names = append(names, string(other))
		}
	}
	return nil, NotFound("placement", string(id), names)
}

// FindCluster returns a cluster, or an error that suggests the nearest name.
func FindCluster(s *state.State, name string) (*state.Cluster, error) {
	if c := s.Clusters[name]; c != nil {
		return c, nil
	}
	return nil, NotFound("cluster", name, s.ClusterNames())
}

// NotFound is the error for a missing name, with the nearest of those known.
func NotFound(noun, name string, known []string) error {
	message := fmt.Sprintf("no %s named %q", noun, name)
	nearest, least := "", min(2+len(name)/4, 8)
	for _, other := range known {
		if len(name) > len(other)+least {
			continue
		}
		if distance := levenshtein.ComputeDistance(name, other); distance < least {
			nearest, least = other, distance
		}
	}
	if nearest != "" {
		message += fmt.Sprintf("; did you mean %q?", nearest)
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: 404, Reason: metav1.StatusReasonNotFound, Message: message,
	}}
}
