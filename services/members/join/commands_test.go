package join_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/schemas/cluster"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/cli"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/internal/net/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell runs pennant with one kubeconfig.
type shell struct {
	t          *testing.T
	kubeconfig string
}

func (s shell) run(input string, args ...string) (output string, ok bool) {
	var out bytes.Buffer
	code := cli.Main(s.t.Context(), append(args, "--kubeconfig", s.kubeconfig), strings.NewReader(input), &out, &out)
	return out.String(), code == 0
}

func (s shell) expect(succeeds bool, want string, args ...string) {
	s.t.Helper()
	if output, ok := s.run("", args...); ok != succeeds || !strings.Contains(output, want) {
		s.t.Errorf("pennant %s: want success %t and %q, got:\n%s", strings.Join(args, " "), succeeds, want, output)
	}
}

func (s shell) apply(documents string, args ...string) {
	s.t.Helper()
	if output, ok := s.run(documents, append([]string{"apply", "-f", "-"}, args...)...); !ok {
		s.t.Fatal(output)
	}
}

func TestJoin(t *testing.T) {
	h := hubtest.Start(t)
	admin, path := shell{t, h.Kubeconfig}, filepath.Join(t.TempDir(), "it's, east")
	admin.expect(true, `it'\''s\, east'`, "join", "east", "--label", "env=prod", "--label", "tier=1", "--out", path)
	admin.expect(true, "helm upgrade --install", "join", "east", "--label", "tier=2", "--bus-url", "wss://localhost:443", "--out", path)
	data, err := os.ReadFile(path)
	must(t, err)
	file, err := wire.ParseJoinFile(data)
	must(t, err)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 || file.URLs[0] != "wss://localhost:443" {
		t.Errorf("got %v with %v, %v", file.URLs, info.Mode(), err)
	}
	if output, _ := admin.run("", "log", "-o", "json"); strings.Contains(output, file.Token) || !strings.Contains(output, string(wire.TokenSum(file.Token))) {
		t.Error("the log should hold the token's sum, and not the token")
	}

	for want, args := range map[string][]string{
		"cannot name a cluster": {"West!", "--out", path},
		"not KEY=VALUE":         {"west", "--label", "env", "--out", path},
		"metadata.labels":       {"west", "--label", "env=no way", "--out", path},
		"at most 168h":          {"west", "--ttl", "200h", "--out", path},
		"is not tls://":         {"west", "--bus-url", "localhost", "--out", path},
		"no such file":          {"west", "--out", filepath.Join(path+"x", "y")},
		`"out" not set`:         {"west"},
	} {
		admin.expect(false, want, append([]string{"join"}, args...)...)
	}
	h.Runner.Read(func(s *state.State) {
		want := map[string]string{"env": "prod", "tier": "2", cluster.NameLabel: "east"}
		if len(s.Clusters) != 1 || !maps.Equal(s.Clusters["east"].Labels, want) {
			t.Errorf("got the clusters %v, east with %v", s.ClusterNames(), s.Clusters["east"].Labels)
		}
	})
}

func TestUser(t *testing.T) {
	h, dir := hubtest.Start(t), t.TempDir()
	admin, dev, offline := shell{t, h.Kubeconfig}, shell{t, filepath.Join(dir, "dev")}, shell{t, filepath.Join(dir, "offline")}
	unused := filepath.Join(dir, "unused")
	admin.expect(true, "valid until", "user", "dev", "--group", "joiners", "--out", dev.kubeconfig)
	admin.expect(true, "registered", "join", "east", "--out", unused)
	admin.expect(false, "at most", "user", "dev", "--ttl", "9000h", "--out", unused)
	admin.expect(false, "must be positive", "user", "dev", "--ttl", "0s", "--out", unused)

	admin.apply(`apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: joiners, labels: {pennant.dev/hub-policy: "true"}}
rules:
- {apiGroups: [cluster.kubernetes-fleet.io], resources: [memberclusters], verbs: [get]}
- {apiGroups: [cluster.kubernetes-fleet.io], resources: [memberclusters/token], resourceNames: [west], verbs: [create]}
- {apiGroups: [""], resources: [users], resourceNames: [robot], verbs: [impersonate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: joiners, labels: {pennant.dev/hub-policy: "true"}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: joiners}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: joiners}]
`)
	dev.expect(false, "forbidden", "join", "west", "--out", unused)
	admin.expect(true, "registered", "join", "west", "--out", unused)
	dev.expect(true, "registered", "join", "west", "--out", unused)
	dev.expect(false, "forbidden", "join", "east", "--out", unused)
	dev.expect(true, "valid until", "user", "robot", "--out", filepath.Join(dir, "robot"))
	dev.expect(false, "forbidden", "user", "admin", "--out", unused)
	dev.expect(false, "forbidden", "user", "robot", "--group", "system:masters", "--out", unused)

	offline.expect(true, "valid until", "user", "rescue", "--group", "system:masters",
		"--keys", filepath.Join(h.Options.Data, hub.KeysFolder), "--server", h.Config.Host, "--out", offline.kubeconfig)
	offline.expect(true, "registered", "join", "north", "--out", unused)
}

const shop = `{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {release: RELEASE}}}
---
apiVersion: placement.kubernetes-fleet.io/v1beta1
kind: ClusterResourcePlacement
metadata: {name: shop}
spec: {resourceSelectors: [{group: "", version: v1, kind: Namespace, name: shop}]}
`

func TestResume(t *testing.T) {
	h := hubtest.Start(t)
	admin := shell{t, h.Kubeconfig}
	eventually := func(what string, done func() bool) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("gave up waiting until %s", what)
			}
		}
	}
	east, err := simulated.Start(t.Context(), h.Config, "east", nil)
	must(t, err)
	admin.apply(strings.Replace(shop, "RELEASE", "old", 1), "--wait")
	eventually("east has the placement", func() bool { return len(east.Assigned()) == 1 })
	old := east.Assigned()["shop"]
	admin.expect(true, "nothing to resume", "resume", "east")

	h.Stop()
	backup := t.TempDir()
	must(t, os.CopyFS(backup, os.DirFS(h.Options.Data)))
	h = hubtest.StartWith(t, h.Options)
	admin.apply(strings.Replace(shop, "RELEASE", "new", 1))
	eventually("east has the edit", func() bool { return east.Assigned()["shop"] != old })
	h.Stop()
	h.Options.Data = backup
	hubtest.StartWith(t, h.Options)

	eventually("east is held", func() bool {
		output, _ := admin.run("", "resume", "--all", "--dry-run")
		return strings.Contains(output, "east held\n  shop: the cluster has other content")
	})
	admin.expect(true, "held", "status")
	admin.expect(false, "give --all", "resume")
	admin.expect(false, `did you mean "east"`, "resume", "eest")
	if east.Assigned()["shop"] == old {
		t.Error("a held cluster was rolled back")
	}
	admin.expect(true, "east resumed", "resume", "east")
	eventually("east has the hub's version", func() bool { return east.Assigned()["shop"] == old })
}
