// Package debugtest reads pods, events and logs through a real hub and real agents.
// The members are stand-ins, on which a test writes the pods and serves their logs.
package debugtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pennant-fleet/pennant/services/agent/daemon"
	"github.com/pennant-fleet/pennant/services/api/kubeapi"
	"github.com/pennant-fleet/pennant/services/cli"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
)

const shop = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: web}]}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: shop}
spec:
  resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}]
  strategy: {rollingUpdate: {maxUnavailable: 100%}}
`

// user runs commands with one kubeconfig.
type user struct {
	t          testing.TB
	kubeconfig string
}

// fleet is a hub, as its administrator uses it.
type fleet struct {
	user
	hub *hubtest.Hub
}

func fleetOf(t testing.TB, hub *hubtest.Hub) fleet { return fleet{user{t, hub.Kubeconfig}, hub} }

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func eventually(t testing.TB, check func() error) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	}) != nil {
		t.Fatal(last)
	}
}

func lacking(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is not in:\n%s", part, text)
		}
	}
	return nil
}

func has(t testing.TB, text string, parts ...string) {
	t.Helper()
	if err := lacking(text, parts...); err != nil {
		t.Error(err)
	}
}

func (u user) main(ctx context.Context, input string, out io.Writer, line string) int {
	return cli.Main(ctx, append([]string{"--kubeconfig", u.kubeconfig}, strings.Fields(line)...), strings.NewReader(input), out, out)
}

// exits returns all that a command prints.
func (u user) exits(code int, line string) string {
	u.t.Helper()
	var out strings.Builder
	if got := u.main(u.t.Context(), "", &out, line); got != code {
		u.t.Fatalf("pennant %s exits with %d, want %d:\n%s", line, got, code, &out)
	}
	return out.String()
}

func (u user) run(line string) string {
	u.t.Helper()
	return u.exits(0, line)
}

func (u user) apply(manifests string, flags ...string) {
	u.t.Helper()
	var out strings.Builder
	if u.main(u.t.Context(), manifests, &out, "apply -f - "+strings.Join(flags, " ")) != 0 {
		u.t.Fatal(&out)
	}
}

// output is what a command that is still running has printed.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// start runs a command until the test ends.
func (u user) start(line string) *output {
	out := new(output)
	var running sync.WaitGroup
	running.Go(func() { u.main(u.t.Context(), "", out, line) })
	u.t.Cleanup(running.Wait)
	return out
}

// on returns a client of a member, made from what `pennant kubeconfig` writes.
func (u user) on(cluster string) *kubernetes.Clientset {
	u.t.Helper()
	config := must(clientcmd.RESTConfigFromKubeConfig([]byte(u.run("kubeconfig --out - " + cluster))))(u.t)
	config.QPS = -1
	return must(kubernetes.NewForConfig(config))(u.t)
}

func (f fleet) newUser(name string) user {
	u := user{f.t, filepath.Join(f.t.TempDir(), "kubeconfig")}
	f.run("user " + name + " --out " + u.kubeconfig)
	return u
}

// member is a stand-in cluster with a real agent.
type member struct {
	t testing.TB
	*kubernetes.Clientset
	stopAgent func()
	// logs holds an http.HandlerFunc for each pod's name.
	logs sync.Map
}

// join takes further flags for `pennant join`.
func (f fleet) join(name string, options daemon.Options, flags ...string) *member {
	t, m := f.t, &member{t: f.t}
	file := filepath.Join(t.TempDir(), "join")
	f.run("join " + name + " --label name=" + name + " --out " + file + " " + strings.Join(flags, " "))
	server := must(kubeapi.StartMember(context.WithoutCancel(t.Context()), kubeapi.MemberOptions{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if log, known := m.logs.Load(path.Base(path.Dir(r.URL.Path))); known && path.Base(r.URL.Path) == "log" {
				log.(http.HandlerFunc)(w, r)
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}}))(t)
	m.Clientset = must(kubernetes.NewForConfig(server.Config))(t)
	options.Join, options.Config, options.Log = must(os.ReadFile(file))(t), server.Config, slog.New(slog.DiscardHandler)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- daemon.Run(ctx, options) }()
	m.stopAgent = sync.OnceFunc(func() {
		stop()
		if err := errors.Join(<-done, server.Stop()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(m.stopAgent)
	eventually(t, func() (err error) {
		f.hub.Runner.Read(func(s *state.State) {
			if !s.Clusters[name].Reachable() {
				err = errors.New(name + " has not joined")
			}
		})
		return err
	})
	return m
}

// awaitShop waits for the placed Deployment, and gives it a ReplicaSet named web-1.
func (m *member) awaitShop() {
	eventually(m.t, func() error {
		_, err := m.AppsV1().Deployments("shop").Get(m.t.Context(), "web", metav1.GetOptions{})
		return err
	})
	m.create("/apis/apps/v1/namespaces/shop/replicasets",
		`{"metadata": {"name": "web-1", "ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1"}]}}`)
}

func (m *member) create(collection, object string) {
	m.t.Helper()
	must(m.RESTClient().Post().AbsPath(collection).SetHeader("Content-Type", "application/json").Body([]byte(object)).DoRaw(m.t.Context()))(m.t)
}

// pod adds a pod of a ReplicaSet, whose container has crashed so many times, and is running if that is never.
func (m *member) pod(name, replicaSet string, crashes int32) *corev1.Pod {
	pod := must(m.CoreV1().Pods("shop").Create(m.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: replicaSet, UID: "2"}}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "web"}}},
	}, metav1.CreateOptions{}))(m.t)
	return m.crash(pod, crashes)
}

func (m *member) crash(pod *corev1.Pod, crashes int32) *corev1.Pod {
	container, ready := corev1.ContainerStatus{Name: "app", RestartCount: crashes}, corev1.ConditionFalse
	if crashes == 0 {
		container.Ready, container.State.Running, ready = true, &corev1.ContainerStateRunning{}, corev1.ConditionTrue
	} else {
		container.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
		container.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 3}
	}
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}},
		ContainerStatuses: []corev1.ContainerStatus{container},
	}
	return must(m.CoreV1().Pods("shop").UpdateStatus(m.t.Context(), pod, metav1.UpdateOptions{}))(m.t)
}

func (m *member) warn(about corev1.ObjectReference, reason, message string) {
	must(m.CoreV1().Events("shop").Create(m.t.Context(), &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "event-"}, InvolvedObject: about, Type: corev1.EventTypeWarning, Reason: reason, Message: message,
	}, metav1.CreateOptions{}))(m.t)
}

// log has a pod's log hold some lines, a second apart. One that stays open is that of a running container.
func (m *member) log(pod string, staysOpen bool, lines ...string) {
	m.logs.Store(pod, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mark := ""
		if r.URL.Query().Get("previous") == "true" {
			mark = "earlier "
		}
		for i, line := range lines {
			_, _ = fmt.Fprintf(w, "2026-01-01T00:00:%02dZ %s%s\n", i, mark, line) // The reader may have gone.
		}
		if staysOpen && r.URL.Query().Get("follow") == "true" {
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}
	}))
}

func (m *member) endlessLog(pod string) {
	m.logs.Store(pod, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for lines := bytes.Repeat([]byte("more\n"), 1000); ; {
			if _, err := w.Write(lines); err != nil {
				return
			}
		}
	}))
}
