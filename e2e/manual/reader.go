// Package manual runs the shell blocks of the README and of the first page of
// the manual, with real clusters.
package manual

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// freePorts keeps a page's hub off the default ports, which may be in use.
const freePorts = `pennant() {
	if [ "$1" = hub ]; then set -- "$@" --listen 127.0.0.1:0 --bus-listen 127.0.0.1:0; fi
	command pennant "$@"
}
`

// A Reader has a folder with the manual, the charts and the kubeconfigs of some clusters.
type Reader struct {
	// Dir is the folder in which the reader's shell runs.
	Dir string
	// Via is the start of the shell's command line, if it is to run somewhere else than on this machine.
	Via []string
	// Adapt puts the reader's own names in place of a block's.
	Adapt *strings.Replacer

	t        *testing.T
	root     string
	clusters map[string]*rig.Cluster
	path     []string
}

// NewReader returns a reader who has each cluster's kubeconfig as NAME.kubeconfig.
func NewReader(t *testing.T, clusters ...*rig.Cluster) *Reader {
	r := &Reader{Dir: t.TempDir(), Adapt: strings.NewReplacer(), t: t, root: rig.Must(rig.Root())(t), clusters: map[string]*rig.Cluster{}}
	for _, folder := range []string{"docs", "deploy"} {
		rig.Check(t, os.Symlink(filepath.Join(r.root, folder), filepath.Join(r.Dir, folder)))
	}
	for _, c := range clusters {
		rig.Check(t, os.Symlink(c.Kubeconfig, filepath.Join(r.Dir, c.Name+".kubeconfig")))
		r.clusters[c.Name] = c
	}
	for _, program := range []string{
		rig.Must(rig.Binary("pennant"))(t), rig.Must(rig.Binary("pennant-agent"))(t),
		rig.Must(rig.Tool("kubectl"))(t), rig.Must(rig.Tool("helm"))(t),
	} {
		r.path = append(r.path, filepath.Dir(program))
	}
	return r
}

// Blocks returns the shell blocks under a heading of a page, or all of them for the heading "".
func (r *Reader) Blocks(page, heading string) (blocks []string) {
	text := string(rig.Must(os.ReadFile(filepath.Join(r.root, page)))(r.t))
	if heading != "" {
		_, text, _ = strings.Cut(text, "\n## "+heading+"\n")
		text, _, _ = strings.Cut(text, "\n## ")
	}
	for _, match := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(text, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// Follow runs the one block under a heading.
func (r *Reader) Follow(page, heading, pattern string) {
	r.t.Helper()
	blocks := r.Blocks(page, heading)
	if len(blocks) != 1 {
		r.t.Fatalf("%s has %d shell blocks under %q, and this test knows one", page, len(blocks), heading)
	}
	r.Run(blocks[0], pattern)
}

// Run pastes a block into a shell, and returns its output. Every command must
// succeed, and the output must match. Exports and background jobs last until the test ends.
func (r *Reader) Run(block, pattern string) string {
	t := r.t
	t.Helper()
	block = r.Adapt.Replace(block)
	// A pipe would stay open for as long as the background jobs run.
	output := rig.Must(os.CreateTemp(r.Dir, "output"))(t)
	defer func() { rig.Check(t, output.Close()) }()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	script := freePorts + "cd \"$HOME\"\nif [ -f exports ]; then . ./exports; fi\n" + block + "\nexport -p >exports"
	command := slices.Concat(r.Via, []string{"sh", "-ec", script})
	shell := exec.CommandContext(ctx, command[0], command[1:]...)
	shell.Stdout, shell.Stderr = output, output
	shell.Env = []string{"HOME=" + r.Dir, "CHECKOUT=" + r.root, "PATH=" + strings.Join(append(r.path, os.Getenv("PATH")), ":")}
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
	return string(printed)
}
