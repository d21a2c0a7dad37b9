package worker_test

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/pennant-fleet/pennant/schemas/pennant"
	"github.com/pennant-fleet/pennant/services/source/fetch"
	"github.com/pennant-fleet/pennant/services/source/render"
	"github.com/pennant-fleet/pennant/services/source/sourcetest"
	"github.com/pennant-fleet/pennant/services/source/worker"
)

type files = sourcetest.Files

func newWorker(t *testing.T) *worker.Worker {
	w := &worker.Worker{Limits: worker.DefaultLimits}
	t.Cleanup(w.Close)
	return w
}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n"
}

func fromGit(g *sourcetest.Git, ref, path string) worker.Load {
	return worker.Load{Source: &pennant.BundleSource{Git: &pennant.GitSource{URL: g.URL, Ref: ref, Path: path}}, Allowed: fetch.Allowed{g.URL}}
}

func names(t *testing.T, objects []render.Object) string {
	t.Helper()
	var list []string
	for _, object := range objects {
		var head struct{ Metadata struct{ Name string } }
		if err := json.Unmarshal(object.JSON, &head); err != nil {
			t.Fatal(err)
		}
		list = append(list, head.Metadata.Name)
	}
	slices.Sort(list)
	return strings.Join(list, " ")
}

func mustLoad(t *testing.T, w *worker.Worker, load worker.Load) *worker.Loaded {
	t.Helper()
	loaded, err := w.Load(t.Context(), load)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got the error %q, want one with %q and no secret", err, want)
	}
}

func refuses(t *testing.T, w *worker.Worker, load worker.Load, want string) {
	t.Helper()
	_, err := w.Load(t.Context(), load)
	wantError(t, err, want)
}

func probe(t *testing.T, load worker.Load) string {
	t.Helper()
	mark, err := newWorker(t).Probe(t.Context(), load)
	if err != nil {
		t.Fatal(err)
	}
	return mark
}

// bystander is a second server on loopback, which no fetch may reach.
func bystander(t *testing.T) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was requested", r.URL) }))
	t.Cleanup(server.Close)
	return server
}

func TestGitRefs(t *testing.T) {
	g, w := sourcetest.NewGit(t), newWorker(t)
	first := g.Commit("First\n\nWith a body.", files{"app/a.yaml": configMap("a"), "app/README.md": "text", "app/.hidden/x.yaml": "{", "other.yaml": "{"})
	g.Run("tag", "--annotate", "--message", "one", "v1")
	second := g.Commit("Second", files{"app/deep/b.YML": "---\n# none\n---\n" + configMap("b") + "---\n" + configMap("c")})
	before := probe(t, fromGit(g, "main", "app"))
	third := g.Commit("Third", files{"app/a.yaml": ""})
	if probe(t, fromGit(g, "main", "app")) == before {
		t.Error("the probe did not see the new commit")
	}
	for ref, want := range map[string]string{"": third + " b c", "main": third + " b c", "v1": first + " a", "refs/tags/v1": first + " a", second: second + " a b c"} {
		loaded := mustLoad(t, w, fromGit(g, ref, "./app/"))
		if got := loaded.Origin.Revision + " " + names(t, loaded.Objects); got != want || loaded.Origin.Author != sourcetest.Author {
			t.Errorf("%q: got %s by %s, want %s", ref, got, loaded.Origin.Author, want)
		}
	}
	g.Run("config", "uploadpack.allowReachableSHA1InWant", "true")
	if loaded := mustLoad(t, w, fromGit(g, second, "app/deep/b.YML")); loaded.Origin.Message != "Second" || loaded.Objects[1].Origin != "app/deep/b.YML:8" {
		t.Errorf("got %+v, %s", loaded.Origin, loaded.Objects[1].Origin)
	}
	refuses(t, w, fromGit(g, "gone", "app"), `no branch or tag "gone"`)
	refuses(t, w, fromGit(g, "main", "ap"), "ap: file does not exist")
	refuses(t, w, fromGit(g, strings.Repeat("1", 40), "app"), "1111111")
	g.Run("tag", "main")
	refuses(t, w, fromGit(g, "main", "app"), "both a branch and a tag")
}

func TestLinksStayInTheCheckout(t *testing.T) {
	g, w := sourcetest.NewGit(t), newWorker(t)
	outside := sourcetest.NewGit(t)
	outside.Commit("Outside", files{"x.yaml": configMap("outside")})
	g.Commit("Links", files{
		"shared/a.yaml": configMap("a"), "good/a.yaml": sourcetest.Link + "../shared/a.yaml", "folder": sourcetest.Link + "shared",
		"absolute/x.yaml": sourcetest.Link + outside.Dir + "/x.yaml", "climbs/x.yaml": sourcetest.Link + "../../x.yaml",
		"ring/self": sourcetest.Link + ".", "loop/x.yaml": sourcetest.Link + "x.yaml",
	})
	for _, path := range []string{"good", "folder"} {
		if got := names(t, mustLoad(t, w, fromGit(g, "", path)).Objects); got != "a" {
			t.Errorf("%s: got %q", path, got)
		}
	}
	for path, want := range map[string]string{"absolute": "leads out", "climbs": "leads out", "../x": "leads out", "ring": "holds it", "loop": "too many links"} {
		refuses(t, w, fromGit(g, "", path), want)
	}
}

func TestOnlyAllowedAddressesAreDialled(t *testing.T) {
	w, other := newWorker(t), bystander(t)
	for address, allowed := range map[string]string{
		other.URL + "/teams/app":                         other.URL + "/team",
		other.URL + "/team/../app":                       other.URL + "/team",
		other.URL + "/team/%2e%2e/app":                   other.URL + "/team",
		other.URL + "/team/app":                          other.URL[:len(other.URL)-1],
		other.URL + "/team/tls":                          strings.Replace(other.URL, "http", "https", 1),
		"file://" + t.TempDir():                          other.URL,
		t.TempDir():                                      other.URL,
		"http://u:hunter2@" + other.URL[len("http://"):]: other.URL,
	} {
		refuses(t, w, worker.Load{Source: &pennant.BundleSource{Git: &pennant.GitSource{URL: address}}, Allowed: fetch.Allowed{allowed}}, " ")
	}
	redirect := func(http.Handler) http.Handler {
		return http.RedirectHandler(other.URL+"/x/info/refs?signature=hunter2", http.StatusFound)
	}
	forbidden := "may not fetch " + other.URL + "/x/info/refs;"
	refuses(t, w, fromGit(sourcetest.NewGit(t, redirect), "", ""), forbidden)
	charts, registry := sourcetest.NewCharts(t, redirect), sourcetest.NewRegistry(t, redirect)
	refuses(t, w, worker.Load{Source: &pennant.BundleSource{Helm: &pennant.HelmSource{URL: charts.URL, Chart: "a"}}, Allowed: fetch.Allowed{charts.URL}}, forbidden)
	refuses(t, w, worker.Load{Source: &pennant.BundleSource{OCI: &pennant.OCISource{URL: registry.URL + "/a"}}, Allowed: fetch.Allowed{registry.Allow}}, forbidden)
}

func TestCredentialsGoOnlyToTheSource(t *testing.T) {
	g, w := sourcetest.NewGit(t, sourcetest.Password("ci", "hunter2")), newWorker(t)
	g.Commit("First", files{"a.yaml": configMap("a")})
	load := fromGit(g, "", "")
	refuses(t, w, load, "wants credentials")
	load.Credentials = fetch.Credentials{"username": []byte("ci"), "password": []byte("hunter2\n")}
	mustLoad(t, w, load)

	var leaked atomic.Bool
	moved := sourcetest.NewGit(t, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			leaked.CompareAndSwap(false, r.Header.Get("Authorization") != "")
			next.ServeHTTP(w, r)
		})
	})
	moved.Commit("First", files{"a.yaml": configMap("moved")})
	old := sourcetest.NewGit(t, func(http.Handler) http.Handler {
		return http.RedirectHandler(moved.URL+"/info/refs?service=git-upload-pack", http.StatusMovedPermanently)
	})
	load.Source.Git.URL, load.Allowed = old.URL, fetch.Allowed{old.URL, moved.URL}
	if got := names(t, mustLoad(t, w, load).Objects); got != "moved" || leaked.Load() {
		t.Errorf("got %q; the credentials followed the redirect: %t", got, leaked.Load())
	}
}

func TestOCIArtifacts(t *testing.T) {
	r, w := sourcetest.NewRegistry(t, sourcetest.Password("ci", "hunter2")), newWorker(t)
	load := func(ref, path string) worker.Load {
		config := fmt.Sprintf(`{"auths": {%q: {"username": "ci", "password": "hunter2"}}}`, strings.TrimPrefix(r.URL, "oci://"))
		return worker.Load{
			Source:  &pennant.BundleSource{OCI: &pennant.OCISource{URL: r.URL + "/team/app", Ref: ref, Path: path}},
			Allowed: fetch.Allowed{r.Allow + "/team"}, Credentials: fetch.Credentials{".dockerconfigjson": []byte(config)},
		}
	}
	digest := r.Push("team/app", "latest", sourcetest.FluxLayer, "", sourcetest.Archive(t, ".", files{"prod/a.yaml": configMap("a"), "dev/b.yaml": configMap("b")}))
	r.Push("team/app", "file", "application/vnd.oci.image.layer.v1.tar", "c.yaml", []byte(configMap("c")))
	r.Push("team/app", "climbs", sourcetest.FluxLayer, "", sourcetest.Archive(t, "..", files{"a.yaml": configMap("a")}))
	if loaded := mustLoad(t, w, load("", "prod")); names(t, loaded.Objects) != "a" || loaded.Origin != (pennant.Origin{Revision: digest, Ref: "latest", Author: sourcetest.Author}) {
		t.Errorf("got %+v", loaded)
	}
	if got := names(t, mustLoad(t, w, load(digest, "")).Objects) + " " + names(t, mustLoad(t, w, load("file", "")).Objects); got != "a b c" || probe(t, load("latest", "")) != digest {
		t.Errorf("got %q", got)
	}
	refuses(t, w, load("climbs", ""), "leads out")
	refuses(t, w, load("gone", ""), "not found")
	anonymous := load("", "")
	anonymous.Credentials = nil
	refuses(t, w, anonymous, "wants credentials")
	anonymous.Source.OCI.URL = r.URL + "/other/app"
	refuses(t, w, anonymous, "may not fetch")
}

func TestLimitsOnAFetch(t *testing.T) {
	r, w := sourcetest.NewRegistry(t), newWorker(t)
	w.Limits.Limits = fetch.Limits{Download: 1 << 20, Unpacked: 2 << 20, Files: 10}
	many := files{}
	for i := range 20 {
		many[fmt.Sprint(i)] = "x"
	}
	for want, layer := range map[string][]byte{
		"download passes the limit of 1 MiB": make([]byte, 2<<20),
		"source passes the limit of 2 MiB":   sourcetest.Archive(t, ".", files{"big": strings.Repeat("0", 3<<20)}),
		"limit of 10 files":                  sourcetest.Archive(t, ".", many),
	} {
		r.Push("app", "latest", sourcetest.FluxLayer, "", layer)
		refuses(t, w, worker.Load{Source: &pennant.BundleSource{OCI: &pennant.OCISource{URL: r.URL + "/app"}}, Allowed: fetch.Allowed{r.Allow}}, want)
	}
	g := sourcetest.NewGit(t)
	g.Commit("Big", files{"big": strings.Repeat("0", 3<<20)})
	refuses(t, w, fromGit(g, "", ""), "source passes the limit of 2 MiB")
	w.Limits.Download = 100
	refuses(t, w, fromGit(g, "", ""), "download passes the limit")
}

func newKey(t *testing.T) (ssh.Signer, []byte) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		t.Fatal(err)
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		t.Fatal(err)
	}
	return signer, pem.EncodeToMemory(block)
}

// serveSSH answers each session on a connection with git-upload-pack.
func serveSSH(conn net.Conn, config *ssh.ServerConfig, dir string) {
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		_ = (<-requests).Reply(true, nil)
		command := exec.Command("git", "upload-pack", dir)
		command.Stdin, command.Stdout = channel, channel
		_ = command.Run()
		_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
		_ = channel.Close()
	}
}

func TestGitOverSSH(t *testing.T) {
	g, w := sourcetest.NewGit(t), newWorker(t)
	g.Commit("First", files{"a.yaml": configMap("a")})
	host, _ := newKey(t)
	user, identity := newKey(t)
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !slices.Equal(key.Marshal(), user.PublicKey().Marshal()) {
			return nil, ssh.ErrNoAuth
		}
		return nil, nil
	}}
	config.AddHostKey(host)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serveSSH(conn, config, g.Dir)
		}
	}()
	load := worker.Load{
		Source:  &pennant.BundleSource{Git: &pennant.GitSource{URL: fmt.Sprintf("ssh://git@%s/team/platform.git", listener.Addr())}},
		Allowed: fetch.Allowed{fmt.Sprintf("ssh://%s/team", listener.Addr())},
	}
	refuses(t, w, load, "identity and known_hosts")
	load.Credentials = fetch.Credentials{"identity": identity, "known_hosts": append([]byte("host "), ssh.MarshalAuthorizedKey(user.PublicKey())...)}
	refuses(t, w, load, "not in the Secret's known_hosts")
	load.Credentials["known_hosts"] = append([]byte("host "), ssh.MarshalAuthorizedKey(host.PublicKey())...)
	if loaded := mustLoad(t, w, load); names(t, loaded.Objects) != "a" || probe(t, load) != loaded.Origin.Revision {
		t.Errorf("got %+v", loaded)
	}
}
