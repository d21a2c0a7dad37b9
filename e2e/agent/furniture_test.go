package agent_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent"
)

func TestLeasesAndWhatEveryNamespaceHasKeepNoNamespace(t *testing.T) {
	t.Parallel()
	m := startBare(t)
	m.post("/api/v1/namespaces", "someone", "{metadata: {name: "+agent.DefaultNamespace+"}}")
	m.place("", namespace)
	m.post("/apis/coordination.k8s.io/v1/namespaces/NS/leases", "controller", "{metadata: {name: leader}}")
	m.post(configMaps, "istio", "{metadata: {name: istio-ca-root-cert}}")
	for _, in := range []string{"NS", metav1.NamespaceDefault, agent.DefaultNamespace} {
		m.post("/api/v1/namespaces/"+in+"/limitranges", "platform", "{metadata: {name: company}}")
	}
	// Outside OpenShift, somebody made this.
	m.post(namespacePath+"/serviceaccounts", "someone", "{metadata: {name: builder}}")

	m.Withdraw("p")
	m.Await("p", events.PhaseRemoving, "ServiceAccount/"+m.ns+"/builder")
	m.expect(namespacePath, "/metadata/deletionTimestamp", none)

	m.delete(namespacePath + "/serviceaccounts/builder")
	m.Restart()
	m.Sync()
	m.await(namespacePath, "/status/phase", "Terminating")
}
