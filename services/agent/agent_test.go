package agent_test

import (
	"flag"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/agenttest"
	"github.com/pennant-fleet/pennant/services/internal/kubeapi"
)

var seeds = flag.Uint64("seeds", 4, "how many seeds the model test runs")

func member(t *testing.T) *rest.Config {
	m, err := kubeapi.StartMember(t.Context(), kubeapi.MemberOptions{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := m.Stop(); err != nil {
			t.Error(err)
		}
	})
	return m.Config
}

func TestModel(t *testing.T) {
	config := member(t)
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			agenttest.RunModel(t, config, seed, 60)
		})
	}
}

func configMap(value any) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: a}, data: {k: v%v}}", value)
}

func TestStateSurvivesManyEditsAndARestart(t *testing.T) {
	h := agenttest.Start(t, member(t), "agent")
	if err := h.Agent.SaveIdentity(t.Context(), []byte("key")); err != nil {
		t.Fatal(err)
	}
	for i := range 60 { // Enough for the journal to start over from a base.
		h.Assign("p", "", configMap(i))
		h.Await("p", events.PhaseAvailable)
	}
	cursor, assigned := h.Agent.Cursor(), h.Agent.Assigned()

	h.Restart()

	identity, err := h.Agent.LoadIdentity(t.Context())
	got := fmt.Sprint(h.Agent.Cursor(), h.Agent.Assigned(), string(identity), err)
	if want := fmt.Sprint(cursor, assigned, "key", nil); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if !h.Agent.Holds(agenttest.Manifests(t, configMap(59))[0].Digest) || h.Agent.Holds(agenttest.Manifests(t, configMap(58))[0].Digest) {
		t.Error("the agent must hold the current manifest and no other")
	}
}

func TestASecondAgentIsFencedOut(t *testing.T) {
	config := member(t)
	first, second := agenttest.Start(t, config, "agent"), agenttest.Start(t, config, "agent")
	first.Assign("p", "", configMap(1))
	first.Await("p", events.PhaseAvailable)
	second.Assign("p", "", configMap(2))
	second.Eventually(func() error { return agenttest.Equal(strings.Contains(second.Log(), "run only one"), true) })
}

func TestTheAgentLinksNoServer(t *testing.T) {
	deps, err := exec.Command("go", "list", "-deps", "../cmd/pennant-agent").Output()
	if err != nil {
		t.Fatal(err)
	}
	for dep := range strings.Lines(string(deps)) {
		if strings.HasPrefix(dep, "k8s.io/apiserver") || strings.HasPrefix(dep, "github.com/nats-io/nats-server") {
			t.Errorf("the agent runs on every member and must stay small, but it links %s", dep)
		}
	}
}
