package logtest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/net/rpc"
)

const docs = "../../../docs"

var pages = []string{"publish.md", "subscribe.md", "replay.md", "versions.md"}

// blocks returns a page's fenced blocks of one language.
func blocks(t *testing.T, page, language string) (found []string) {
	text := must(os.ReadFile(filepath.Join(docs, page)))(t)
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllSubmatch(text, -1) {
		found = append(found, string(match[1]))
	}
	return found
}

// reader stands where the manual's reader does: in a checkout, with a hub and one member.
type reader struct {
	t   *testing.T
	hub *hubtest.Hub
	dir string
}

func newReader(t *testing.T) reader {
	r := reader{t, hubtest.Start(t), t.TempDir()}
	must(0, startMember(t.Context(), r.hub, "east", "", simulated.Options{}))(t)
	must(0, os.Symlink(must(filepath.Abs(docs))(t), filepath.Join(r.dir, "docs")))(t)
	return r
}

// expect runs a command, which must succeed and print a match.
func (r reader) expect(pattern string, stdin []byte, command ...string) {
	r.t.Helper()
	cmd := exec.CommandContext(patient(r.t), command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin = r.dir, append(os.Environ(), "KUBECONFIG="+r.hub.Kubeconfig), bytes.NewReader(stdin)
	if out, err := cmd.CombinedOutput(); err != nil || !regexp.MustCompile(pattern).Match(out) {
		r.t.Fatalf("%s: %v, and no %q in:\n%s", command, err, pattern, out)
	}
}

func TestThePagesCommands(t *testing.T) {
	t.Parallel()
	for i, last := range []string{"hello: removed", "hello: revision 0", "nothing would move", "nothing would move"} {
		t.Run(pages[i], func(t *testing.T) {
			newReader(t).expect(last, nil, "sh", "-ec", strings.Join(blocks(t, pages[i], "sh"), ""))
		})
	}
}

func TestThePagesCode(t *testing.T) {
	t.Parallel()
	words := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	program := words(string(must(os.ReadFile(docs + "/examples/client/main.go"))(t)))
	for _, page := range pages {
		for _, code := range blocks(t, page, "go") {
			if !strings.Contains(program, words(code)) {
				t.Errorf("%s shows code that the example program lacks:\n%s", page, code)
			}
		}
	}

	r := newReader(t)
	if out, err := exec.Command("go", "build", "-o", r.dir+"/", docs+"/examples/client", docs+"/examples/natsclient").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	r.expect("ConfigMap/default/greeting created at", nil, "./client", "publish")
	r.expect("Available", nil, "pennant", "apply", "--wait", "-f", "docs/examples/first-placement.yaml")
	r.expect("east runs revision 0 of hello", nil, "./client", "subscribe", "east")
	r.expect(`(?s)admin applied ConfigMap/default/greeting.*hello went to \[east\]`, nil, "./client", "replay")

	credential := must(must(rpc.NewClient(r.hub.Config))(t).REST.Get().AbsPath(events.CredentialPath).DoRaw(t.Context()))(t)
	r.expect(`"action":"created"`, credential, "./natsclient", "-id", "1")
	r.expect(`"duplicate":true`, credential, "./natsclient", "-id", "1", "-binary")
	r.expect(`"action":"unchanged"`, credential, "./natsclient", "-id", "2", "-binary")
}
