package query

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// CheckTokenLifetime bounds how long a join token can lie around.
func CheckTokenLifetime(lifetime time.Duration) error {
	if lifetime <= 0 || lifetime > 7*24*time.Hour {
		return fmt.Errorf("a join token lasts more than 0s and at most 168h, not %s", lifetime)
	}
	return nil
}

var digestPattern = regexp.MustCompile(`^[0-9a-f]{32}$`)

// JoinTokenRequest registers a token that the caller has made.
type JoinTokenRequest struct {
	Cluster  string        `json:"cluster"`
	Sum      events.Digest `json:"sum"`
	Lifetime time.Duration `json:"lifetime"`
}

// IssueJoinToken lets one agent join as an existing MemberCluster. Whoever
// holds the token can read all that is placed there, so it has its own permission.
var IssueJoinToken = NewCommand(Command[JoinTokenRequest]{
	Name: "join-token",
	Needs: func(req JoinTokenRequest) []Permission {
		need := OnCluster("create", req.Cluster)
		need.Subresource = "token"
		return []Permission{need}
	},
	Decide: func(s *state.State, req JoinTokenRequest, now time.Time) ([]events.Data, error) {
		if _, err := FindCluster(s, req.Cluster); err != nil {
			return nil, err
		}
		if err := CheckTokenLifetime(req.Lifetime); err != nil {
			return nil, err
		}
		if !digestPattern.MatchString(string(req.Sum)) {
			return nil, errors.New("the token's sum is not 32 hexadecimal digits")
		}
		return []events.Data{&events.JoinTokenIssued{Cluster: req.Cluster, Sum: req.Sum, Expires: now.Add(req.Lifetime)}}, nil
	},
})

// HeldRequest names held clusters. With none it stands for all.
type HeldRequest struct {
	Clusters []string `json:"clusters,omitempty"`
}

func (req HeldRequest) needs(verb, verbForAll string) (needs []Permission) {
	for _, name := range req.Clusters {
		needs = append(needs, OnCluster(verb, name))
	}
	if len(needs) == 0 {
		needs = append(needs, OnCluster(verbForAll, ""))
	}
	return needs
}

// find returns those of the request's clusters that are held.
func (req HeldRequest) find(s *state.State) (held []*state.Cluster, err error) {
	names := req.Clusters
	if len(names) == 0 {
		names = s.ClusterNames()
	}
	for _, name := range names {
		c, err := FindCluster(s, name)
		if err != nil {
			return nil, err
		}
		if c.Held {
			held = append(held, c)
		}
	}
	return held, nil
}

// HeldCluster is a held cluster, and what a resume would do to it.
type HeldCluster struct {
	Name        string                 `json:"name"`
	Differences []state.HoldDifference `json:"differences,omitempty"`
}

// Held lists held clusters.
var Held = NewQuery(Query[HeldRequest, []HeldCluster]{
	Name:  "held",
	Needs: func(req HeldRequest) []Permission { return req.needs("get", "list") },
	Answer: func(s *state.State, req HeldRequest, _ time.Time) ([]HeldCluster, error) {
		held, err := req.find(s)
		list := make([]HeldCluster, len(held))
		for i, c := range held {
			list[i] = HeldCluster{Name: c.Name, Differences: s.HoldDifferences(c)}
		}
		return list, err
	},
})

// Resume has held clusters take what the hub has for them.
var Resume = NewCommand(Command[HeldRequest]{
	Name:  "resume",
	Needs: func(req HeldRequest) []Permission { return req.needs("update", "update") },
	Decide: func(s *state.State, req HeldRequest, _ time.Time) ([]events.Data, error) {
		held, err := req.find(s)
		if len(held) == 0 {
			return nil, err
		}
		resumed := new(events.ClustersResumed)
		for _, c := range held {
			resumed.Clusters = append(resumed.Clusters, c.Name)
		}
		return []events.Data{resumed}, nil
	},
})
