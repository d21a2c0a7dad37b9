package skew

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

// archiveAtOnce lets a baseline archive events that are not an hour old yet. It
// changes when archive files are written, and nothing about what they hold.
func archiveAtOnce(t *testing.T, source string) {
	path := filepath.Join(source, "services/internal/eventlog/archive.go")
	code, limit := rig.Must(os.ReadFile(path))(t), []byte("minKeep      = time.Hour")
	if !bytes.Contains(code, limit) {
		t.Fatalf("%s does not set minKeep as expected", path)
	}
	if err := os.WriteFile(path, bytes.Replace(code, limit, []byte("minKeep = time.Millisecond"), 1), 0o644); err != nil {
		t.Fatal(err)
	}
}

// archive has a hub of a baseline move its first events to an archive file.
func (f *fleet) archive(old build) {
	// A file is written once 4,096 events are there for it.
	var filler strings.Builder
	for i := range 4096 {
		fmt.Fprintf(&filler, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: filler-%d}}\n", i)
	}
	rig.Must(f.hub.PennantWithInput(f.t.Context(), filler.String(), "apply", "-f", "-"))(f.t)
	f.hub.Process.Stop()
	trimming := rig.Must(f.rig.Start("trimming", old.hub(), "hub", "--data", f.hub.Data, "--listen", f.hub.Address, "--bus-listen", f.hub.BusAddress, "--keep", "1ms"))(f.t)
	rig.Eventually(f.t, func() error {
		if files, _ := filepath.Glob(filepath.Join(f.hub.Data, "archive", "[0-9]*")); len(files) == 0 {
			return os.ErrNotExist
		}
		return nil
	})
	trimming.Stop()
	f.upgradeHub(old)
}

// thereAndBack takes a hub with an archive up in the middle of a rollout, back down
// after the new release has written to its log, and then up for good.
func thereAndBack(t *testing.T, old, current build) {
	f := startFleet(t, whole, old, "east", "west")
	identities := f.identities()
	f.archive(old)
	f.apply("two")
	ahead, behind := f.firstWith("two")
	history := f.pennant("log", "-o", "json")

	// The new release says what it would move before it is installed.
	t.Setenv("PENNANT_BIN", current.dir)
	f.expect("under "+current.release, "replay", "--verify")
	f.upgradeHub(current)
	f.upgradeAgents(current)
	// The attribute authtype is not stored: readers work it out, and v0.1.0 does not.
	authtype := regexp.MustCompile(`"authtype":"\w+",`)
	now := strings.Split(authtype.ReplaceAllString(f.pennant("log", "-o", "json"), ""), "\n")
	for i, was := range strings.Split(strings.TrimSpace(history), "\n") {
		if now[i] != was {
			t.Fatalf("event %d reads otherwise after the upgrade:\nwas %s\nis  %s", i+1, was, now[i])
		}
	}
	f.expect("the log is at feature level 1", "version")
	f.expect("until level 2,", "doctor")
	f.finish(ahead, "two")
	f.finish(behind, "two")
	f.apply("three")
	rig.Must(f.hub.Kubectl(t.Context(), "label", "namespace", "shop", "written-by=kubectl"))(t)
	ahead, behind = f.firstWith("three")

	f.upgradeHub(old)
	t.Setenv("PENNANT_BIN", old.dir)
	f.expect("the running hash holds", "replay")
	f.finish(ahead, "three")
	f.finish(behind, "three")
	f.expect("available on 2 of 2", "status", "shop")

	f.upgradeHub(current)
	t.Setenv("PENNANT_BIN", current.dir)
	f.expect("2", "version", "raise-level", "2")
	f.apply("four")
	ahead, behind = f.firstWith("four")
	f.finish(ahead, "four")
	f.finish(behind, "four")
	f.expect("is good", "log", "--type", "revision.proven")
	f.expect("nothing would move", "replay", "--verify")
	if report := f.pennant("doctor"); strings.Contains(report, "safeguards") {
		t.Errorf("something still waits:\n%s", report)
	}
	if after := f.identities(); !maps.Equal(identities, after) {
		t.Errorf("objects were recreated:\nbefore %v\nafter  %v", identities, after)
	}

	// The agents still know which objects their former release created.
	rig.Must(f.hub.Kubectl(t.Context(), "delete", "secret", "login", "-n", "shop"))(t)
	for _, m := range f.members {
		rig.Eventually(t, func() error {
			if left := rig.Must(m.Kubectl(t.Context(), "get", "secrets", "-n", "shop", "-o", "name"))(t); left != "" {
				return os.ErrExist
			}
			return nil
		})
	}
}

// restoreOldBackup restores, with the current release, a baseline's backup from
// the middle of a rollout. The agents stay at the baseline.
func restoreOldBackup(t *testing.T, old, current build) {
	f := startFleet(t, whole, old, "east", "west")
	f.apply("two")
	ahead, behind := f.firstWith("two")
	backup, keys := filepath.Join(t.TempDir(), "hub.backup"), filepath.Join(t.TempDir(), "keys")
	f.pennant("backup", "--out", backup)
	f.hub.Process.Stop()
	if err := os.Rename(filepath.Join(f.hub.Data, "keys"), keys); err != nil {
		t.Fatal(err)
	}
	if err := os.RemoveAll(f.hub.Data); err != nil {
		t.Fatal(err)
	}

	t.Setenv("PENNANT_BIN", current.dir)
	rig.Must(rig.Run(t.Context(), "", current.hub(), "restore", backup, "--data", f.hub.Data, "--keys", keys))(t)
	f.upgradeHub(current)
	f.expect("with an agent before v0.2.0", "doctor")
	f.finish(ahead, "two")
	f.finish(behind, "two")
	f.expect("revision 1 available on 2 of 2", "status", "shop")
}
