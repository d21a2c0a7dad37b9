package agent_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/agenttest"
	"github.com/pennant-fleet/pennant/services/agent/kube"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
)

var seeds = flag.Uint64("seeds", 4, "how many seeds each model test runs")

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

func TestNoMistakeDeletesData(t *testing.T) {
	config := member(t)
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			agenttest.RunMistakes(t, config, seed, 25)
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

func TestARestartNeverTakesAnObjectBack(t *testing.T) {
	config := member(t)
	h := agenttest.Start(t, config, "agent")
	live := func() *corev1.ConfigMap {
		cm, err := typedcore.NewForConfigOrDie(config).ConfigMaps("default").Get(t.Context(), "a", metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		return cm
	}
	h.Assign("p", "", configMap(1))
	h.Await("p", events.PhaseAvailable)

	// The update is applied, and the agent dies before it has stored it.
	h.Intercept(func(r agenttest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if r.Writes() && strings.Contains(r.Path, "/secrets") {
			return nil, errors.New("the store is away")
		}
		return send()
	})
	h.Assign("p", "", configMap(2))
	h.Eventually(func() error { return agenttest.Equal(live().Data["k"], "v2") })
	h.Stop()
	version := live().ResourceVersion

	// The hub speaks while a worker is under way with the stored manifest.
	working, spoken := make(chan struct{}), make(chan struct{})
	begun := sync.OnceFunc(func() { close(working) })
	h.Intercept(func(r agenttest.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.Contains(r.Path, "/configmaps") {
			begun()
			<-spoken
		}
		return send()
	})
	h.Restart()
	<-working
	h.Sync()
	close(spoken)
	h.Await("p", events.PhaseAvailable)
	if now := live(); now.ResourceVersion != version {
		t.Errorf("the object was written again: %v", now)
	}
}

func TestAnEditToASharedObjectIsNoConflict(t *testing.T) {
	config := member(t)
	h, core := agenttest.Start(t, config, "agent"), typedcore.NewForConfigOrDie(config)
	expect := func(value string) {
		t.Helper()
		h.Eventually(func() error {
			live, err := core.ConfigMaps("default").Get(t.Context(), "a", metav1.GetOptions{})
			return errors.Join(err, agenttest.Equal(live.Data["k"], value))
		})
	}
	release := func(id events.PlacementID, value int) {
		t.Helper()
		h.SetAgreed(agenttest.Manifests(t, configMap(value))[0].Ref())
		h.Assign(id, "", configMap(value))
		h.Await(id, events.PhaseAvailable)
		expect(fmt.Sprint("v", value))
	}
	release("owner", 1)
	release("other", 1)
	release("owner", 2)
	release("other", 2)
	release("other", 3)
	release("other", 4)
	for _, report := range h.Reports() {
		for _, reported := range report.Outcomes {
			if reported.Outcome.Phase != events.PhaseAvailable {
				t.Errorf("reported: %+v", reported)
			}
		}
	}

	h.SetDown(true)
	h.Restart()
	h.Await("other", events.PhaseAvailable)
	h.Await("owner", events.PhaseAvailable)
	expect("v4")

	// With no hub to ask, an edit by the owner waits, and so it does until the other has released it.
	h.SetDown(false)
	release("owner", 4)
	h.SetDown(true)
	h.Assign("owner", "", configMap(6))
	h.Await("owner", events.PhaseAvailable, "shared with placement other")
	expect("v4")
	h.SetDown(false)
	h.Assign("owner", "", configMap(2))
	h.Await("owner", events.PhaseAvailable, "shared with placement other")
	expect("v4")

	// An override is a real conflict, and the first placement keeps the object.
	h.SetAgreed(events.ManifestRef{Key: "ConfigMap/default/a"})
	h.Assign("other", "", configMap(5))
	h.Await("other", events.PhaseApplyFailed, "placement owner placed it first")
	h.Await("owner", events.PhaseAvailable)
	expect("v2")
}

func TestAReplacedSecretValueLeavesTheJournal(t *testing.T) {
	config := member(t)
	h := agenttest.Start(t, config, "agent")
	client, err := kube.NewClient(config)
	if err != nil {
		t.Fatal(err)
	}
	// stored reads every part, also those that a newer base has replaced.
	stored := func() (found []string) {
		var text []byte
		_, err := client.List(t.Context(), kube.Scope{Resource: kube.Secrets, Namespace: h.Namespace}, func(item kube.Item) {
			var secret corev1.Secret
			err := json.Unmarshal(item.JSON, &secret)
			reader, zipErr := gzip.NewReader(bytes.NewReader(secret.Data["data"]))
			if err = errors.Join(err, zipErr); err != nil {
				t.Fatal(err)
			}
			part, _ := io.ReadAll(reader) // A short read fails the comparison.
			text = append(text, part...)
		})
		if err != nil {
			t.Fatal(err)
		}
		return slices.DeleteFunc([]string{"first-value", "second-value"}, func(value string) bool { return !bytes.Contains(text, []byte(value)) })
	}
	for _, value := range []string{"first-value", "second-value"} {
		h.Assign("p", "", "{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: a}, stringData: {k: "+value+"}}")
		h.Await("p", events.PhaseAvailable)
		h.Eventually(func() error { return agenttest.Equal(stored(), []string{value}) })
	}
	h.Withdraw("p")
	h.Await("p", events.PhaseRemoved)
	h.Restart()
	h.Eventually(func() error { return agenttest.Equal(stored(), []string{}) })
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
