package addons

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/pennant-fleet/pennant/e2e/rig"
	"github.com/pennant-fleet/pennant/services/source/sourcetest"
)

// bundleAndPlacement is all that a user writes for an add-on.
const bundleAndPlacement = `
apiVersion: pennant.dev/v1alpha1
kind: ClusterBundle
metadata: {name: %[1]s}
spec:
  namespace: %[2]s
  source:
    git: {url: %[3]q, ref: main, path: addon}
  %[4]s
---
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: %[1]s}
spec:
  resourceSelectors:
  - {group: pennant.dev, version: v1alpha1, kind: ClusterBundle, name: %[1]s}
`

func TestASourceInGitDoesAsADirectInstall(t *testing.T) {
	for _, entry := range rig.Must(os.ReadDir(*folder))(t) {
		if entry.IsDir() {
			t.Run(entry.Name(), func(t *testing.T) { trySource(t, readAddon(t, filepath.Join(*folder, entry.Name()))) })
		}
	}
}

func trySource(t *testing.T, a *addon) {
	r, ctx, git := rig.ForTest(t), t.Context(), sourcetest.NewGit(t)
	direct, bundled := newMember(t, r, "direct"), newMember(t, r, "bundled")
	hub := rig.Must(r.Hub(ctx, "--allow-source", git.URL))(t)
	rig.Must(hub.Join(ctx, bundled.Cluster))(t)
	t.Cleanup(func() {
		if t.Failed() {
			status, err := hub.Pennant(context.Background(), "status", a.name)
			t.Logf("pennant status: %v\n%s", err, status)
		}
	})
	byHand := newTools(t, a, direct.API)
	var last *version
	for _, v := range a.versions {
		v.render(t, a, direct)
		if v.chart {
			last = nil // Helm leaves a definition that has gone from crds/, and so must a bundle.
		}
		byHand.install(t, last, v)

		rig.Check(t, os.RemoveAll(filepath.Join(git.Dir, "addon")))
		rig.Check(t, os.CopyFS(filepath.Join(git.Dir, "addon"), os.DirFS(v.dir)))
		// No image can be pulled, so no hook could finish.
		settings, values := "helm: {skipHooks: true, valuesFiles: [../values.yaml]}", "{}"
		if a.values != nil {
			values = string(rig.Must(os.ReadFile(a.values[1]))(t))
		}
		if !v.chart {
			settings = ""
		}
		git.Commit("Ship version "+filepath.Base(v.dir), sourcetest.Files{"values.yaml": values})
		rig.Must(hub.PennantWithInput(ctx, fmt.Sprintf(bundleAndPlacement, a.name, a.namespace, git.URL, settings), "apply", "-f", "-"))(t)
		t.Log(rig.Must(hub.Pennant(ctx, "fetch", a.name))(t))
		awaitApplied(t, hub, "", a.name)

		compare(t, "version "+filepath.Base(v.dir), v, direct, bundled)
		last = v
	}
}
