package join

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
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
var IssueJoinToken = query.NewCommand(query.Command[JoinTokenRequest]{
	Name: "join-token",
	Needs: func(req JoinTokenRequest) []query.Permission {
		need := query.OnCluster("create", req.Cluster)
		need.Subresource = "token"
		return []query.Permission{need}
	},
	Decide: func(s *state.State, req JoinTokenRequest, now time.Time) ([]events.Data, error) {
		if _, err := query.FindCluster(s, req.Cluster); err != nil {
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
