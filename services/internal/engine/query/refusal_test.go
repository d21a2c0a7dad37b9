package query

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestARefusalSaysWhatIsRefusedAndWhatWouldAllowIt(t *testing.T) {
	for need, want := range map[Permission]string{
		OnLog("get", "shop"):                                  `read the log in the namespace shop; that needs a role with get on logs in the group pennant.dev`,
		OnCluster("list", ""):                                 `list clusters; that needs a role with list on memberclusters in the group cluster.kubernetes-fleet.io`,
		OnPlacement("update", "shop/web"):                     `change placements named "web" in the namespace shop; that needs a role with update on resourceplacements in the group placement.kubernetes-fleet.io`,
		{Verb: "impersonate", Resource: "users", Name: "bob"}: `impersonate users named "bob"; that needs a role with impersonate on users`,
	} {
		if err := need.Refusal("alice", nil); !apierrors.IsForbidden(err) || err.Error() != `forbidden: user "alice" may not `+want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
