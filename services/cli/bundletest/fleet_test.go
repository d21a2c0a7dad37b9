// Package bundletest takes bundles through a real hub, from Git's own server and
// from files, to simulated members.
package bundletest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pennant-fleet/pennant/events"
	"github.com/pennant-fleet/pennant/services/agent/link/simulated"
	"github.com/pennant-fleet/pennant/services/cli"
	"github.com/pennant-fleet/pennant/services/hub"
	"github.com/pennant-fleet/pennant/services/hub/hubtest"
	"github.com/pennant-fleet/pennant/services/internal/engine/state"
	"github.com/pennant-fleet/pennant/services/source/sourcetest"
)

const patience = 2 * time.Minute

type files = sourcetest.Files

type fleet struct {
	t       testing.TB
	hub     *hubtest.Hub
	git     *sourcetest.Git
	members map[string]*simulated.Member
	// kubeconfig is the administrator's, unless the fleet is from as.
	kubeconfig string
}

func newFleet(t testing.TB) *fleet {
	git := sourcetest.NewGit(t)
	h := hubtest.StartWith(t, hub.Options{AllowedSources: []string{git.URL}})
	return &fleet{t: t, hub: h, git: git, members: map[string]*simulated.Member{}, kubeconfig: h.Kubeconfig}
}

func (f *fleet) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// as returns the fleet as a user of one group sees it.
func (f *fleet) as(user, group string) *fleet {
	other := *f
	other.kubeconfig = filepath.Join(f.t.TempDir(), "kubeconfig")
	f.run(0, "", "user "+user+" --group "+group+" --out "+other.kubeconfig)
	return &other
}

func (f *fleet) restart() {
	f.hub.Stop()
	f.hub = hubtest.StartWith(f.t, f.hub.Options)
}

func (f *fleet) join(name, env string) {
	f.t.Helper()
	f.members[name] = simulated.New(simulated.Options{KeepManifests: true})
	f.must(f.members[name].Start(f.t.Context(), f.hub.Config, name, map[string]string{"env": env}))
	f.await(name+" to join", func() (joined bool) {
		f.hub.Runner.Read(func(s *state.State) { joined = s.Clusters[name] != nil && s.Clusters[name].Reachable() })
		return joined
	})
}

// observe has a member report another version, or further APIs.
func (f *fleet) observe(name, version string, apis events.APIs) {
	f.t.Helper()
	apis["v1"] = []string{"ConfigMap", "Namespace", "Secret"}
	f.members[name].Hub().Report(events.MemberReport{Facts: &events.Facts{Healthy: true, Kubernetes: version}, APIs: apis})
	f.await(name+"'s facts", func() (known bool) {
		f.hub.Runner.Read(func(s *state.State) {
			known = s.Clusters[name].Facts.Kubernetes == version && s.Clusters[name].APIs == apis.Sum()
		})
		return known
	})
}

func (f *fleet) await(what string, done func() bool) {
	f.t.Helper()
	err := wait.PollUntilContextTimeout(f.t.Context(), 20*time.Millisecond, patience, true, func(context.Context) (bool, error) { return done(), nil })
	if err != nil {
		_, status := f.try("", "status")
		f.t.Fatalf("waited in vain for %s\n%s", what, status)
	}
}

func (f *fleet) try(input, command string) (code int, output string) {
	var out, errOut strings.Builder
	code = cli.Main(f.t.Context(), append([]string{"--kubeconfig", f.kubeconfig}, strings.Fields(strings.Replace(command, "--wait", "--wait --timeout "+patience.String(), 1))...), strings.NewReader(input), &out, &errOut)
	return code, out.String() + errOut.String()
}

// run runs pennant, and checks its exit code and that its output matches each pattern.
func (f *fleet) run(code int, input, command string, patterns ...string) string {
	f.t.Helper()
	got, output := f.try(strings.ReplaceAll(input, "$GIT", f.git.URL), command)
	if got != code {
		f.t.Fatalf("pennant %s: exit code %d, want %d\n%s", command, got, code, output)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			f.t.Errorf("pennant %s: no %s in\n%s", command, pattern, output)
		}
	}
	return output
}

func (f *fleet) apply(input string) {
	f.t.Helper()
	f.run(0, input, "apply -f - --wait")
}

// applyInVain applies an edit that makes the placement app fail.
func (f *fleet) applyInVain(input, pattern string) {
	f.t.Helper()
	f.run(0, input, "apply -f -")
	f.await(pattern, func() bool {
		_, status := f.try("", "status app")
		return regexp.MustCompile("(?s)Failed.*" + pattern).MatchString(status)
	})
}

func (f *fleet) folder(content files) string {
	dir := f.t.TempDir()
	for name, text := range content {
		f.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		f.must(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

// keys lists what a placement has put on a member.
func (f *fleet) keys(member string, id events.PlacementID) string {
	var keys []string
	for _, ref := range f.members[member].Assignments()[id].Objects {
		keys = append(keys, string(ref.Key))
	}
	return strings.Join(keys, " ")
}

func (f *fleet) wantKeys(member string, id events.PlacementID, want string) {
	f.t.Helper()
	if got := f.keys(member, id); got != want {
		f.t.Errorf("%s has %s, want %s", member, got, want)
	}
}

// data returns a value of a ConfigMap or a Secret on a member.
func (f *fleet) data(member string, key events.Key, name string) string {
	manifest, found := f.members[member].Manifest(key)
	if !found {
		return "no " + string(key)
	}
	var object struct{ Data map[string]string }
	f.must(json.Unmarshal(manifest.Body, &object))
	return object.Data[name]
}

func (f *fleet) wantData(member string, key events.Key, name, want string) {
	f.t.Helper()
	if got := f.data(member, key, name); got != want {
		f.t.Errorf("%s: %s of %s is %q, want %q", member, name, key, got, want)
	}
}

// count says how many events of the log have a type.
func (f *fleet) count(kind string) int {
	return strings.Count(f.run(0, "", "log -o json"), `"type":"dev.pennant.`+kind+`.v1"`)
}

func (f *fleet) wantNotInLog(texts ...string) {
	f.t.Helper()
	log := f.run(0, "", "log -o json")
	for _, text := range texts {
		if at := strings.Index(log, text); at >= 0 {
			f.t.Errorf("the log holds %s: %s", text, log[max(0, at-200):at+len(text)])
		}
	}
}

func configMap(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {value: %q}\n---\n", name, value)
}

const placement = `
apiVersion: placement.kubernetes-fleet.io/v1
kind: ClusterResourcePlacement
metadata: {name: app}
spec:
  resourceSelectors:
  - {group: pennant.dev, version: v1alpha1, kind: ClusterBundle, name: app}
  strategy: {rollingUpdate: {maxUnavailable: 100%}}
---
`

// clusterBundle returns the bundle app, which follows the folder app of the fleet's repository.
func clusterBundle(more string) string {
	return `
apiVersion: pennant.dev/v1alpha1
kind: ClusterBundle
metadata: {name: app}
spec:
  namespace: shop
  source: {git: {url: "$GIT", ref: main, path: app}, interval: 1h}
` + more + "\n---\n"
}
