// Package sourcetest serves sources on loopback for tests: Git's own server, an
// OCI registry and a Helm repository.
package sourcetest

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Files maps paths to contents. A content that starts with Link makes a symbolic link.
type Files map[string]string

// Link starts the content of a symbolic link, and its target follows.
const Link = "link to "

// Author is who makes every commit.
const Author = "Platform Team <platform@example.com>"

// Git is a repository behind git-http-backend.
type Git struct {
	// URL is the repository's, and Dir its work tree.
	URL, Dir string
	// Server can be closed to make the repository unreachable.
	Server *httptest.Server

	t testing.TB
}

// NewGit serves an empty repository whose default branch is main. Each wrapper sees the requests first.
func NewGit(t testing.TB, wrappers ...func(http.Handler) http.Handler) *Git {
	t.Helper()
	program, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	root := t.TempDir()
	g := &Git{Dir: filepath.Join(root, "team", "platform"), t: t}
	must(t, os.MkdirAll(g.Dir, 0o755))
	g.Run("init", "--initial-branch=main")
	g.Server = serve(t, &cgi.Handler{
		Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	}, wrappers)
	g.URL = g.Server.URL + "/team/platform"
	return g
}

// Run runs git in the work tree and returns its output.
func (g *Git) Run(args ...string) string {
	g.t.Helper()
	command := exec.Command("git", append([]string{"-c", "user.name=Platform Team", "-c", "user.email=platform@example.com"}, args...)...)
	command.Dir, command.Env = g.Dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	out, err := command.CombinedOutput()
	if err != nil {
		g.t.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return strings.TrimSpace(string(out))
}

// Commit writes files, removes those whose content is empty, and returns the commit's hash.
func (g *Git) Commit(message string, files Files) string {
	g.t.Helper()
	for name, content := range files {
		name = filepath.Join(g.Dir, name)
		must(g.t, os.RemoveAll(name))
		must(g.t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, isLink := strings.CutPrefix(content, Link); isLink {
			must(g.t, os.Symlink(target, name))
		} else if content != "" {
			must(g.t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
	g.Run("add", "--all")
	g.Run("commit", "--allow-empty", "--message", message)
	return g.Run("rev-parse", "HEAD")
}

// Password makes a server demand basic authentication.
func Password(user, password string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if u, p, _ := r.BasicAuth(); u != user || p != password {
				w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			next.ServeHTTP(w, r)
		})
	}
}

func serve(t testing.TB, handler http.Handler, wrappers []func(http.Handler) http.Handler) *httptest.Server {
	for _, wrap := range wrappers {
		handler = wrap(handler)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
