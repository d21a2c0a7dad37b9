package daemon_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pennant-fleet/pennant/internal/porttest"
	"github.com/pennant-fleet/pennant/services/agent/daemon"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/cli"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func runAgent(ctx context.Context, args ...string) error {
	cmd := daemon.Command()
	cmd.SetArgs(args)
	return cmd.ExecuteContext(ctx)
}

// startAgent returns once the agent is ready, with the function that stops it.
func startAgent(t *testing.T, args ...string) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	address, ended := porttest.One(t), make(chan error, 1)
	go func() { ended <- runAgent(ctx, append(args, "--health-listen", address)...) }()
	eventually(t, "the agent is ready", func() bool {
		if len(ended) > 0 {
			t.Fatalf("the agent ended: %v", <-ended)
		}
		response, err := http.Get("http://" + address + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
	return func() { cancel(); must(t, <-ended) }
}

func startMember(t *testing.T) (kubeconfig string) {
	member, err := kubeapi.StartMember(t.Context(), kubeapi.MemberOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, member.Stop()) })
	kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	must(t, member.WriteKubeconfig(kubeconfig))
	return kubeconfig
}

func join(t *testing.T, hub *hubtest.Hub) (file string) {
	file = filepath.Join(t.TempDir(), "east.join")
	var out bytes.Buffer
	if cli.Main(t.Context(), []string{"join", "east", "--out", file, "--kubeconfig", hub.Kubeconfig}, nil, &out, &out) != 0 {
		t.Fatal(out.String())
	}
	return file
}

func TestJoinAndRestart(t *testing.T) {
	hub, east, west := hubtest.Start(t), startMember(t), startMember(t)
	file, damaged := join(t, hub), filepath.Join(t.TempDir(), "damaged.join")
	stop := startAgent(t, "--join", file, "--kubeconfig", east)
	eventually(t, "east has joined", func() (joined bool) {
		hub.Runner.Read(func(s *state.State) { joined = s.Clusters["east"].Reachable() })
		return joined
	})
	stop()

	must(t, os.WriteFile(damaged, []byte("{"), 0o600))
	for want, args := range map[string][]string{
		"used by another agent": {"--join", file},
		"not a join file":       {"--join", damaged},
		"no such file":          {"--join", file + ".missing"},
		"has not joined":        {},
	} {
		if err := runAgent(t.Context(), append(args, "--kubeconfig", west)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}

	hub.Stop()
	must(t, os.Remove(file))
	startAgent(t, "--join", file, "--kubeconfig", east)()
}

func TestAnAgentIsNotReadyBeforeItHasJoined(t *testing.T) {
	hub := hubtest.Start(t)
	file, address := join(t, hub), porttest.One(t)
	hub.Stop()
	ctx, cancel := context.WithCancel(t.Context())
	ended, east := make(chan error, 1), startMember(t)
	go func() { ended <- runAgent(ctx, "--join", file, "--kubeconfig", east, "--health-listen", address) }()
	eventually(t, "the agent says that it has not joined", func() bool {
		response, err := http.Get("http://" + address + "/readyz")
		if err != nil {
			return false
		}
		body, err := io.ReadAll(response.Body)
		must(t, errors.Join(err, response.Body.Close()))
		if response.StatusCode == http.StatusOK {
			t.Fatal("the agent is ready")
		}
		return strings.Contains(string(body), "has not joined")
	})
	cancel()
	must(t, <-ended)
}

func TestNamespacesAreReportedOnRequest(t *testing.T) {
	hub, east := hubtest.Start(t), startMember(t)
	config, err := clientcmd.BuildConfigFromFlags("", east)
	must(t, err)
	namespaces := kubernetes.NewForConfigOrDie(config).CoreV1().Namespaces()
	shows := func(what string, present bool) {
		eventually(t, fmt.Sprintf("the status has %s: %v", what, present), func() bool {
			body, err := kubernetes.NewForConfigOrDie(hub.Config).RESTClient().Get().
				AbsPath("/apis/cluster.kubernetes-fleet.io/v1beta1/memberclusters/east").DoRaw(t.Context())
			must(t, err)
			return strings.Contains(string(body), what) == present
		})
	}
	stop := startAgent(t, "--join", join(t, hub), "--kubeconfig", east, "--report-namespaces")
	shows("NamespaceCollectionSucceeded", true)
	_, err = namespaces.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}, metav1.CreateOptions{})
	must(t, err)
	shows(`"shop":""`, true)
	must(t, namespaces.Delete(t.Context(), "shop", metav1.DeleteOptions{}))
	shows(`"shop"`, false)
	stop()

	defer startAgent(t, "--kubeconfig", east)()
	shows("NamespaceCollectionSucceeded", false)
}
