package agent_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/agenttest"
)

func TestABareNamespaceGivesWay(t *testing.T) {
	config := member(t)
	h := agenttest.Start(t, config, "agent")
	wantTeam := func(want string) {
		h.Eventually(func() error {
			namespace, err := typedcore.NewForConfigOrDie(config).Namespaces().Get(t.Context(), "shop", metav1.GetOptions{})
			if err == nil && namespace.Labels["team"] != want {
				err = fmt.Errorf("the labels are %v", namespace.Labels)
			}
			return err
		})
	}
	const bare = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"
	h.Assign("first", "", bare)
	h.Await("first", events.PhaseAvailable)
	h.Assign("labels", "", "{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: a}}}")
	h.Await("labels", events.PhaseAvailable)
	h.Assign("last", "", bare)
	h.Await("last", events.PhaseAvailable)
	wantTeam("a")
	h.Await("first", events.PhaseAvailable)
	h.Withdraw("labels")
	wantTeam("")
}
