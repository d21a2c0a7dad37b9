package rotation_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/pennant-fleet/pennant/services/agent/link"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/cli"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/members/join"
)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, try func() error) {
	t.Helper()
	err := try()
	for deadline := time.Now().Add(time.Minute); err != nil && time.Now().Before(deadline); err = try() {
		time.Sleep(50 * time.Millisecond)
	}
	check(t, err)
}

func lacking(text string, wanted ...string) error {
	for _, want := range wanted {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			return fmt.Errorf("no %q in:\n%s", want, text)
		}
	}
	return nil
}

// user is the path of a kubeconfig.
type user string

func newUser(t *testing.T, by user, name string, flags ...string) user {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	by.does(t, "user "+name+" --out "+path+" "+strings.Join(flags, " "))
	return user(path)
}

func (u user) run(t *testing.T, stdin, command string) (string, error) {
	var out strings.Builder
	if code := cli.Main(t.Context(), append(strings.Fields(command), "--kubeconfig", string(u)), strings.NewReader(stdin), &out, &out); code != 0 {
		return out.String(), fmt.Errorf("pennant %s: exit code %d: %s", command, code, out.String())
	}
	return out.String(), nil
}

// does runs a command that must succeed and print the given words.
func (u user) does(t *testing.T, command string, words ...string) string {
	t.Helper()
	out := must(u.run(t, "", command))(t)
	check(t, lacking(out, words...))
	return out
}

// cannot runs a command that must fail with the given words.
func (u user) cannot(t *testing.T, command string, words ...string) {
	t.Helper()
	out, err := u.run(t, "", command)
	if err == nil {
		t.Fatalf("pennant %s succeeded: %s", command, out)
	}
	check(t, lacking(out, words...))
}

func (u user) applies(t *testing.T, manifests string) {
	t.Helper()
	must(u.run(t, manifests, "apply -f -"))(t)
}

func (u user) config(t *testing.T) *rest.Config {
	config := must(clientcmd.BuildConfigFromFlags("", string(u)))(t)
	config.QPS = -1
	return config
}

func (u user) client(t *testing.T) *kubernetes.Clientset {
	return kubernetes.NewForConfigOrDie(u.config(t))
}

// edited returns a copy of the kubeconfig that names a server and trusts CAs.
func (u user) edited(t *testing.T, server string, cas []byte) user {
	kubeconfig, path := must(clientcmd.LoadFromFile(string(u)))(t), filepath.Join(t.TempDir(), "kubeconfig")
	for _, cluster := range kubeconfig.Clusters {
		cluster.Server, cluster.CertificateAuthorityData = server, cas
	}
	check(t, clientcmd.WriteToFile(*kubeconfig, path))
	return user(path)
}

func copyOf(t *testing.T, dir string) string {
	to := t.TempDir()
	check(t, os.CopyFS(to, os.DirFS(dir)))
	return to
}

// member is a simulated cluster whose agent can be stopped.
type member struct {
	*simulated.Member
	join []byte
	stop func()
}

func newMember(t *testing.T, h *hubtest.Hub, name string) *member {
	m := &member{Member: simulated.New(simulated.Options{})}
	m.joinAs(t, h, name)
	return m
}

func (m *member) joinAs(t *testing.T, h *hubtest.Hub, name string) {
	m.join = must(join.Register(t.Context(), user(h.Kubeconfig).config(t), join.Options{Name: name}))(t).Encode()
	m.start(t)
}

func (m *member) start(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := m.Run(ctx, link.Options{Join: m.join, Log: slog.New(slog.DiscardHandler)}); err != nil && ctx.Err() == nil {
			t.Error(err)
		}
	})
	m.stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(m.stop)
}

func shop(password string) string {
	return `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: shop}, stringData: {user: shop, password: ` + password + `}}
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: shop}
spec:
  resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}]
  strategy: {rollingUpdate: {maxUnavailable: 100%}}
`
}
