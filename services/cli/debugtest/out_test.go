package debugtest

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/pennant-fleet/pennant/services/agent/daemon"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
)

const clusterAdmin = `apiVersion: v1
kind: Config
clusters: [{name: east, cluster: {server: "https://east.example.com"}}]
users: [{name: alice, user: {token: the-only-copy}}]
`

func TestNoCommandWritesOverAnotherKubeconfig(t *testing.T) {
	t.Parallel()
	f := fleetOf(t, hubtest.Start(t))
	f.join("east", daemon.Options{})
	cluster := filepath.Join(t.TempDir(), "east.kubeconfig")
	if err := os.WriteFile(cluster, []byte(clusterAdmin), 0o600); err != nil {
		t.Fatal(err)
	}
	others := []string{cluster, f.kubeconfig, f.newUser("bob").kubeconfig}

	for _, command := range []string{"kubeconfig east", "user alice", "join west", "backup"} {
		for _, path := range others {
			before := must(os.ReadFile(path))(t)
			has(t, f.exits(1, command+" --out "+path), "whose credentials would be lost")
			if !bytes.Equal(before, must(os.ReadFile(path))(t)) {
				t.Fatalf("pennant %s changed %s", command, path)
			}
		}
		// Each may still replace what it wrote itself.
		own := filepath.Join(t.TempDir(), "own")
		f.run(command + " --out " + own)
		f.run(command + " --out " + own)
	}
}

func TestAMembersKubeconfigIsNotTakenForALackOfRights(t *testing.T) {
	t.Parallel()
	f := fleetOf(t, hubtest.Start(t))
	f.join("east", daemon.Options{})
	reader := user{t, filepath.Join(t.TempDir(), "kubeconfig")}
	f.run("kubeconfig east --out " + reader.kubeconfig)
	for _, command := range []string{"status", "pods shop"} {
		has(t, reader.exits(1, command), "need the hub's\n")
	}
}
