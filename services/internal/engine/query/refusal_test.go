package query

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestTheRefusalsOfKubernetesAreReworded(t *testing.T) {
	for text, want := range map[string]string{
		`join: memberclusters.cluster.kubernetes-fleet.io "x" is forbidden: User "bob" cannot get resource "memberclusters" in API group "cluster.kubernetes-fleet.io" at the cluster scope`: "join: " + OnCluster("get", "x").Refusal("bob", nil).Error(),
		`secrets is forbidden: User "bob" cannot list resource "secrets" in API group "" in the namespace "shop": revoked`:                                                                   `forbidden: user "bob" may not list secrets in the namespace shop; that needs a role with list on secrets: revoked`,
	} {
		if got := Reworded(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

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
