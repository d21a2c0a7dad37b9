// Package manual runs the shell blocks of the README and of the first page of
// the manual, with real clusters.
package manual

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// freePorts keeps a page's hub off the default ports, which may be in use.
const freePorts = `pennant() {
	if [ "$1" = hub ]; then set -- "$@" --listen 127.0.0.1:0 --bus-listen 127.0.0.1:0; fi
	command pennant "$@"
}
`

func TestGettingStarted(t *testing.T) {
	r := newReader(t, "east", "west")
	images := func(east, west string) {
		t.Helper()
		for name, want := range map[string]string{"east": east, "west": west} {
			got := rig.Must(r.clusters[name].Kubectl(t.Context(), "get", "deployments", "-n", "shop", "-o", "jsonpath={..image}"))(t)
			if got != want {
				t.Fatalf("%s runs %q, want %q", name, got, want)
			}
		}
	}
	const good, bad = "nginx:1.27", "nginx:no-such-tag"
	steps := []struct{ prints, east, west string }{
		{"No clusters", "", ""},
		{"west condition met", "", ""},
		{"hello from west", "", ""},
		{"waits for approval", good, ""},
		{"shop: Complete", good, good},
		{"Deployment.apps/shop/web|Progressing", bad, good},
		{"rolled back", good, good},
		{"admin", good, good},
		{"shop: removed", "", ""},
	}
	blocks := r.blocks("docs/getting-started.md")
	if len(blocks) != len(steps) {
		t.Fatalf("the page has %d shell blocks, and this test knows %d", len(blocks), len(steps))
	}
	for i, step := range steps {
		r.run(blocks[i], step.prints)
		images(step.east, step.west)
	}
}

func TestREADME(t *testing.T) {
	r := newReader(t, "east")
	for _, block := range r.blocks("README.md") {
		if strings.HasPrefix(block, "make ") {
			// These are the build and the other tests, so it is enough that they exist.
			r.run("make() { command make -n -C \"$CHECKOUT\" \"$@\"; }\n"+block, "go ")
		} else {
			r.run(block, "hello")
		}
	}
	rig.Eventually(t, func() error {
		_, err := r.clusters["east"].Kubectl(t.Context(), "get", "configmap", "greeting", "-n", "hello")
		return err
	})
}

// A reader has a folder with the manual and the kubeconfigs of some clusters.
type reader struct {
	t         *testing.T
	root, dir string
	clusters  map[string]*rig.Cluster
	path      []string
}

func newReader(t *testing.T, clusters ...string) *reader {
	servers := rig.ForTest(t)
	r := &reader{t: t, root: rig.Must(rig.Root())(t), dir: t.TempDir(), clusters: map[string]*rig.Cluster{}}
	rig.Check(t, os.Symlink(filepath.Join(r.root, "docs"), filepath.Join(r.dir, "docs")))
	for _, name := range clusters {
		c := rig.Must(servers.Cluster(t.Context(), name, rig.ClusterOptions{Controllers: "namespace,garbagecollector"}))(t)
		rig.Check(t, os.Symlink(c.Kubeconfig, filepath.Join(r.dir, name+".kubeconfig")))
		r.clusters[name] = c
		go wait.UntilWithContext(t.Context(), func(ctx context.Context) { startDeployments(ctx, c) }, 250*time.Millisecond)
	}
	for _, program := range []string{
		rig.Must(rig.Binary("pennant"))(t), rig.Must(rig.Binary("pennant-agent"))(t),
		rig.Must(rig.Tool("kubectl"))(t), rig.Must(rig.Tool("helm"))(t),
	} {
		r.path = append(r.path, filepath.Dir(program))
	}
	return r
}

// startDeployments stands in for a kubelet that can pull all images but one.
func startDeployments(ctx context.Context, c *rig.Cluster) {
	list, err := c.Client.AppsV1().Deployments("").List(ctx, metav1.ListOptions{})
	if err != nil {
		return
	}
	for _, d := range list.Items {
		if d.Status.ObservedGeneration == d.Generation || strings.HasSuffix(d.Spec.Template.Spec.Containers[0].Image, ":no-such-tag") {
			continue
		}
		d.Status = appsv1.DeploymentStatus{
			ObservedGeneration: d.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1,
			Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentAvailable, Status: "True"},
				{Type: appsv1.DeploymentProgressing, Status: "True", Reason: "NewReplicaSetAvailable"},
			},
		}
		_, _ = c.Client.AppsV1().Deployments(d.Namespace).UpdateStatus(ctx, &d, metav1.UpdateOptions{}) // The next round tries again.
	}
}

func (r *reader) blocks(page string) (blocks []string) {
	text := rig.Must(os.ReadFile(filepath.Join(r.root, page)))(r.t)
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllSubmatch(text, -1) {
		blocks = append(blocks, string(match[1]))
	}
	return blocks
}

// run pastes a block into a shell. Every command must succeed, and the output
// must match. Exports and background jobs last until the test ends.
func (r *reader) run(block, pattern string) {
	t := r.t
	t.Helper()
	// A pipe would stay open for as long as the background jobs run.
	output := rig.Must(os.CreateTemp(r.dir, "output"))(t)
	defer func() { rig.Check(t, output.Close()) }()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "sh", "-ec", freePorts+"if [ -f exports ]; then . ./exports; fi\n"+block+"export -p >exports")
	shell.Dir, shell.Stdout, shell.Stderr = r.dir, output, output
	shell.Env = []string{"HOME=" + r.dir, "CHECKOUT=" + r.root, "PATH=" + strings.Join(append(r.path, os.Getenv("PATH")), ":")}
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	rig.Check(t, shell.Start())
	if strings.Contains(block, "&\n") {
		t.Cleanup(func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) }) // It fails only if all have ended.
	}
	err := shell.Wait()
	printed := rig.Must(os.ReadFile(output.Name()))(t)
	t.Logf("\n%s\n%s", block, printed)
	if err != nil || !regexp.MustCompile(pattern).Match(printed) {
		t.Fatalf("want success and %q from the block above, got %v", pattern, err)
	}
}
