package addons

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pennant-fleet/pennant/e2e/rig"
)

var folder = flag.String("addons", "testdata", "the folder of add-ons to try")

// No image can be pulled, so no webhook has a backend, and one that fails closed would block both ways alike.
var memberOptions = rig.ClusterOptions{
	Controllers: "*",
	Flags:       []string{"--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook", "--allow-privileged"},
}

// A route is one way to get an add-on onto a cluster.
type route interface {
	// install goes to a version, from the one before if there is one, and returns once the cluster has it.
	install(t *testing.T, from, to *version)
	remove(t *testing.T, last *version)
}

func TestPennantDoesAsADirectInstall(t *testing.T) {
	for _, entry := range rig.Must(os.ReadDir(*folder))(t) {
		if entry.IsDir() {
			t.Run(entry.Name(), func(t *testing.T) { try(t, readAddon(t, filepath.Join(*folder, entry.Name()))) })
		}
	}
}

func try(t *testing.T, a *addon) {
	r := rig.ForTest(t)
	direct, placed, bundled := newMember(t, r, "direct"), newMember(t, r, "placed"), newMember(t, r, "bundled")
	routes := []route{newTools(t, a, direct.API), newPlacements(t, a, hubOf(t, r, placed), direct), bundle{a, hubOf(t, r, bundled)}}

	var last *version
	for _, v := range a.versions {
		v.render(t, a, direct)
		for _, route := range routes {
			route.install(t, last, v)
		}
		compare(t, "version "+filepath.Base(v.dir), v, direct, placed)
		compare(t, "version "+filepath.Base(v.dir), v, direct, bundled)
		last = v
	}
	for _, route := range routes {
		route.remove(t, last)
	}
	compare(t, "the removal", last, direct, placed)
	compare(t, "the removal", last, direct, bundled)
}

// hubOf starts a hub with one member.
func hubOf(t *testing.T, r *rig.Rig, m *member) *rig.Hub {
	hub := rig.Must(r.Hub(t.Context()))(t)
	rig.Must(hub.Join(t.Context(), m.Cluster))(t)
	t.Cleanup(func() {
		if t.Failed() {
			status, err := hub.Pennant(context.Background(), "status")
			t.Logf("pennant status: %s", cmp.Or(status, fmt.Sprint(err)))
		}
	})
	return hub
}

// compare gives the clusters' controllers time to catch up, and reports the differences that last.
func compare(t *testing.T, step string, v *version, direct, other *member) {
	var count int
	err := rig.Poll(t.Context(), func() error {
		want, got := direct.added(t, v), other.added(t, v)
		count = len(want)
		if found := differences(want, got); len(found) > 0 {
			time.Sleep(2 * time.Second)
			return errors.New(strings.Join(found[:min(len(found), 40)], "\n"))
		}
		return nil
	})
	if err != nil {
		t.Errorf("after %s, %s differs from direct:\n%v", step, other.Name, errors.Unwrap(err))
	} else {
		t.Logf("after %s, %s and direct have the same %d objects", step, other.Name, count)
	}
}
