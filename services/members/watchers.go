package members

import (
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/internal/engine/query"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

// Stream tells a watcher what it has missed of a member stream. It is served at
// events.StreamPath.
var Stream = query.NewQuery(query.Query[events.StreamRequest, events.MemberUpdate]{
	Name: "stream",
	Needs: func(req events.StreamRequest) []query.Permission {
		need := query.OnCluster("get", req.Cluster)
		need.Subresource = "stream"
		return []query.Permission{need}
	},
	Answer: func(s *state.State, req events.StreamRequest, _ time.Time) (events.MemberUpdate, error) {
		c, err := query.FindCluster(s, req.Cluster)
		if err != nil {
			return events.MemberUpdate{}, err
		}
		from := req.From
		if from == (events.Cursor{}) {
			from = s.StreamHead(c)
		}
		if hash, known := s.HashAt(from.Seq); from.Log != s.Cursor.Log || from.Seq > s.Cursor.Seq || known && hash != from.Hash {
			return events.MemberUpdate{}, apierrors.NewResourceExpired(fmt.Sprintf("the cursor %s is not from this hub's log; start again with a snapshot", from))
		}
		return s.Missed(c, from, req.Snapshot), nil
	},
})
